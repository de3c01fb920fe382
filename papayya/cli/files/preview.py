"""Saying how a file was understood: in full for `--dry-run`, and otherwise only what might surprise."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NoReturn

import typer

from papayya.cli import output
from papayya.cli.files.checking import Checked
from papayya.cli.files.columns import listed
from papayya.cli.files.formats import encodings
from papayya.cli.files.reader import RowFile
from papayya.core.text import counted

_ORDERS = {"dmy": "day", "mdy": "month"}


def note_guesses(rows: RowFile, *, unused: bool = True) -> None:
    if rows.source.is_text and rows.source.encoding == encodings.WINDOWS:
        output.note("Read as Windows-1252. If accents look wrong, name the encoding with --encoding.")
    if rows.table and rows.table.above:
        output.note(f"The header is in row {rows.table.line}; what is above it is left out.")
    if rows.found_at:
        output.note(f"The rows are at {rows.found_at}; the rest of the file is left out.")
    if rows.numbers.grouping:
        output.note(f'In numbers, "{rows.numbers.grouping}" groups thousands.')
    if rows.dates.order:
        output.note(f"Dates have the {_ORDERS[rows.dates.order]} first.")
    if unused and (names := rows.columns.unused()):
        output.note(f"Columns that are not read: {listed(names)}. To read one, pass --map FIELD=COLUMN.")


def show(checked: Checked, shown: Callable[[Any], Any], as_json: bool, *, unused: bool = True, **more: Any) -> NoReturn:
    """`shown` picks what is worth seeing from a row as it would be sent. Exits 1 if a row is bad."""
    rows = checked.rows
    encoding = rows.source.encoding if rows.source.is_text else None
    columns = {place.field: str(place) for place in reversed(rows.columns.used)}
    columns = dict(reversed(columns.items()))
    first = [shown(json.loads(text)) for text in checked.first]
    if as_json:
        read = {"format": rows.raw.format, "encoding": encoding, "dates": rows.dates.order, "columns": columns}
        found = {"rows": checked.good, "first": first, "bad": checked.bad, "bad_rows": checked.faults}
        output.emit({"dry_run": True, **read, "unused": rows.columns.unused() if unused else [], **found, **more})
        raise typer.Exit(1 if checked.bad else 0)
    output.say(f"{rows.name}: {', '.join(filter(None, [rows.raw.format, encoding]))}")
    output.table([(field, "from", column) for field, column in columns.items()], indent="  ")
    for number, row in enumerate(first, 1):
        show_row(f"Row {number}", row)
    counts = ", ".join(f"{number:,} {name}" for name, number in more.get("counts", {}).items())
    output.say(f"{counted(checked.good, 'row')} can be loaded{f': {counts}' if counts else ''}. Nothing was sent.")
    if checked.bad:
        for line in (f"{counted(checked.bad, 'row')} cannot:", *checked.named_faults()):
            output.say(line)
    raise typer.Exit(1 if checked.bad else 0)


def show_row(title: str, row: dict[str, Any]) -> None:
    output.say(title)
    values = [(key, json.dumps(value, ensure_ascii=False)) for key, value in row.items() if value is not None]
    output.table(values, indent="  ")
