"""Preserving a run: a read-only copy, named by its content, beside a record of how the run was made.

SHELF/<digest>/run/  SHELF/<digest>/preservation.json       a run that fails integrity goes under SHELF/quarantine/
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from papayya import __version__
from papayya.core.errors import Refused
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format.findings import Unreadable
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.reading import Json

RECORD, RECORD_VERSION = "preservation.json", 1
UNKNOWN = "unknown"
_HELD = {"package_version": "producer_version", "preset": "preset", "seed": "seed"}  # by their names in run_meta.json
FACTS = (*_HELD, "artifact_root", "fail_on_verify", "fail_on_diff")


def preserve(examined: Examined, shelf: Path, given: dict[str, Any]) -> Json:
    """`given` holds what the person said of each of FACTS, or None. The same content is kept once."""
    folder, quarantined = examined.folder, not examined.integrity.ok
    refuse_inside(folder.root, shelf)
    address = folder.digest()
    home = shelf / "quarantine" / address if quarantined else shelf / address
    record = {
        "version": RECORD_VERSION,
        "digest": address,
        "source": os.path.abspath(folder.name),
        "producer": examined.producer.name,
        **_facts(examined.run.meta or {}, given),
        "quarantined": quarantined,
        "integrity": examined.integrity.as_json(),
        "not_copied": folder.irregular,
        "preserved_by": f"papayya {__version__}",
    }
    if not home.exists():
        _copy(folder, home, address)
    elif digest_of_copy(home / "run", folder.irregular) != address:
        raise Refused(f"The copy in {home} has changed since it was preserved. Keep it, and preserve somewhere else.")
    return {"path": str(home / "run"), "record": str(_note(home, record)), **record}


def refuse_inside(root: Path, shelf: Path) -> None:
    if Path(os.path.realpath(shelf)).is_relative_to(os.path.realpath(root)):
        raise Refused(f"{shelf} is inside {root}, and an audit never writes into what it examines. Name another place.")


def digest_of_copy(path: Path, not_copied: dict[str, str]) -> str:
    copy = Folder(path)
    copy.irregular |= not_copied
    return copy.digest()


def unchanged_since_preserved(folder: Folder) -> bool | None:
    """None if it is not a preserved copy."""
    if folder.root.name != "run" or not (folder.root.parent / RECORD).is_file():
        return None
    try:
        record = json.loads((folder.root.parent / RECORD).read_bytes())
        return record["digest"] == digest_of_copy(folder.root, dict(record["not_copied"]))
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _facts(meta: Json, given: dict[str, Any]) -> Json:
    values, sources = {}, {}
    for name in FACTS:
        known = (("directory", meta.get(_HELD[name]) if name in _HELD else None), ("flag", given.get(name)))
        sources[name], values[name] = next((pair for pair in known if pair[1] is not None), (UNKNOWN, UNKNOWN))
    disputed = {name: value for name, value in given.items() if value is not None and value != values[name]}
    return {**values, "sources": sources, "contradicted_flags": disputed}


def _copy(folder: Folder, home: Path, address: str) -> None:
    home.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".preserving-", dir=home.parent))
    try:
        (draft / "run").mkdir()
        for path in folder.files:
            try:
                folder.copy(path, draft / "run" / path)
            except Unreadable as why:
                raise Refused(f"{path} {why}, so {folder.name} was not preserved. Put that right first.") from None
        if digest_of_copy(draft / "run", folder.irregular) != address:
            raise Refused(f"{folder.name} changed while it was copied. Stop what writes to it, and try again.")
        draft.chmod(0o755)
        draft.rename(home)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    for parent, _, names in os.walk(home / "run", topdown=False):
        for name in names:
            os.chmod(os.path.join(parent, name), 0o444)
        os.chmod(parent, 0o555)


def _note(home: Path, record: Json) -> Path:
    """A record is never changed: one that says something new is written beside it."""
    text = json.dumps(record, indent=2)
    for number in count(1):
        path = home / (RECORD if number == 1 else RECORD.replace(".", f"-{number}."))
        if not path.exists():
            stamp = {"preserved_at": datetime.now(UTC).isoformat(timespec="seconds")}
            path.write_text(json.dumps(record | stamp, indent=2) + "\n")
            path.chmod(0o444)
        if path.read_bytes().startswith(text.removesuffix("\n}").encode()):
            break
    return path
