"""A run's directory, read and never written. Only regular files inside it are ever opened."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from papayya.core.errors import Refused
from papayya.core.limits import MIB
from papayya.core.sealing import digest
from papayya.evidence.format import layout
from papayya.evidence.format.findings import Unreadable

_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class Folder:
    """`files` maps each relative path to where its bytes are; `irregular` says why the other entries are not read."""

    def __init__(self, root: Path, name: str = "") -> None:
        self.root, self.name = Path(os.path.realpath(root)), name or str(root)
        self.files: dict[str, str] = {}
        self.irregular: dict[str, str] = {}
        self._hashes: dict[str, str] = {}
        self._walk()

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        if path not in self.files:
            raise Unreadable(self.irregular.get(path, "is absent"))
        try:
            with open(os.open(self.files[path], _OPEN_FLAGS), "rb") as stream:
                yield stream
        except OSError as error:
            raise Unreadable(f"cannot be read ({error.strerror})") from None

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            if os.fstat(stream.fileno()).st_size > layout.PARSED_BYTES:
                raise Unreadable(f"is over {layout.PARSED_BYTES // MIB} MiB, the limit for a file that is parsed")
            return stream.read()

    def sha(self, path: str, span: tuple[int, int] | None = None) -> str:
        """Of the file, or of the bytes `[start, end)` of it, read as a stream."""
        if span is None and path in self._hashes:
            return self._hashes[path]
        found = hashlib.sha256()
        for block in self.blocks(path, span):
            found.update(block)
        return found.hexdigest() if span else self._hashes.setdefault(path, found.hexdigest())

    def blocks(self, path: str, span: tuple[int, int] | None = None) -> Iterator[bytes]:
        with self.open(path) as stream:
            start, end = span or (0, os.fstat(stream.fileno()).st_size)
            stream.seek(start)
            while start < end and (block := stream.read(min(MIB, end - start))):
                start += len(block)
                yield block

    def size(self, path: str) -> int:
        with self.open(path) as stream:
            return os.fstat(stream.fileno()).st_size

    def problem(self, path: str, sha256: str) -> str:
        """Why the file is not the one with this hash; empty if it is."""
        try:
            return "" if self.sha(path) == sha256 else "has another hash"
        except Unreadable as why:
            return str(why)

    def digest(self) -> str:
        """The address of everything in the directory, sealed or not."""
        return digest(self.listing())

    def listing(self) -> dict[str, str]:
        """The hash of each entry, or why it has none."""
        listing = dict(self.irregular)
        for path in self.files:
            try:
                listing[path] = self.sha(path)
            except Unreadable as why:
                listing[path] = str(why)
        return listing

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def copy(self, path: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            copy.writelines(self.blocks(path))

    def _walk(self) -> None:
        pending, seen = [""], 0
        while pending:
            prefix = pending.pop()
            try:
                with os.scandir(self.root / prefix) as entries:
                    for entry in entries:
                        if (seen := seen + 1) > layout.MOST_FILES:
                            message = f"{self.name} holds over {layout.MOST_FILES:,} files, the limit for a run."
                            raise Refused(f"{message} Name the run's own directory.", code="too_large", status=413)
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(f"{prefix}{entry.name}/")
                        else:
                            self._take(prefix + entry.name, entry)
            except OSError as error:
                if not prefix:
                    raise Refused(f"{self.name} cannot be read: {error.strerror}. Check the path.") from None
                self.irregular[prefix[:-1]] = f"cannot be read ({error.strerror})"

    def _take(self, path: str, entry: os.DirEntry[str]) -> None:
        if entry.is_file(follow_symlinks=False):
            self.files[path] = entry.path
        elif not entry.is_symlink():
            self.irregular[path] = "is not a regular file"
        elif not self.holds(Path(entry.path)):
            self.irregular[path] = "is a link that leaves the directory"
        elif os.path.isfile(target := os.path.realpath(entry.path)):
            self.files[path] = target
        else:
            self.irregular[path] = "is a link to something that is not a file"
