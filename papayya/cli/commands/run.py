from __future__ import annotations

import contextlib
import time
import uuid
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import inputs, options, preview
from papayya.cli.files.checking import Checked, check
from papayya.cli.files.columns import listed
from papayya.cli.files.reader import Reading, open_rows
from papayya.cli.files.sending import post
from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.text import counted

app = typer.Typer()
_QUIET_SECONDS = 15


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help=f"Rows of input, and perhaps id and tenant. {options.FORMATS}")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="A deployed agent.")],
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return as soon as the items are queued.")] = False,
    maps: options.Maps = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    dry_run: options.DryRun = False,
    skip_bad_rows: options.SkipBadRows = False,
    as_json: output.Json = False,
) -> None:
    """Execute a file of inputs on an agent's current version. With no input column, the whole row is the input.

    Exits 0 if every item is ok, and 1 if any is degraded or failed.

    Example: papayya run inputs.csv --agent summarizer --map input=text
    """
    with open_rows(file, inputs.LAYOUT, Reading(maps, None, sheet, encoding)) as rows:
        convert, require = partial(inputs.to_item, rows), partial(inputs.require_header, rows)
        with check(rows, convert, require, skip_bad_rows=skip_bad_rows, dry_run=dry_run) as checked:
            if (total := checked.good) > limits.RUN_ITEMS:
                raise Refused(f"{rows.name} has {total:,} rows; a run holds at most {limits.RUN_ITEMS:,}. Split it.")
            unused = rows.columns.has(*inputs.LAYOUT.telling)
            preview.note_guesses(rows, unused=unused)
            if rows.table and not unused:
                output.note(f"No column is named input, so each row is the input: {listed(rows.columns.seen)}.")
            if dry_run:
                preview.show(checked, lambda item: item, as_json, unused=unused)
            client = Client()
            started = _submit(client, checked, agent)
    id = started["id"]
    output.note(f"Run {id}: {counted(total, 'item')} on {agent} {started['version']}.")
    try:
        result = client.get(f"runs/{id}/") if no_wait else _wait(client, id, total)
        for note in result["notes"] if no_wait else ():
            output.note(note)
    except KeyboardInterrupt:
        output.note(f"Stopped waiting; the run goes on. See its bad items with: papayya triage list --run {id}")
        output.note(f"Stop it with: papayya runs cancel {id}")
        raise typer.Exit(130) from None
    except Refused as error:  # not a refusal of the run, which has started
        output.refusal(
            Refused(f"Run {id} goes on, but cannot be followed. {error.message}", code=error.code, run=id), as_json
        )
        raise typer.Exit(0 if no_wait else 1) from None
    if as_json:
        output.emit({"run": id, **{key: value for key, value in result.items() if key != "id"}, **checked.skipped()})
    elif no_wait:
        output.say(f"Queued {counted(total, 'item')} as run {id}.")
    else:
        _report(result)
    if not no_wait and result["counts"]["ok"] < total:
        raise typer.Exit(1)


def _submit(client: Client, checked: Checked, agent: str) -> Any:
    total = checked.good
    id = client.post("runs/", {"id": str(uuid.uuid4()), "agent": agent}, resend=True)["id"]
    try:
        with output.progress("Sending", total) as advance:
            offset = 0
            for batch in checked.batches():
                post(client, f"runs/{id}/items/", f'{{"offset":{offset},"items":{batch.json}}}')
                advance(offset := offset + len(batch.lines))
        return client.post(f"runs/{id}/start/", {"total": total}, resend=True)
    except (Refused, KeyboardInterrupt):
        with contextlib.suppress(Refused):  # the server sweeps what is left
            client.send("DELETE", f"runs/{id}/")
        raise


def _wait(client: Client, id: str, total: int) -> Any:
    began = active = time.monotonic()
    done, warned = 0, False
    noted: set[str] = set()
    with output.progress("Running", total) as advance:
        while True:
            asked = time.monotonic()
            run = client.poll(f"runs/{id}/")
            if run["state"] == "finished":
                return run
            answered = time.monotonic()
            for note in run["notes"]:
                if note not in noted:
                    noted.add(note)
                    output.note(note)
            if run["running"] or sum(run["counts"].values()) > done:
                active = answered
            elif not warned and answered - active > _QUIET_SECONDS:
                warned = True
                output.note("No worker is running these items. Check that one is up and not busy. Still waiting.")
            advance(done := sum(run["counts"].values()))
            # Counting a large run takes the server a while, which should not slow the run itself.
            time.sleep(max(min(0.05 + (answered - began) / 20, 1), min(5 * (answered - asked), 10)))


def _report(run: dict[str, Any]) -> None:
    counts = run["counts"] | ({"cancelled": run["cancelled"]} if run["cancelled"] else {})
    output.say(f"{counted(run['total'], 'item')}: {', '.join(f'{n:,} {outcome}' for outcome, n in counts.items())}")
    for reason in run["reasons"]:
        example = f", such as: {reason['message']}" if reason["message"] else ""
        output.say(f"  {reason['count']:>7,} {reason['outcome']}: {reason['reason']}{example}")
    bad = counts["degraded"] + counts["failed"]
    if rest := bad - sum(reason["count"] for reason in run["reasons"]):
        output.say(f"  {rest:>7,} for other reasons")
    if run["cost_usd"] is not None:
        gap = f", with {counted(run['unpriced'], 'item')} not fully priced" if run["unpriced"] else ""
        output.say(f"Estimated cost: ${run['cost_usd']}{gap}")
    elif run["unpriced"]:
        output.say("Estimated cost: not priced")
    if bad:
        output.say(f"Pull them as fixtures: papayya pull --run {run['id']}")
