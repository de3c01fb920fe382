"""What a cell stands for, where a table has only text to say it with."""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import identifier

_NOTHING = frozenset(("", "-", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n"))
_NAN = jsontext.tag_float(math.nan)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_FORCED_TEXT = re.compile(r'="([^"]*)"')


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


def json_text(value: Any) -> Any:
    """The same for a value of a JSON row, in which some exports write objects as JSON text."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        with suppress(Refused):
            return jsontext.loads_shallow(value)
    return value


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


def _rounded(value: Any, column: str) -> Refused:
    return Refused(f"{column} is {value}: a spreadsheet has rounded it. Export it again with that column as text.")
