"""What the readers of exports share: a row's values however the file spells them, and what a reader gives."""

from __future__ import annotations

import hashlib
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from papayya.cli.files import cells
from papayya.cli.files.dates import Dates
from papayya.cli.files.formats.header import fold, is_blank
from papayya.cli.files.numbers import Numbers
from papayya.cli.files.reader import RowFile
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.sdk.traces.spans import Attributes

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_folded = lru_cache(4_096)(fold)


class Score(NamedTuple):
    trace: str  # empty if only its span is known
    span: str
    name: str
    value: Any  # a number, a truth value or a label
    by_person: bool = True
    comment: Any = None
    at: str | None = None
    id: str = ""


class Fields:
    """`traceId` is `trace_id`, and an empty cell is nothing. A table has only text, so objects are parsed."""

    def __init__(self, row: dict[str, Any], file: RowFile | None = None) -> None:
        self.row, self.in_table = row, bool(file and file.table)
        self._values = {_folded(key): value for key, value in row.items()}
        self._dates, self._numbers = (file.dates, file.numbers) if file else (Dates(None, tuple), Numbers("", tuple))

    def has(self, *names: str) -> bool:
        return all(_folded(name) in self._values for name in names)

    def has_any(self, *names: str) -> bool:
        return any(_folded(name) in self._values for name in names)

    def written(self, name: str) -> Any:
        return self._values.get(_folded(name))

    def get(self, *names: str) -> Any:
        """The first that has a value."""
        for name in names:
            value = self.written(name)
            if not (value is None or is_blank(value) or (type(value) is dict and cells.is_nothing(value))):
                return cells.payload(unquoted(value)) if self.in_table else value
        return None

    def mapping(self, *names: str) -> dict[str, Any]:
        return as_object(self.get(*names))

    def array(self, *names: str) -> list[Any]:
        found = cells.payload(self.get(*names))
        return found if type(found) is list else []

    def name(self, *names: str) -> str:
        value = self.get(*names)
        return "" if value in ("null", "None") else cells.name(value, names[0], in_table=self.in_table) or ""

    def text(self, *names: str) -> str:
        value = self.get(*names)
        return "" if value is None else value if type(value) is str else jsontext.dumps(value)

    def count(self, *names: str) -> Any:
        return self._numbers.read(self.get(*names), names[0], whole=True)

    def time(self, *names: str) -> str | None:
        return self._dates.read(self.get(*names), names[0])

    def nanoseconds(self, *names: str) -> int:
        time = self.time(*names)
        return (datetime.fromisoformat(time) - _EPOCH) // timedelta(microseconds=1) * 1000 if time else 0


def as_object(value: Any) -> dict[str, Any]:
    value = cells.payload(value)
    return value if type(value) is dict else {}


def unquoted(value: Any) -> Any:
    """Text that was written as JSON once more than it needed."""
    if type(value) is str and len(value) > 1 and value[0] == value[-1] == '"':
        try:
            return jsontext.loads(value)
        except Refused:
            pass
    return value


def trace_id(name: str) -> str:
    return _hex(name, 32)


def span_id(name: str) -> str:
    return _hex(name, 16)


def _hex(name: str, digits: int) -> str:
    """An id of another form is hashed to one of OpenTelemetry's."""
    plain = name.lower().removeprefix("0x").replace("-", "")
    if not name or (len(plain) == digits and re.fullmatch("[0-9a-f]+", plain)):
        return plain
    return hashlib.sha256(name.encode()).hexdigest()[:digits]


def metadata_attributes(metadata: dict[str, Any]) -> Attributes:
    return {f"metadata.{key}": value for key, value in metadata.items() if type(value) in (str, int, float, bool)}


def given(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value not in (None, "", [])}
