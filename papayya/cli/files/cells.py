"""What a cell stands for, where a table has only text to say it with."""

from __future__ import annotations

import ast
import json
import math
import re
import unicodedata
import warnings
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip, identifier

_NOTHING = frozenset(("", "-", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n"))
_NAN = jsontext.tag_float(math.nan)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_FORCED_TEXT = re.compile(r'="([^"]*)"')
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<group>[,. '\u2019])\d{3}(?:(?P=group)\d{3})*(?P<fraction>[.,]\d+)?")
_PLAIN = re.compile(r"\+?\d*[.,]?\d+([eE][+-]?\d{1,2})?")


def is_nothing(value: Any) -> bool:
    """Whether a time, a number or an error is one of the ways in which exports say that there is none."""
    return value.strip().lower() in _NOTHING if type(value) is str else value is None or value == _NAN


def payload(cell: Any) -> Any:
    """The object or list that a cell spells out, as JSON or as pandas writes it; otherwise the cell as it is."""
    if type(cell) is not str or not cell.lstrip().startswith(("{", "[")):
        return cell
    try:
        return jsontext.loads(cell)
    except Refused:
        if len(cell) > limits.MIB:
            return cell
    try:
        with warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(cell), allow_nan=False))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    return value if repr(value) == cell else cell


def name(value: Any, column: str, *, in_table: bool) -> str | None:
    """An id, a tenant or the like. It is text, whatever it looks like, so `007` keeps its zeros."""
    if type(value) is str:
        if in_table:
            value = value.strip()
            if value.startswith("=") and (forced := _FORCED_TEXT.fullmatch(value)):
                value = forced[1]
            elif "E+" in value and _ROUNDED.fullmatch(value):
                raise _rounded(value, column)
    elif type(value) is float:
        if abs(value) >= 1e15:
            raise _rounded(value, column)
        value = int(value) if value.is_integer() else str(value)
    elif value is None or value == _NAN:
        return None
    return None if value == "" else identifier(value, column)


def number(value: Any, column: str, *, whole: bool, delimiter: str) -> int | float | None:
    """A number of 0 or more, with either decimal mark and any grouping of thousands."""
    if is_nothing(value):
        return None
    found: Any = _spelt(value, column, whole, delimiter) if type(value) is str else value
    if type(found) not in (int, float) or not 0 <= found < 1e12 or (whole and found != int(found)):
        kind = "whole number" if whole else "number"
        raise Refused(
            f'{column} is "{clip(str(jsontext.view(value)), 60)}". Write a {kind} of 0 or more, or leave it empty.'
        )
    return int(found) if found == int(found) else found


def _spelt(text: str, column: str, whole: bool, delimiter: str) -> float | None:
    text = unicodedata.normalize("NFKC", text).strip()
    if grouped := _GROUPED.fullmatch(text):
        mark, fraction = grouped["group"], grouped["fraction"] or ""
        thousands = float(re.sub(r"\D", "", text.removesuffix(fraction)) + fraction.replace(",", "."))
        if fraction or text.count(mark) > 1 or mark not in ".,":
            return thousands
        # One mark before three digits. A count has no fraction, and a file with semicolons may have decimal commas.
        if mark == "." and delimiter != ";":
            return thousands if whole and not text.endswith("000") else float(text)
        if whole or delimiter == ",":
            return thousands
        raise Refused(f'{column} is "{text}", which may be {thousands:.0f} or {thousands / 1000}. Write it plainly.')
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else None


def _rounded(value: Any, column: str) -> Refused:
    return Refused(f"{column} is {value}: a spreadsheet has rounded it. Export it again with that column as text.")
