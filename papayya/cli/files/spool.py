"""Checked rows, kept on disk until the whole file has passed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO, NamedTuple

from papayya.cli.files.lookup import scratch_database
from papayya.core import limits

_BATCH_ITEMS, _BATCH_BYTES = 500, 4 * limits.MIB
_UNTIMED = "~"  # sorts after every time, as such a row gets the time of its arrival


class Batch(NamedTuple):
    lines: list[int]
    texts: list[str]

    @property
    def json(self) -> str:
        return f"[{','.join(self.texts)}]"


class Spool:
    """Gives back each row's line and JSON text, by time. Rows of one time keep the direction of the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._first, self._last, self._in_order = file, "", "", True

    def add(self, line: int, text: str, time: str | None) -> None:
        key = time.removesuffix("Z") if time else _UNTIMED
        self._in_order = self._in_order and key >= self._last
        self._first, self._last = self._first or key, key
        self._file.write(f"{key} {line} {text}\n".encode())

    def __iter__(self) -> Iterator[tuple[int, str]]:
        self._file.seek(0)
        for entry in self._file if self._in_order else self._sorted():
            _, line, text = entry.decode().split(" ", 2)
            yield int(line), text

    def _sorted(self) -> Iterator[bytes]:
        with closing(scratch_database("CREATE TABLE places (time, start)")) as database:
            database.executemany("INSERT INTO places VALUES (?, ?)", self._places())
            direction = "DESC" if self._last < self._first != _UNTIMED else "ASC"
            for (start,) in database.execute(f"SELECT start FROM places ORDER BY time, start {direction}"):
                self._file.seek(start)
                yield self._file.readline()

    def _places(self) -> Iterator[tuple[bytes, int]]:
        start = 0
        for entry in self._file:
            yield entry[: entry.index(b" ")], start
            start += len(entry)


def batched(entries: Iterable[tuple[int, str]]) -> Iterator[Batch]:
    """Each is fit for one request."""
    batch, size = Batch([], []), 0
    for line, text in entries:
        if batch.lines and (len(batch.lines) == _BATCH_ITEMS or size + len(text) > _BATCH_BYTES):
            yield batch
            batch, size = Batch([], []), 0
        batch.lines.append(line)
        batch.texts.append(text)
        size += len(text)
    if batch.lines:
        yield batch
