from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.importing import Importer
from papayya.cli.rows import RowFile
from papayya.core.grading import OUTCOMES
from papayya.core.text import counted, identifier
from papayya.core.validation import serialise

app = typer.Typer()


@app.command()
def import_file(
    file: Annotated[Path, typer.Argument(help="JSON Lines: id, tenant, input, and output or error.")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent that produced the outputs.")],
    allow_empty: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A step that may be empty by design. Repeat for more.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Load outputs that were produced elsewhere, and grade them. The same file adds nothing twice.

    Example: papayya import answers.jsonl --agent tutor
    """
    client, rows = Client(), RowFile(file)
    importer = Importer(identifier(agent, "--agent"), rows.digest(), allow_empty or ())
    total = rows.check(lambda row: serialise(importer.record(row)))
    counts: Counter[str] = Counter(dict.fromkeys(OUTCOMES, 0))
    imported = duplicates = rejected = 0
    with output.progress("Importing", total) as done:
        for batch in rows.batches(importer.record):
            receipt = client.post("ingest/", {"items": batch, "origin": "import"}, resend=True)
            for rejection in receipt["rejected"]:
                output.note(f"Row {imported + duplicates + rejected + rejection['index'] + 1}: {rejection['message']}")
            imported, duplicates = imported + receipt["stored"], duplicates + receipt["duplicates"]
            rejected += len(receipt["rejected"])
            counts.update(receipt["counts"])
            done(imported + duplicates + rejected)
    if as_json:
        output.emit({"run": importer.run, "imported": imported, "duplicates": duplicates, "counts": counts})
    else:
        graded = ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items())
        output.say(f"Imported {counted(imported, 'item')} as run {importer.run}: {graded}.")
        if duplicates:
            output.say(f"{counted(duplicates, 'row')} of this file had been imported before.")
    raise typer.Exit(1 if rejected else 0)
