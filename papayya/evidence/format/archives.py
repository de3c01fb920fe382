"""Zip and tar archives of a run. Only plain files are unpacked, under names that stay inside, up to a limit."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from papayya.core.errors import Refused
from papayya.core.limits import MIB
from papayya.core.text import clip
from papayya.evidence.format import layout
from papayya.evidence.format.findings import Unreadable
from papayya.evidence.format.folder import Folder

_COMPRESSIONS: dict[bytes, tuple[str, Any]] = {
    b"\x1f\x8b": (".tar.gz", gzip.open),
    b"BZh": (".tar.bz2", bz2.open),
    b"\xfd7zXZ": (".tar.xz", lzma.open),
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)
_MOST_DEPTH = 64


def suffix_of(stream: IO[bytes]) -> str:
    stream.seek(0)
    start = stream.read(6)
    stream.seek(0)
    if start.startswith(b"PK"):
        return ".zip"
    return next((suffix for magic, (suffix, _) in _COMPRESSIONS.items() if start.startswith(magic)), ".tar")


@contextlib.contextmanager
def unpacked(stream: IO[bytes], name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="papayya-run-") as scratch:
        try:
            _unpack(stream, Path(scratch), name)
        except (*_DAMAGE, OSError) as error:
            why = clip(getattr(error, "strerror", None) or str(error), 80)
            message = f"{name} cannot be unpacked as a zip or tar archive ({why}). Copy it again, or pack it again."
            raise Refused(message, code="bad_archive") from None
        yield Path(scratch)


def pack(folder: Folder, stream: IO[bytes]) -> None:
    """A zip file that is the same for the same files."""
    with zipfile.ZipFile(stream, "w") as archive:
        for path in sorted([*folder.files, *folder.irregular]):
            member = zipfile.ZipInfo(path)
            member.external_attr, member.compress_type = (stat.S_IFREG | 0o644) << 16, zipfile.ZIP_DEFLATED
            try:
                member.file_size = folder.size(path)
                with archive.open(member, "w") as packed:
                    packed.writelines(folder.blocks(path))
            except (Unreadable, UnicodeError) as why:
                problem = why if isinstance(why, Unreadable) else "has a name that is not UTF-8"
                raise Refused(f"{path} {problem}, so {folder.name} cannot be packed. Audit it locally.") from None


def _unpack(stream: IO[bytes], root: Path, name: str) -> None:
    members = _zipped(stream) if suffix_of(stream) == ".zip" else _tarred(stream, name)
    room = layout.UNPACKED_BYTES
    for count, (stated, size, content) in enumerate(members):
        path = stated.removeprefix("./").rstrip("/")
        if (room := room - size) < 0 or count >= layout.MOST_FILES:
            raise _too_large(name)
        if path in ("", ".") or path.startswith("__MACOSX/") or content == "folder":
            continue
        if not layout.stays_inside(path) or path.count("/") > _MOST_DEPTH:
            raise _unsafe(name, f'the path "{clip(stated, 80)}", which does not stay inside it')
        if isinstance(content, str):
            raise _unsafe(name, f'"{clip(path, 80)}", which is {content}')
        try:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            with (root / path).open("xb") as file:
                while block := content.read(MIB):  # both formats stop at the stated size
                    file.write(block)
        except (FileExistsError, NotADirectoryError):
            raise _unsafe(name, f'"{clip(path, 80)}" twice') from None


def _zipped(stream: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | str]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            path = member.filename.replace("\\", "/") if member.create_system == 0 else member.filename  # Windows
            if path.endswith("/"):
                yield path, 0, "folder"
            elif stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
                yield path, 0, "a link or a device"
            elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                yield path, 0, "compressed with something other than deflate"
            else:
                with archive.open(member) as content:
                    yield path, member.file_size, content


def _tarred(stream: IO[bytes], name: str) -> Iterator[tuple[str, int, IO[bytes] | str]]:
    opener = dict(_COMPRESSIONS.values()).get(suffix_of(stream))
    source: Any = _Metered(opener(stream) if opener else stream, name)
    with tarfile.open(fileobj=source, mode="r|") as archive:
        for member in archive:
            source.room = member.size + MIB
            content = archive.extractfile(member) if member.isreg() else None
            yield member.name, member.size, content or ("folder" if member.isdir() else "a link or a device")
    while source.read(MIB):  # the checksum of a compressed archive is at its end
        pass


class _Metered:
    """Tar headers state their own length and are read whole, so what lies between two files is limited too."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name, self.room = stream, name, 2 * MIB

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        self.room -= len(block)
        if self.room < -MIB:
            raise _too_large(self._name)
        return block


def _too_large(name: str) -> Refused:
    limit = f"{layout.UNPACKED_BYTES // MIB:,} MiB or {layout.MOST_FILES:,} files"
    message = f"{name} unpacks to over {limit}, which is the limit. Unpack it yourself, and audit the directory."
    return Refused(message, code="too_large", status=413)


def _unsafe(name: str, what: str) -> Refused:
    return Refused(f"{name} holds {what}. Pack the run's plain files again.", code="unsafe_archive")
