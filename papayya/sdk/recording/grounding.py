"""Evidence, claims and pins. Each is an entry under `grounding` on the step that made it, or else on the last step.

    {"kind": "evidence", "id", "uri", and "text", "base64" or "loss"}
    {"kind": "claim", "text", "supports": [{"evidence": id, "span": [start, end]}]}
    {"kind": "pin", "name", "path", "folder": bool, "files": {path within the folder, or the file's name: SHA-256}}

They live on steps so that a step which is answered from a record brings its evidence with it.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.sealing import content_of, evidence_entry
from papayya.core.text import identifier
from papayya.sdk.notices import say_once
from papayya.sdk.recording.calls import current
from papayya.sdk.recording.trace import Trace

Support = str | tuple[str, str | bytes] | tuple[str, int, int] | tuple[str, tuple[int, int]]

ITEM_BYTES = 8 * limits.MIB  # of all an item's entries, as JSON
PINNED_FILES = 1_000
PIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_EVIDENCE_ID = re.compile(r"ev_v1_[0-9a-f]{64}")


def declared_plan(options: dict[str, Any]) -> dict[str, Any]:
    """Take `steps` and `min_supports` out of an agent's options, as the record's `plan`."""
    plan: dict[str, Any] = {}
    if (steps := options.pop("steps", None)) is not None:
        labels = [identifier(label, "A name in steps") for label in ([steps] if isinstance(steps, str) else steps)]
        plan["steps"] = list(dict.fromkeys(labels))
    if (least := options.pop("min_supports", None)) is not None:
        if type(least) is not int or least < 1:
            raise Refused("min_supports must be a whole number, 1 or more.")
        plan["min_supports"] = least
    return plan


def evidence(trace: Trace, uri: str, content: str | bytes) -> str:
    if not isinstance(content, str | bytes):
        raise TypeError(f"The content of evidence is text or bytes, not {type(content).__name__}. Serialise it first.")
    entry = evidence_entry(str(uri), data := _bytes(content))
    trace.evidence[entry["id"]] = data
    if not _keep(trace, entry):
        _keep(trace, {key: entry[key] for key in ("kind", "id", "uri")} | {"loss": "cut"})
    return entry["id"]


def claim(trace: Trace, text: str, supports: Iterable[Support]) -> str:
    if not isinstance(text, str):
        raise TypeError(f"A claim is text, not {type(text).__name__}.")
    one = isinstance(supports, str) or _is_one_support(supports) or not isinstance(supports, Iterable)
    given: Any = () if supports is None else [supports] if one else supports
    resolved = [_resolve(trace, support) for support in given]
    distinct = {(id, start, end): fault for id, start, end, fault in resolved}
    cited = [{"evidence": id, "span": [start, end]} for id, start, end in distinct]
    _keep(trace, {"kind": "claim", "text": text, "supports": cited})
    too_few = "claim_unsupported" if len(distinct) < trace.plan.get("min_supports", 1) else ""
    if fault := next(filter(None, distinct.values()), too_few):
        _degrade(trace, fault)
    return text


def pin(trace: Trace, name: str, path: str | os.PathLike[str]) -> Path:
    if not isinstance(name, str) or not PIN_NAME.fullmatch(name):
        raise Refused(f'The pin name "{name}" must be up to 100 letters, digits, dots, dashes and underscores.')
    used = Path(trace.work.get("pins", {}).get(name, path))
    if trace.recording:
        try:
            entry = {"kind": "pin", "name": name, "path": os.fspath(path), "folder": used.is_dir()}
            _keep(trace, entry | {"files": _hashes(used)})
        except (OSError, ValueError) as error:
            say_once(f'"{name}" could not be pinned: {error}.')
            _degrade(trace, f"pin_unreadable:{name}")
    return used


def _bytes(content: str | bytes) -> bytes:
    return content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content


def _is_one_support(value: Any) -> bool:
    """`(id, 0, 9)` or `(id, "a quote")`, as opposed to a tuple of ids."""
    if type(value) is not tuple or len(value) < 2 or not isinstance(value[0], str):
        return False
    return not _EVIDENCE_ID.fullmatch(str(value[1][0] if isinstance(value[1], tuple | list) else value[1]))


def _resolve(trace: Trace, support: Any) -> tuple[str, int, int, str]:
    """Supports often come from a model, so a malformed one degrades the item and raises nothing."""
    id, *where = support if isinstance(support, tuple | list) and support else [support]
    if not isinstance(id, str) or not _EVIDENCE_ID.fullmatch(id):
        return "unknown", 0, 0, "claim_unknown_evidence"
    content = _content(trace, id)
    if len(where) == 1 and isinstance(where[0], str | bytes):
        start = (content or b"").find(quote := _bytes(where[0]))
        where = [start, start + len(quote)] if start >= 0 else [0, 0]
    elif len(where) == 1 and isinstance(where[0], tuple | list):
        where = list(where[0])
    elif not where:
        where = [0, len(content or b"")]
    whole = len(where) == 2 and all(hasattr(number, "__index__") and abs(number) < 2**53 for number in where)
    start, end = map(int, where) if whole else (0, 0)
    if content is None:
        return id, start, end, "claim_unknown_evidence"
    return id, start, end, "" if 0 <= start < end <= len(content) else "claim_bad_span"


def _content(trace: Trace, id: str) -> bytes | None:
    contents = trace.evidence
    if id not in contents:  # a step that was answered from a record did not run, so it registered nothing
        steps: list[Any] = list(trace.steps)
        for entry in (entry for step in steps if step.get("reused") for entry in step.get("grounding", ())):
            if entry["kind"] == "evidence" and entry["id"] not in contents and (data := content_of(entry)) is not None:
                contents[entry["id"]] = data
    return contents.get(id)


def _open_step(trace: Trace) -> Any:
    call = current.get()
    return call if call and call.trace is trace and not call.ended and hasattr(call, "label") else None


def _keep(trace: Trace, entry: dict[str, Any]) -> bool:
    if not trace.recording:
        return True
    if trace.closed:
        say_once(f"run.{entry['kind']}() was called after the agent had returned, so it was not recorded.")
        return True
    size = len(jsontext.dumps(entry))
    # Past the limit there is still room for the small entries that say what is missing.
    if trace.grounding_bytes + size > ITEM_BYTES + (0 if entry.keys() & {"text", "base64"} else limits.MIB):
        say_once(f"An item with over {ITEM_BYTES // limits.MIB} MiB of evidence and claims cannot be sealed.")
        trace.plan = trace.plan | {"grounding_loss": "cut"}
        return False
    trace.grounding_bytes += size
    step = _open_step(trace)
    (step.notes.setdefault("grounding", []) if step else trace.grounding).append(entry)
    return True


def _degrade(trace: Trace, reason: str) -> None:
    if step := _open_step(trace):
        step.mark(reason)
    elif (mark := {"name": "mark_degraded", "reason": reason}) not in trace.marks:
        trace.marks.append(mark)  # type: ignore[arg-type]


def _hashes(path: Path) -> dict[str, str]:
    if path.is_file():
        return {path.name: _hash(path)}
    found = {}
    for file in path.rglob("*") if path.is_dir() else ():
        if file.is_file():
            found[file.relative_to(path).as_posix()] = _hash(file)
        if len(found) > PINNED_FILES:
            raise ValueError(f"{path} holds over {PINNED_FILES:,} files")
    if not found:
        raise ValueError(f"{path} is neither a file nor a folder with files")
    return dict(sorted(found.items()))


def _hash(file: Path) -> str:
    seen = file.stat()
    return _hash_once(os.path.abspath(file), (seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns))


@functools.lru_cache(4 * PINNED_FILES)
def _hash_once(file: str, state: tuple[int, ...]) -> str:
    """Every item pins the same corpus; it is read again only when it changes."""
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
