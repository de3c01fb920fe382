"""Temporary tables on disk, for what must be joined or sorted without being held in memory."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from papayya.core.errors import Refused


def scratch_database(schema: str) -> sqlite3.Connection:
    database = sqlite3.connect("")  # a temporary file, which goes when it is closed
    database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return database


@contextmanager
def room_on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Refused(f"A temporary file cannot be written ({error}). Set TMPDIR to a disk with room.") from None


class Lookup:
    """Texts by key."""

    def __init__(self) -> None:
        self._database = scratch_database("CREATE TABLE texts (key PRIMARY KEY, text)")

    def add(self, key: str, text: str) -> bool:
        """False if the key is taken."""
        with room_on_disk():
            return bool(self._database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (key, text)).rowcount)

    def get(self, key: str) -> str | None:
        found = self._database.execute("SELECT text FROM texts WHERE key = ?", (key,)).fetchone()
        return found and found[0]

    def close(self) -> None:
        self._database.close()
