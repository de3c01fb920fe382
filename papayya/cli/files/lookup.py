"""Texts by key, on disk, for what must be joined to rows without being held in memory."""

from __future__ import annotations

import sqlite3

from papayya.core.errors import Refused


class Lookup:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, which goes when it is closed
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE texts (key PRIMARY KEY, text)")

    def add(self, key: str, text: str) -> bool:
        """False if the key is taken."""
        try:
            return bool(self._database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (key, text)).rowcount)
        except sqlite3.OperationalError as error:
            raise Refused(f"A temporary file cannot be written ({error}). Set TMPDIR to a disk with room.") from None

    def get(self, key: str) -> str | None:
        found = self._database.execute("SELECT text FROM texts WHERE key = ?", (key,)).fetchone()
        return found and found[0]

    def close(self) -> None:
        self._database.close()
