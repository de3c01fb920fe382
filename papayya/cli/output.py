"""What commands print. Results go to stdout, notes to stderr, and no recorded text can steer the terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from papayya.core.errors import Refused
from papayya.core.text import clip, printable

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
_CELL = 70


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def note(line: str = "") -> None:
    print(printable(line), file=sys.stderr, flush=True)


def emit(result: Any) -> None:
    print(json.dumps(result, indent=2), flush=True)


def table(rows: Sequence[Sequence[Any]], *, indent: str = "", to: Callable[[str], None] = say) -> None:
    """Aligned columns. A header, if there is one, is the first row; None shows as a dash."""
    cells = [["-" if cell is None else clip(str(cell), _CELL) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        to(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def refusal(error: Refused, as_json: bool) -> None:
    for line in f"Error: {error.message}".split("\n"):
        note(line)
    table([list(candidate.values()) for candidate in error.details.get("candidates", [])], indent="  ", to=note)
    if as_json:
        emit({"error": error.as_json()})


def confirm(question: str, *, yes: bool) -> None:
    """Return if the person agrees; otherwise refuse."""
    if yes:
        return
    if not sys.stdin or not sys.stdin.isatty():
        raise Refused("There is no terminal to ask on, so nothing was done. Pass -y to go ahead.", code="unconfirmed")
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refused("You did not confirm, so nothing was done.", code="unconfirmed")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number done so far. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn(label, markup=False), bars.BarColumn(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, bars.TimeRemainingColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
