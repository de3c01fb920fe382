"""The spool: messages that could not be sent yet, as files that a later process can deliver.

A file is named `<time>-<random>-<count>[-<owner>].<kind>.v1.jsonl` and holds one message a line. One that is worth
compressing ends in `.v2.<length of its text>.jsonl.zst` instead. A file appears whole or not at all, and is removed
only once the server has answered for it. The owner is a short hash of the API key, since applications of different
projects can share a folder.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from papayya.core import compression, limits
from papayya.sdk import config

ITEMS, SIGNALS, LOST = "items", "signals", "lost"  # a `lost` file is empty: its count is all that it says
DEFAULT_MAX_MB = 256

_NAME = re.compile(r"(\d+)-[0-9a-f]+-(\d+)(?:-([0-9a-f]+))?\.(items|signals|lost)\.(?:v1\.jsonl|v2\.(\d+)\.jsonl\.zst)")
_MEASURE_EVERY = 1.0
_turns: dict[tuple[int, Path], threading.Lock] = {}


class Entry(NamedTuple):
    path: Path
    kind: str
    messages: int
    size: int  # on disk
    length: int  # of its text
    written: float
    owner: str  # empty if it was written with no key


class Spool:
    def __init__(self, connection: config.Connection | None = None) -> None:
        key = connection.api_key if connection else ""
        self.owner = key and hashlib.sha256(f"spool:{key}".encode(errors="replace")).hexdigest()[:12]
        named = os.environ.get("PAPAYYA_SPOOL_DIR")
        self.folder = Path(os.path.expanduser(named)).absolute() if named else config.home() / "spool"
        try:
            self.capacity = int(float(os.environ["PAPAYYA_SPOOL_MAX_MB"]) * limits.MIB)
        except (KeyError, ValueError, OverflowError):
            self.capacity = DEFAULT_MAX_MB * limits.MIB
        self._size, self._measured = 0, -_MEASURE_EVERY

    def entries(self) -> list[Entry]:
        """Those of every key, oldest first."""
        found = []
        with contextlib.suppress(OSError), os.scandir(self.folder) as listing:
            for file in listing:
                if name := _NAME.fullmatch(file.name):
                    with contextlib.suppress(OSError):  # delivered by another process just now
                        written, count, owner, kind, length = name.groups("")
                        size = file.stat().st_size
                        found.append(
                            Entry(Path(file), kind, int(count), size, int(length or size), int(written) / 1e9, owner)
                        )
        return sorted(found, key=lambda entry: entry.written)

    def is_own(self, entry: Entry) -> bool:
        """A key that the server does not know has no project, so its files go with the key that replaces it."""
        return entry.owner in ("", self.owner) or os.path.exists(self.folder / f"{entry.owner}.unknown")

    def note_key(self, known: bool) -> None:
        marker = self.folder / f"{self.owner}.unknown"
        with contextlib.suppress(OSError):
            if known:
                marker.unlink()
            else:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                marker.touch()

    def put(self, kind: str, messages: list[str]) -> Entry | None:
        """Keep as many of `messages` as there is room for, if any. Raises OSError if the folder cannot be written."""
        if time.monotonic() - self._measured >= _MEASURE_EVERY:
            self._size, self._measured = sum(entry.size for entry in self.entries()), time.monotonic()
        room = self.capacity - self._size
        if entry := self._write(kind, len(messages), messages, room):
            return entry
        kept, left = [], room
        for message in messages:
            if len(message) < left:
                kept.append(message)
                left -= len(message) + 1
        return self._write(kind, len(kept), kept, room) if kept else None

    def is_writable(self) -> bool:
        nearest = next(folder for folder in (self.folder, *self.folder.parents) if os.path.exists(folder))
        return os.path.isdir(nearest) and os.access(nearest, os.W_OK)

    def note_loss(self, count: int) -> None:
        self._write(LOST, count, [], 0)

    def read(self, entry: Entry) -> list[str]:
        """Raises `compression.Damaged` for a file that cannot be decompressed."""
        try:
            data = entry.path.read_bytes()
        except FileNotFoundError:  # delivered by its writer meanwhile
            return []
        if entry.path.suffix == ".zst":
            data = compression.decompress(data)
        return [line for line in data.decode("ascii", "replace").split("\n") if line.strip()]

    def set_aside(self, entry: Entry) -> Path:
        return entry.path.replace(f"{entry.path}.damaged")

    def remove(self, entry: Entry) -> None:
        entry.path.unlink(missing_ok=True)
        self._size = max(self._size - entry.size, 0)

    @contextlib.contextmanager
    def turn(self) -> Iterator[bool]:
        """Whether this process may deliver now. Two at once would be harmless, since the server knows a resend."""
        own = _turns.setdefault((os.getpid(), self.folder), threading.Lock())  # a file lock lets in every thread
        if not own.acquire(blocking=False):
            yield False
            return
        try:
            with open(self.folder / "lock", "ab") as file:
                yield _locked(file)
        finally:
            own.release()

    def _write(self, kind: str, count: int, messages: list[str], room: int) -> Entry | None:
        data = "\n".join([*messages, ""]).encode()
        length, ending = len(data), "v1.jsonl"
        if length >= compression.SMALLEST:
            data, ending = compression.compress(data), f"v2.{length}.jsonl.zst"
        if len(data) > room:
            return None
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stem = f"{time.time_ns()}-{os.urandom(4).hex()}-{count}-{self.owner}".removesuffix("-")
        path = self.folder / f"{stem}.{kind}.{ending}"
        partial = path.with_suffix(".partial")
        try:
            with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(data)
            partial.replace(path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        self._size += len(data)
        return Entry(path, kind, count, len(data), length, time.time(), self.owner)


def _locked(file: BinaryIO) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, not inherited by a forked child
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)  # otherwise, a file system with no locks
    return True
