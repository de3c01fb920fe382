"""Counts and durations as exports spell them. Whether 15.000 is fifteen is settled by the file's other numbers."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from papayya.cli.files.cells import is_nothing
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.text import clip

_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<group>[,. '\u2019])\d{3}(?:(?P=group)\d{3})*(?P<fraction>[.,]\d+)?")
_PLAIN = re.compile(r"\+?\d*[.,]?\d+([eE][+-]?\d{1,2})?")
_FIXED_CELLS = 5  # this many counts that all end in .000 were printed with three decimals


class Numbers:
    def __init__(self, delimiter: str, cells: Callable[[], Iterable[tuple[Any, bool]]]) -> None:
        """`cells` gives every number in the file, and whether it is a count. It is read only to settle a doubt."""
        self._delimiter, self._cells = delimiter, cells
        self.grouping = ""  # the mark, once it has been taken for thousands where it might have been a decimal point

    def read(self, value: Any, column: str, *, whole: bool) -> int | float | None:
        """A number of 0 or more, with either decimal mark and any grouping of thousands."""
        if is_nothing(value):
            return None
        found: Any = self._spelt(value, column, whole) if type(value) is str else value
        if type(found) not in (int, float) or not 0 <= found < 1e12 or (whole and found != int(found)):
            kind, shown = "whole number" if whole else "number", clip(str(jsontext.view(value)), 60)
            raise Refused(f'{column} is "{shown}". Write a {kind} of 0 or more, or leave it empty.')
        return int(found) if found == int(found) else found

    def _spelt(self, text: str, column: str, whole: bool) -> float | None:
        text = _plain(text)
        if not (grouped := _GROUPED.fullmatch(text)):
            return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else None
        mark, fraction = grouped["group"], grouped["fraction"] or ""
        thousands = float(re.sub(r"\D", "", text.removesuffix(fraction)) + fraction.replace(",", "."))
        if not _is_doubtful(grouped, whole):
            return thousands
        if self._decimal_mark:
            is_decimal = mark == self._decimal_mark
        elif (mark == "," and (whole or self._delimiter == ",")) or (whole and self._delimiter == ";"):
            is_decimal = False
        elif mark == "." and not whole and self._delimiter != ";":
            is_decimal = True
        else:
            raise Refused(
                f'{column} is "{text}", which may be {thousands:.0f} or {thousands / 1000:g}. Write it plainly.'
            )
        if mark == "." and not is_decimal:
            self.grouping = mark
        return thousands / 1000 if is_decimal else thousands

    @cached_property
    def _decimal_mark(self) -> str:
        """The one that the file's numbers show; nothing if they show neither, or both."""
        shown: set[str] = set()
        counts, bare = [], False
        for value, whole in self._cells():
            text = _plain(value) if type(value) is str else ""
            if not (grouped := _GROUPED.fullmatch(text)):
                bare = bare or (whole and text.isdecimal() and len(text) <= 3)
                shown.update(re.findall("[.,]", text) if _PLAIN.fullmatch(text) else ())
            elif not _is_doubtful(grouped, whole):
                shown.add((grouped["fraction"] or {".": ",", ",": "."}.get(grouped["group"], " "))[0])
            elif whole:
                counts.append(grouped["group"])
        shown.discard(" ")
        if not shown and len(marks := set(counts)) == 1:
            if bare:  # 950 beside 15.000: a count with decimals would have been 950.000
                shown = {".", ","} - marks
            elif len(counts) >= _FIXED_CELLS and marks == {"."}:
                shown = marks
        return shown.pop() if len(shown) == 1 else ""


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def _is_doubtful(grouped: re.Match[str], whole: bool) -> bool:
    """One point or comma before three digits may be a decimal mark, but a count has no fraction other than zero."""
    mark, text = grouped["group"], grouped[0]
    return mark in ".," and text.count(mark) == 1 and not grouped["fraction"] and (not whole or text.endswith("000"))
