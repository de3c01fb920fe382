from __future__ import annotations

from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import options, preview
from papayya.cli.files.batchresults import Requests
from papayya.cli.files.checking import Checked, check
from papayya.cli.files.importing import LAYOUT, Importer
from papayya.cli.files.lookup import Lookup
from papayya.cli.files.reader import Reading, Row, open_rows
from papayya.cli.files.sending import send
from papayya.core.errors import Refused
from papayya.core.grading import OUTCOMES, grade
from papayya.core.record import Record, error_of, output_of
from papayya.core.text import counted, identifier
from papayya.core.validation import serialise

app = typer.Typer()


@app.command()
def import_file(
    file: Annotated[Path, typer.Argument(help=f"Rows of id, tenant, input, and output or error. {options.FORMATS}")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent that produced the outputs.")],
    allow_empty: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A step that may be empty by design. Repeat for more.")
    ] = None,
    requests: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The request file of an OpenAI or Anthropic batch.")
    ] = None,
    maps: options.Maps = None,
    dates: options.Dates = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    dry_run: options.DryRun = False,
    skip_bad_rows: options.SkipBadRows = False,
    as_json: output.Json = False,
) -> None:
    """Load outputs that were produced elsewhere, and grade them. Importing a file again adds no duplicates.

    Example: papayya import answers.csv --agent tutor --map input=question --map output=answer
    """
    client, agent = None if dry_run else Client(), identifier(agent, "--agent")
    if str(file) == str(requests) == "-":
        raise Refused("Only one file can come from standard input. Give a path for the other.")
    counts = Counter(dict.fromkeys(OUTCOMES, 0))

    def convert(row: Row) -> str:
        text = serialise(record := importer.record(row))
        if dry_run:
            counts[grade(record).outcome] += 1
        return text

    with ExitStack() as stack:
        rows = stack.enter_context(open_rows(file, LAYOUT, Reading(maps, dates, sheet, encoding)))
        asked = Requests(requests, stack.enter_context(closing(Lookup()))) if requests else None
        importer = Importer(rows, agent, allow_empty or (), asked)
        checking = check(rows, convert, importer.require_columns, skip_bad_rows=skip_bad_rows, dry_run=dry_run)
        checked = stack.enter_context(checking)
        preview.note_guesses(rows, unused=not importer.is_batch)
        _note_gaps(importer, asked)
        more = {"unanswered": asked.unanswered} if asked else {}
        if client is None:
            preview.show(checked, _shown, as_json, unused=not importer.is_batch, counts=counts, **more)
        _send(client, checked, {"run": importer.run, **more}, counts, as_json)


def _note_gaps(importer: Importer, asked: Requests | None) -> None:
    if importer.without_input:
        way = "--requests FILE" if importer.is_batch else "--map input=COLUMN"
        rows = counted(importer.without_input, "row")
        output.note(f"{rows} with no input cannot be verified or released. To add inputs, import again with {way}.")
    if asked and asked.unanswered:
        unanswered = counted(asked.unanswered, "request")
        output.note(f"This file has no result for {unanswered}. If the batch has an error file, import that too.")


def _shown(record: Record) -> dict[str, Any]:
    known: Any = record
    names = {key: known.get(key) for key in ("item_id", "created_at", "agent_version", "tags", "input", "input_ref")}
    result = {"output": output_of(record), "error": error_of(record), "steps": len(record["steps"]) - 1 or None}
    llm = {key: value for key, value in record["steps"][-1].get("llm", {}).items() if not key.startswith("provider")}
    graded = grade(record)
    verdict = {"outcome": graded.outcome, "reason": graded.reason or None}
    return {"item_id": None, "tenant": record["partition_key"]} | names | result | llm | verdict


def _send(client: Client, checked: Checked, result: dict[str, Any], counts: Counter[str], as_json: bool) -> None:
    imported = duplicates = rejected = 0
    for _, receipt in send(client, checked, "ingest/", '{"origin":"import","items":', as_json):
        imported, duplicates = imported + receipt["stored"], duplicates + receipt["duplicates"]
        rejected += len(receipt["rejected"])
        counts.update(receipt["counts"])
    if as_json:
        totals = {"imported": imported, "duplicates": duplicates, "rejected": rejected, "counts": counts}
        output.emit(result | totals | checked.skipped())
    else:
        graded = ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items())
        output.say(f"Imported {counted(imported, 'item')} as run {result['run']}: {graded}.")
        if duplicates:
            output.say(f"{counted(duplicates, 'row')} of this file had been imported before, and stay as they were.")
    raise typer.Exit(1 if rejected else 0)
