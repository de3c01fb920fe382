from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import options, preview
from papayya.cli.files.batchresults import Requests
from papayya.cli.files.checking import check
from papayya.cli.files.exports.history import History, is_name
from papayya.cli.files.exports.loading import Loader
from papayya.cli.files.importing import LAYOUT, Importer, report, shown
from papayya.cli.files.lookup import Lookup
from papayya.cli.files.reader import Reading, Row, RowFile, open_rows
from papayya.cli.files.sending import send
from papayya.core.errors import Refused
from papayya.core.grading import OUTCOMES, grade
from papayya.core.text import counted, identifier
from papayya.core.validation import serialise

app = typer.Typer()
_FILE = (
    "Rows of id, tenant, input, and output or error; or a trace export of Langfuse, LangSmith, Phoenix or "
    f"OpenTelemetry, which may be several files or a folder. {options.FORMATS}"
)
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
_SCORE = "Make signals of a score in a trace export. BAD is the highest number that is bad, or the labels that are."


@app.command()
def import_file(
    file: Annotated[list[Path], typer.Argument(help=_FILE)],
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="The agent that produced the outputs. Traces name their own.")
    ] = None,
    allow_empty: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A step that may be empty by design. Repeat for more.")
    ] = None,
    requests: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The request file of an OpenAI or Anthropic batch.")
    ] = None,
    score: Annotated[list[str] | None, typer.Option(metavar="NAME[=BAD]", help=_SCORE)] = None,
    maps: options.Maps = None,
    rows_at: Annotated[
        str | None, typer.Option("--rows", metavar="PATH", help="Where a JSON file has its rows: results.results.")
    ] = None,
    dates: options.Dates = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    dry_run: options.DryRun = False,
    skip_bad_rows: options.SkipBadRows = False,
    as_json: output.Json = False,
) -> None:
    """Load outputs or traces that were produced elsewhere, and grade them. Importing a file again adds no duplicates.

    Example: papayya import answers.csv --agent tutor --map input=question --map output=answer
    """
    client, agent = None if dry_run else Client(), None if agent is None else identifier(agent, "--agent")
    if requests and str(requests) == "-" and requests in file:
        raise Refused("Only one file can come from standard input. Give a path for the other.")
    reading, alone = Reading(maps, dates, sheet, encoding, rows_at), len(file) == 1 and not file[0].is_dir()
    with closing(History(agent)) as history:
        loader = Loader(history, score or (), allow_empty or (), dry_run=dry_run, skip_bad_rows=skip_bad_rows)
        for path, named in _files(file):
            with _unless_empty(named), open_rows(path, LAYOUT, reading) as rows:
                # A map to any other field, such as `output`, asks for the file to be read as plain rows.
                if rows.is_export() and all(map(is_name, rows.columns.mapped)) and not requests:
                    loader.add(rows)
                elif alone and not score:
                    _import_rows(client, rows, agent, allow_empty or (), requests, skip_bad_rows, as_json)
                elif named:
                    way = "Leave out --score, and use `papayya flag --file`." if alone else "Import it by itself."
                    raise Refused(f"{path} is not a trace export. {way}")
                else:
                    output.note(f"Left out {path}, which is not a trace export.")
        if not history.tools:
            raise Refused(f"{file[0]} is a folder with no trace export in it. Give one file in it.")
        loader.finish(client, as_json)


def _files(given: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user named it."""
    for path in given:
        if not path.is_dir():
            yield path, True
            continue
        for inner in sorted(path.rglob("*")):
            is_data = inner.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and ".rejects" not in inner.name
            if is_data and not inner.name.startswith(".") and inner.is_file():
                yield inner, False


@contextmanager
def _unless_empty(named: bool) -> Iterator[None]:
    """A scheduled export leaves an empty file in its folder for a quiet period."""
    try:
        yield
    except Refused as error:
        if named or error.code != "empty_file":
            raise


def _import_rows(
    client: Client | None,
    rows: RowFile,
    agent: str | None,
    allow_empty: Sequence[str],
    requests: Path | None,
    skip_bad_rows: bool,
    as_json: bool,
) -> NoReturn:
    """With no client, it shows what would be sent."""
    if agent is None:
        raise Refused(f"Say which agent produced the rows of {rows.name}, with --agent NAME.", field="agent")
    counts = Counter(dict.fromkeys(OUTCOMES, 0))

    def convert(row: Row) -> str:
        text = serialise(record := importer.record(row))
        if client is None:
            counts[grade(record).outcome] += 1
        return text

    with ExitStack() as stack:
        asked = Requests(requests, stack.enter_context(closing(Lookup()))) if requests else None
        importer = Importer(rows, agent, allow_empty, asked)
        checking = check(rows, convert, importer.require_columns, skip_bad_rows=skip_bad_rows, dry_run=client is None)
        checked = stack.enter_context(checking)
        preview.note_guesses(rows, unused=not importer.is_batch)
        _note_gaps(importer, asked)
        more = {"unanswered": asked.unanswered} if asked else {}
        if client is None:
            preview.show(checked, shown, as_json, unused=not importer.is_batch, counts=counts, **more)
        receipts = (receipt for _, receipt in send(client, checked, "ingest/", '{"origin":"import","items":', as_json))
        raise typer.Exit(1 if report(receipts, {"run": importer.run, **more, **checked.skipped()}, as_json) else 0)


def _note_gaps(importer: Importer, asked: Requests | None) -> None:
    if importer.without_input:
        way = "--requests FILE" if importer.is_batch else "--map input=COLUMN"
        rows = counted(importer.without_input, "row")
        output.note(f"{rows} with no input cannot be verified or released. To add inputs, import again with {way}.")
    if asked and asked.unanswered:
        unanswered = counted(asked.unanswered, "request")
        output.note(f"This file has no result for {unanswered}. If the batch has an error file, import that too.")
