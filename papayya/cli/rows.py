"""The files that `run` and `import` read: JSON Lines, one row an item."""

from __future__ import annotations

import codecs
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import optional_identifier

T = TypeVar("T")
_BATCH_ITEMS, _BATCH_BYTES = 500, 8 * limits.MIB
_NAMED_FAULTS = 10


class Row(NamedTuple):
    number: int  # from 1, not counting blank lines
    line: int
    value: Any
    size: int

    def get(self, *names: str) -> Any:
        """The first of these columns that has a value, in any letter case."""
        columns = self.columns()
        return next((columns[name] for name in names if columns.get(name) is not None), None)

    def columns(self) -> dict[str, Any]:
        if type(self.value) is not dict:
            return {}
        return {key.strip().lower(): value for key, value in self.value.items()} | self.value

    def names(self) -> dict[str, str | None]:
        return {
            "item_id": optional_identifier(self.get("item_id", "id"), "id"),
            "partition_key": optional_identifier(self.get("tenant", "partition_key"), "tenant"),
        }


class RowFile:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise Refused(f"There is no file at {path}. Give a JSON Lines file with one item a row.")
        self.path = path

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def check(self, convert: Callable[[Row], object]) -> int:
        """Convert every row, and return how many there are. If any is bad, refuse the file and name their lines."""
        total, bad, named = 0, 0, []
        for total, (line, text) in enumerate(self._lines(), 1):
            try:
                convert(_row(total, line, text))
            except Refused as error:
                bad += 1
                if bad <= _NAMED_FAULTS:
                    named.append(f"  line {line}: {error.message}")
        if bad:
            head = f"{bad:,} of the {total:,} rows of {self.path} cannot be used, so nothing was sent. Correct them:"
            rest = [f"  and {bad - len(named):,} more"] if bad > len(named) else []
            raise Refused("\n".join([head, *named, *rest]), code="bad_rows", bad=bad)
        if not total:
            raise Refused(f"{self.path} has no rows. Give a JSON Lines file with one item a row.")
        return total

    def batches(self, convert: Callable[[Row], T]) -> Iterator[list[T]]:
        """The converted rows, in batches that fit one request."""
        rows = (_row(number, line, text) for number, (line, text) in enumerate(self._lines(), 1))
        return ([convert(row) for row in batch] for batch in _batched(rows))

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open("rb") as raw:
            wide = raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            file = io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", "replace" if wide else "surrogateescape")
            for line, text in enumerate(iter(lambda: file.readline(limits.RECORD_BYTES + 1), ""), 1):
                if len(text) > limits.RECORD_BYTES:
                    most = limits.RECORD_BYTES // limits.MIB
                    raise Refused(f"Line {line} of {self.path} is over {most} MiB. Put one item on each line.")
                if text := text.strip().lstrip("\ufeff"):
                    yield line, text


def run_input(row: Row) -> dict[str, Any]:
    """`item_id`, `partition_key` and `input` for `papayya run`. A row with no `input` is itself the input."""
    value = row.columns().get("input", row.value)
    jsontext.check_depth(value)
    if row.size * 6 > limits.VALUE_BYTES and len(jsontext.dumps(value)) > limits.VALUE_BYTES:
        raise Refused(f"The input is over {limits.VALUE_BYTES // limits.MIB} MiB. Pass a reference to it instead.")
    return {**row.names(), "input": value}


def _row(number: int, line: int, text: str) -> Row:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Refused("This is not UTF-8 text. Save the file as UTF-8.") from None
    return Row(number, line, jsontext.loads(text), size)


def _batched(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        if batch and (len(batch) == _BATCH_ITEMS or size + row.size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += row.size
    if batch:
        yield batch
