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
from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip, counted, optional_identifier
from papayya.sdk.feedback import SOURCES, VERDICTS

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
_REASON_CHARS = 100_000
_NAMED_UNMATCHED = 5


def load_signals(
    path: Path, defaults: dict[str, Any], reading: Reading, *, dry_run: bool, skip_bad_rows: bool, as_json: bool
) -> None:
    """`defaults` are the API's fields, for the rows that lack them."""
    client = None if dry_run else Client()
    defaults = {name: value for name, value in defaults.items() if value is not None}
    _checked(dict(defaults))
    with open_rows(path, _LAYOUT, reading) as rows:
        require = partial(rows.columns.require, rows.name, "item_id")
        convert = partial(_signal, rows, defaults)
        with check(rows, convert, require, skip_bad_rows=skip_bad_rows, dry_run=dry_run) as checked:
            preview.note_guesses(rows)
            if client is None:
                preview.show(checked, lambda signal: signal, as_json)
            _send(client, checked, as_json)


def _signal(rows: RowFile, defaults: dict[str, Any], row: Row) -> str:
    fields = {name: value for name, value in row.fields.items() if value is not None and value != ""}
    if "item_id" not in fields:
        raise Refused("The row names no item. Give it an item_id.")
    if "verdict" in row.fields and "verdict" not in fields:  # nobody has judged it yet, which is not "bad"
        raise Refused(f"The verdict is empty. Write one of {', '.join(VERDICTS)}, or delete the row.")
    if "tenant" in fields:
        fields["partition_key"] = fields.pop("tenant")
    signal = _checked(defaults | fields)
    if "external_id" not in signal:
        # A second load with other options is about other items, so it is not a repeat.
        names = [signal.get(name) for name in ("agent", "partition_key", "item_id")]
        signal["external_id"] = f"file-{jsontext.digest([rows.identity, row.number, *names])[:32]}"
    return jsontext.dumps(signal)


def _checked(signal: dict[str, Any]) -> dict[str, Any]:
    for name in ("agent", "partition_key"):
        optional_identifier(signal.get(name), name)
    for name, allowed in (("verdict", VERDICTS), ("source", SOURCES)):
        if name in signal:
            written, signal[name] = signal[name], signal[name].strip().lower()
            if signal[name] not in allowed:
                raise Refused(f'{name} is "{clip(written, 60)}". It must be one of {", ".join(allowed)}.')
    if type(reason := signal.get("reason", "")) is not str or len(reason) > _REASON_CHARS:
        raise Refused(f"reason must be text of at most {_REASON_CHARS:,} characters.")
    if "corrected_output" in signal:
        if signal.get("verdict") == "good":
            raise Refused('A good item has no corrected_output. Use the verdict "corrected".')
        jsontext.check_depth(signal["corrected_output"])
        if len(jsontext.dumps(signal["corrected_output"])) > limits.VALUE_BYTES:
            raise Refused(f"corrected_output is over {limits.VALUE_BYTES // limits.MIB} MiB. Leave it out.")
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
