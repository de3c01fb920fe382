"""The bundle format: an agent's folder as a zip archive, named by what is in it.

The digest covers the entry file's name and each file's path, executable bit and bytes. Times, owners and compression
are not part of it, so the same folder has the same version on every machine.
"""

from __future__ import annotations

import hashlib
import io
import json
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from papayya.core.errors import Refused
from papayya.core.limits import MIB
from papayya.core.text import clip, storable

FORMAT = 1
MOST_FILES = 10_000
MOST_BYTES = 200 * MIB
MOST_ARCHIVE_BYTES = 40 * MIB
_PATH_BYTES, _NAME_BYTES = 700, 255
_SHRINK = "List what the agent does not need in .gitignore, or move the agent to a folder of its own."


def version_name(digest: str) -> str:
    return digest[:12]


def pack(files: Mapping[str, Path]) -> bytes:
    check_size({name: path.stat().st_size for name, path in files.items()})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, path in sorted(files.items()):
            _check_path(name)
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)) << 16
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)
            _check_archive_size(packed.tell())
    return packed.getvalue()


def digest_of(archive: bytes, entry: str) -> str:
    """Checks the whole archive on the way."""
    listing = [(name, runs, hashlib.sha256(content).hexdigest()) for name, runs, content in _members(archive)]
    if not entry.endswith(".py") or entry not in {name for name, _, _ in listing}:
        raise Refused(f'The archive has no Python file "{clip(entry, 80)}". Name the file that defines the agents.')
    return hashlib.sha256(json.dumps([FORMAT, entry, listing], separators=(",", ":")).encode()).hexdigest()


def unpack(archive: bytes, folder: Path) -> None:
    for name, runs, content in _members(archive):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if runs else 0o644)


def check_size(sizes: Mapping[str, int]) -> None:
    if len(sizes) > MOST_FILES:
        raise _too_large(f"The folder has over {MOST_FILES:,} files, which is the limit.")
    if (total := sum(sizes.values())) > MOST_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise _too_large(
            f"The folder holds {total / MIB:,.0f} MiB, and the limit is {MOST_BYTES // MIB}. "
            f"Its largest file is {clip(largest, 80)} ({sizes[largest] / MIB:,.0f} MiB)."
        )


def _check_archive_size(size: int) -> None:
    if size > MOST_ARCHIVE_BYTES:
        raise _too_large(f"The folder is over {MOST_ARCHIVE_BYTES // MIB} MiB when compressed, which is the limit.")


def _too_large(message: str) -> Refused:
    return Refused(f"{message} {_SHRINK}", code="too_large", status=413)


def _members(packed: bytes) -> Iterator[tuple[str, bool, bytes]]:
    """Each file's path, whether it is executable, and its content, in order of path."""
    _check_archive_size(len(packed))
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            members = sorted((m for m in archive.infolist() if not m.filename.endswith("/")), key=lambda m: m.filename)
            sizes = {member.filename: member.file_size for member in members}
            check_size(sizes)
            if len(sizes) < len(members):
                raise _unsafe("holds one path twice")
            for member in members:
                _check_member(member, sizes)
                with archive.open(member) as file:  # reads no more than the stated size, whatever the data inflates to
                    content = file.read(member.file_size + 1)
                yield member.filename, bool(member.external_attr >> 16 & stat.S_IXUSR), content
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise _unsafe(f"is not a readable zip file ({clip(str(error), 80)})") from None


def _check_member(member: zipfile.ZipInfo, names: Mapping[str, int]) -> None:
    name = member.filename
    _check_path(name)
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        raise _unsafe(f'holds "{clip(name, 80)}", which is a link or a device')
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _unsafe("is compressed with something other than deflate")
    if any(name[:at] in names for at, character in enumerate(name) if character == "/"):
        raise _unsafe(f'holds "{clip(name, 80)}" inside a file')


def _check_path(name: str) -> None:
    parts = name.split("/")
    plain = storable(name) and "\\" not in name and not {"", ".", ".."} & set(parts)
    if not plain or len(name.encode()) > _PATH_BYTES or any(len(part.encode()) > _NAME_BYTES for part in parts):
        raise Refused(
            f'The path "{clip(name, 80)}" cannot be deployed. A path stays inside the folder, has no backslash or '
            f"control character, and is at most {_PATH_BYTES} bytes. Rename the file, or list it in .gitignore.",
            code="unsafe_archive",
        )


def _unsafe(problem: str) -> Refused:
    return Refused(f"The archive {problem}. Build it with `papayya deploy`.", code="unsafe_archive")
