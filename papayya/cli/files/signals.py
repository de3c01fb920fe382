"""`papayya flag --file`: one signal a row."""

from __future__ import annotations

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import preview
from papayya.cli.files.checking import Checked, check
from papayya.cli.files.columns import Kind, Layout
from papayya.cli.files.reader import Reading, Row, RowFile, open_rows
from papayya.cli.files.sending import send
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.feedback import VERDICTS, clean_signal
from papayya.core.text import counted

_LAYOUT = Layout(
    {
        "item_id id": Kind.NAME,
        "agent": Kind.NAME,
        "tenant partition_key": Kind.NAME,
        "verdict": Kind.NAME,
        "source": Kind.NAME,
        "reason": Kind.TEXT,
        "corrected_output": Kind.PAYLOAD,
        "occurred_at": Kind.TIME,
        "external_id": Kind.NAME,
    },
    telling=("item_id",),
)
_NAMED_UNMATCHED = 5
_MADE_ID = "papayya-file-"


def load_signals(
    path: Path, defaults: dict[str, Any], reading: Reading, *, dry_run: bool, skip_bad_rows: bool, as_json: bool
) -> None:
    """`defaults` are the API's fields, for the rows that lack them."""
    client = None if dry_run else Client()
    defaults = {name: value for name, value in defaults.items() if value is not None}
    if "external_id" in defaults:
        raise Refused("Each signal needs an external_id of its own. Leave out --external-id, or give it a column.")
    clean_signal(defaults | {"item_id": "any"})  # a fault in an option is not a fault of every row
    with open_rows(path, _LAYOUT, reading) as rows:
        require = partial(rows.columns.require, rows.name, "item_id")
        convert = partial(_signal, rows, defaults)
        with check(rows, convert, require, skip_bad_rows=skip_bad_rows, dry_run=dry_run) as checked:
            preview.note_guesses(rows)
            if client is None:
                preview.show(checked, _shown, as_json)
            _send(client, checked, as_json)


def _signal(rows: RowFile, defaults: dict[str, Any], row: Row) -> str:
    fields = {name: value for name, value in row.fields.items() if value is not None and value != ""}
    if "item_id" not in fields:
        raise Refused("The row names no item. Give it an item_id.")
    if "verdict" in row.fields and "verdict" not in fields:  # nobody has judged it yet, which is not "bad"
        raise Refused(f"The verdict is empty. Write one of {', '.join(VERDICTS)}, or delete the row.")
    if "tenant" in fields:
        fields["partition_key"] = fields.pop("tenant")
    signal = (
        defaults | fields | {name: fields[name].strip().lower() for name in ("verdict", "source") if name in fields}
    )
    clean_signal(signal)
    if "external_id" not in signal:
        # A second load with other options is about other items, so it is not a repeat.
        names = [signal.get(name) for name in ("agent", "partition_key", "item_id")]
        signal["external_id"] = f"{_MADE_ID}{jsontext.digest([rows.identity, row.number, *names])[:32]}"
    return jsontext.dumps(signal)


def _shown(signal: dict[str, Any]) -> dict[str, Any]:
    if signal["external_id"].startswith(_MADE_ID):
        del signal["external_id"]
    return signal


def _send(client: Client, checked: Checked, as_json: bool) -> None:
    totals = Counter(stored=0, duplicates=0, unmatched=0, rejected=0)
    for batch, receipt in send(client, checked, "signals/batch/", '{"signals":', as_json):
        for unmatched in receipt["unmatched"][: max(_NAMED_UNMATCHED - totals["unmatched"], 0)]:
            output.note(f"{checked.place(batch.lines[unmatched['index']])}: {unmatched['message']}")
        totals.update({name: len(receipt[name]) if type(receipt[name]) is list else receipt[name] for name in totals})
    if as_json:
        output.emit({**totals, **checked.skipped()})
    else:
        output.say(f"Stored {counted(totals['stored'], 'signal')}.")
        if totals["duplicates"]:
            output.say(f"{counted(totals['duplicates'], 'row')} had been loaded before.")
        if totals["unmatched"]:
            output.say(f"No item has arrived yet for {counted(totals['unmatched'], 'signal')}.")
    raise typer.Exit(1 if totals["rejected"] else 0)
