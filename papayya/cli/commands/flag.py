from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import options
from papayya.cli.files.reader import Reading
from papayya.cli.files.signals import load_signals
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.feedback import SOURCES, clean_signal

app = typer.Typer()
_OUR_PREFIX = re.compile(r"[0-9a-f]{8}[0-9a-f-]{0,28}")  # a shorter number of the user's would start one of ours


@app.command()
def flag(
    id: Annotated[str | None, typer.Argument(help="Your item_id, or Papayya's id (or prefix) for one item.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent that has this item_id.")] = None,
    tenant: Annotated[
        str | None, typer.Option("--tenant", "--partition-key", metavar="NAME", help="Its tenant, if it has one.")
    ] = None,
    verdict: Annotated[str | None, typer.Option(metavar="WORD", help="bad (the default), good or corrected.")] = None,
    source: Annotated[str, typer.Option(metavar="WORD", help=f"One of {', '.join(SOURCES)}.")] = "dashboard",
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="What was wrong.")] = None,
    corrected_output: Annotated[
        str | None, typer.Option(metavar="JSON", help="What the output should have been.")
    ] = None,
    occurred_at: Annotated[str | None, typer.Option(metavar="TIME", help="When it was judged, if not now.")] = None,
    external_id: Annotated[
        str | None, typer.Option(metavar="KEY", help="Your key for this signal. A repeat is not stored twice.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help=f"One signal per row; options give defaults. {options.FORMATS}"),
    ] = None,
    maps: options.Maps = None,
    dates: options.Dates = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    dry_run: options.DryRun = False,
    skip_bad_rows: options.SkipBadRows = False,
    as_json: output.Json = False,
) -> None:
    """Record a person's judgement of one item. It changes no outcome; `pull --flagged` selects by it.

    Example: papayya flag co_41 --agent summarizer --tenant acme --reason "wrong policy"
    """
    given = {
        "agent": agent,
        "partition_key": tenant,
        "verdict": "corrected" if verdict is None and corrected_output is not None else verdict,
        "source": source,
        "reason": reason,
        "corrected_output": None if corrected_output is None else _json(corrected_output),
        "occurred_at": occurred_at,
        "external_id": external_id,
    }
    said = {name: value for name, value in given.items() if value is not None}
    if file and id is None:
        reading = Reading(maps, dates, sheet, encoding)
        load_signals(file, said, reading, dry_run=dry_run, skip_bad_rows=skip_bad_rows, as_json=as_json)
        return
    if file or id is None:
        raise Refused("Give one item's id, or --file with one signal per row.")
    if maps or dates or sheet or encoding or dry_run or skip_bad_rows:
        raise Refused("--map, --dates, --sheet, --encoding, --dry-run and --skip-bad-rows go with --file only.")
    clean_signal(said | {"item_id": id})
    client = Client()
    _report(client.post("signals/", said | {"item_id": _whole_id(client, id)}, resend=bool(external_id)), as_json)


def _whole_id(client: Client, id: str) -> str:
    """Our id, if `id` is the start of one. Anything else is the user's name for an item, which need not exist yet."""
    with contextlib.suppress(Refused):
        if _OUR_PREFIX.fullmatch(id) and (item := client.get(f"items/{id}/"))["item_id"] != id:
            return str(item["id"])
    return id


def _json(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except Refused as error:
        raise Refused(
            f"--corrected-output: {error.message} Plain text goes in double quotes: '\"like this\"'."
        ) from None


def _report(signal: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.emit(signal)
    else:
        head = "Already stored" if signal["duplicate"] else "Stored"
        named = f"item {signal['item']}" if signal["item"] else "no item yet"
        output.say(f'{head}: the signal "{signal["verdict"]}", which names {named}.')
    if signal["note"]:
        output.note(signal["note"])
