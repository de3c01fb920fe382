"""Users' text on its way into a column or a terminal."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from papayya.core import limits
from papayya.core.errors import Refused

# PostgreSQL refuses NUL, neither database stores half a surrogate pair, and controls steer terminals.
_UNSTORABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MONTH = "(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
# What a spreadsheet would take for a formula, an error, a truth value, or else a number, a date or a time.
_NOT_TEXT = re.compile(
    r"[\t\r\n]|\s*(?:[=+\-@'#\uff1d\uff0b\uff0d\uff20]|(?:true|false)\s*\Z)"
    rf"|(?=\D*\d)(?:[\d\s.,:/+%$€£()-]|(?<=\d)[etz]|(?:{_MONTH}|[ap]m)(?![a-z]))+\Z",
    re.IGNORECASE,
)


def storable(text: str) -> bool:
    return _UNSTORABLE.search(text) is None


def printable(text: str) -> str:
    """One line that shows every character and that no terminal obeys."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clip(text: str, limit: int = limits.NAME_CHARS) -> str:
    """Free text made fit for a searchable column or a table cell. The record keeps the original."""
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def as_text_cell(cell: str) -> str:
    """For CSV, where an apostrophe keeps a cell text. One that starts with its own gets another, to be undone."""
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell


def identifier(value: object, name: str) -> str:
    """A name that people select by. It is refused rather than cleaned, so two names never become one."""
    if isinstance(value, int) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        raise Refused(f"{name} must be text or a whole number, not {type(value).__name__}.", field=name)
    if not value.strip():
        raise Refused(f"{name} is blank. Give it a value.", field=name)
    if len(value) > limits.NAME_CHARS:
        raise Refused(f"{name} has {len(value):,} characters. Shorten it to {limits.NAME_CHARS}.", field=name)
    if found := _UNSTORABLE.search(value):
        raise Refused(f"{name} holds the character U+{ord(found[0]):04X}, which no name may. Remove it.", field=name)
    return value


def optional_identifier(value: object, name: str) -> str | None:
    return None if value is None or value == "" else identifier(value, name)


def suggestion(word: str, known: Iterable[str]) -> str:
    """` Did you mean "x"?` when one of `known` is close to `word`, else nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def flag_of(term: str) -> str:
    """A term of a selection, as the command line spells it."""
    return "--ids-from" if term == "ids" else "--" + term.replace("_", "-")
