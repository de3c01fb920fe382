"""A file's bytes, readable more than once, whether they come from a path, a pipe or gzip."""

from __future__ import annotations

import gzip
import hashlib
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from papayya.cli.files.formats import encodings
from papayya.core import limits
from papayya.core.errors import Refused

ROW_CHARS = limits.RECORD_BYTES
_FILE_BYTES = 64 * 1024 * limits.MIB
_HEAD_CHARS = limits.MIB
_PACKED_BYTES, _PACKED_RATIO = 256 * limits.MIB, 200
_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
_SAMPLE_CHARS, _CONTROLS = 4_096, re.compile("[\x00-\x08\x0e-\x1a]")
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as .xlsx with no password",
    b"%PDF-": "a PDF. Export the data as JSON Lines or CSV",
    b"\x89PNG": "an image, and not text. Give JSON Lines, JSON, CSV, TSV or xlsx",
    b"\xff\xd8\xff": "an image, and not text. Give JSON Lines, JSON, CSV, TSV or xlsx",
    b"SQLite format 3": "a database. Export the table as JSON Lines or CSV",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"BZh91AY": "packed with bzip2. Unpack it first",
}


class Source:
    def __init__(self, given: Path, stored: Path, encoding: str | None) -> None:
        self.given, self.stored, self._encoding = given, stored, encoding
        self.name = "standard input" if str(given) == "-" else str(given)
        self.suffix = Path(given.name.lower().removesuffix(".gz")).suffix
        self.size = stored.stat().st_size
        _check_size(self.name, self.size)
        self._reading: list[IO[bytes]] = []
        with stored.open("rb") as file:
            self.gzipped = file.read(2) == _GZIP
        with self.bytes() as file:
            start = file.read(16)
        self.is_zip, self.is_parquet = start.startswith(_ZIP), start.startswith(_PARQUET)
        self.is_text = not (self.is_zip or self.is_parquet)
        for mark, what in _UNREAD.items():
            if start.startswith(mark):
                raise Refused(f"{self.name} is {what}.")
        if self.gzipped:
            _ = self.digest  # reads it through, so that one which is cut short or unpacks too far is refused at once

    @cached_property
    def digest(self) -> str:
        """Of the unpacked bytes, so that a file is the same one gzipped or piped."""
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    @cached_property
    def encoding(self) -> str:
        return encodings.named(self._encoding) if self._encoding else encodings.detect(self.chunks())

    @cached_property
    def head(self) -> str:
        """Enough of the text to tell its format by."""
        with self.text() as text:
            head = text.read(_HEAD_CHARS)
        controls = _CONTROLS.findall(sample := head[:_SAMPLE_CHARS])
        if len(controls) > len(sample) * (0.05 if len(set(controls)) > 3 else 0.75):  # a cell may hold a few
            raise Refused(f"{self.name} is not text. Give JSON Lines, JSON, CSV, TSV, xlsx or Parquet.")
        return head

    @property
    def percent(self) -> int:
        """How far the outermost reader has come."""
        return 100 * self._reading[0].tell() // max(self.size, 1) if self._reading else 0

    @contextmanager
    def bytes(self) -> Iterator[Any]:
        with self.stored.open("rb") as file:
            self._reading.append(file)
            try:
                yield gzip.GzipFile(fileobj=file) if self.gzipped else file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise Refused(f"{self.name} is damaged or cut short ({error}). Copy or export it again.") from None
            finally:
                self._reading.remove(file)

    def chunks(self) -> Iterator[Any]:
        with self.bytes() as file:
            while chunk := file.read(limits.MIB) + file.readline(limits.MIB):  # so as not to cut a character
                self.check_unpacked(file.tell())
                yield chunk

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Line ends are left as they are. A byte that the encoding lacks becomes a surrogate; see `encodings.fault`."""
        encoding = self.encoding
        with self.bytes() as file:
            try:
                yield io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, "surrogateescape", "")
            except UnicodeError as error:
                raise Refused(f"{self.name} is not {encoding} text throughout ({error}). Save it as UTF-8.") from None

    def lines(self) -> Iterator[str]:
        with self.text() as text:
            number = 0
            while line := text.readline(ROW_CHARS + 1):
                number += 1
                if len(line) > ROW_CHARS:
                    raise self.too_long(number)
                yield line

    def too_long(self, line: int) -> Refused:
        most = ROW_CHARS // limits.MIB
        return Refused(f"The row at line {line} of {self.name} is over {most} MiB. Give each item a row of its own.")

    def check_unpacked(self, size: int) -> None:
        _check_size(self.name, size)
        if size > max(_PACKED_BYTES, _PACKED_RATIO * self.size):
            raise Refused(
                f"{self.name} unpacks to over {_PACKED_RATIO} times its size, which real data seldom does. "
                "If you trust it, unpack it or save it as CSV, and give that file."
            )


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """`-` is standard input. What can be read only once, or only forwards, is copied to a temporary file."""
    if str(path) == "-":
        if not sys.stdin or sys.stdin.isatty():
            raise Refused("Nothing is piped to standard input. Pipe a file in, or give its path.")
    elif path.is_dir():
        raise Refused(f"{path} is a folder. Give one file in it.")
    elif not path.exists():
        raise Refused(f"There is no file at {path}. Check the path.")
    elif path.is_char_device() or path.is_block_device():
        raise Refused(f"{path} is a device. Give a file.")
    with tempfile.TemporaryDirectory(prefix="papayya-") as folder:
        stored = path
        if is_piped(path):
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe:
                stored = _written(Path(folder, "piped"), iter(lambda: pipe.read(limits.MIB), b""))
        source = Source(path, stored, encoding)
        if source.gzipped and not source.is_text:
            source = Source(path, _written(Path(folder, "unpacked"), source.chunks()), encoding)
        yield source


def is_piped(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or str(path).startswith("/dev/fd/") or not path.is_file()


def _written(path: Path, chunks: Iterable[Any]) -> Path:
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            _check_size("The piped file", file.tell())
    return path


def _check_size(name: str, size: int) -> None:
    if size > _FILE_BYTES:
        raise Refused(f"{name} is over {_FILE_BYTES // 1024 // limits.MIB} GiB. Split it.")
