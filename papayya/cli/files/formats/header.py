"""Which of a table's first rows names its columns."""

from __future__ import annotations

import re
import statistics
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from papayya.core import limits

SEARCHED_ROWS = 30
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[\s_-]+")
_NAME = re.compile(r"[^\W\d][\w .()/#%-]{0,40}")


class Header(NamedTuple):
    known: int  # how many of its names mean something to the command
    at: int


def fold(name: Any) -> str:
    """`Item ID`, `item-id`, `itemId` and `item_id` are one name."""
    name = unicodedata.normalize("NFKC", str(name)[: limits.NAME_CHARS]).strip().strip("\ufeff\u200b")
    return _BETWEEN_WORDS.sub("", name).casefold()


def is_blank(cell: Any) -> bool:
    return type(cell) is str and (not cell or cell.isspace())


def extent(cells: Sequence[Any]) -> int:
    """The number of cells, without the blank ones at the end."""
    count = len(cells)
    while count and is_blank(cells[count - 1]):
        count -= 1
    return count


def find_header(rows: Sequence[Sequence[Any]], known: Collection[str]) -> Header:
    """The first row with most known names; failing that, the first that is as wide as the table."""
    filled = [sum(not is_blank(cell) for cell in row) for row in rows]
    best = Header(0, 0)
    for at, row in enumerate(rows):
        count = len({fold(cell) for cell in row} & set(known))
        # One word such as "error" may well be data, unless all that is above it is narrower, as a title is.
        # Alone in its row it is no wider than the data of one column, so only one row may be above it.
        titled = all(above < max(filled[at], 2) for above in filled[:at]) and (filled[at] > 1 or at < 2)
        if count > best.known and (count > 1 or titled):
            best = Header(count, at)
    if best.known or not rows:
        return best
    width = statistics.median_high(map(extent, rows))
    at = next((at for at, row in enumerate(rows) if extent(row) >= width and filled[at] > width / 2), 0)
    if at + 1 < len(rows) and any(map(is_blank, rows[at][1:width])) and _all_names(rows[at + 1][:width], gaps=False):
        at += 1  # the row above names groups of columns
    # A row is passed over as a title only if the next one is plainly names, and not text with commas in it.
    return Header(0, at if _all_names(rows[at], gaps=True) else 0)


def _all_names(cells: Sequence[Any], *, gaps: bool) -> bool:
    return all(gaps if is_blank(cell) else _NAME.fullmatch(str(cell)) for cell in cells)
