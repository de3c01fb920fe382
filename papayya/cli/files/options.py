"""The options of every command that loads a file."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

FORMATS = "JSON Lines, JSON, CSV, TSV, xlsx or Parquet, gzipped or not; - for standard input."


class Order(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


Maps = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=COLUMN", help="Read a field from another column. Repeat for more."),
]
Dates = Annotated[
    Order | None,
    typer.Option("--dates", case_sensitive=False, help="Whether 01/02/2026 has the day or the month first."),
]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook that has several.")]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="For text that is not UTF-8, UTF-16 or Windows-1252."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show how the file is understood, and send nothing.")]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Go on without the bad rows, and write them to a file.")
]
