"""The hashes that the SDK and the auditor must agree on: canonical JSON, content ids, and the id of evidence."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any

_sorted = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def canonical(value: Any) -> bytes:
    """Half a surrogate pair, which UTF-8 cannot hold, is written as its JSON escape."""
    text = _sorted(value)
    if "-0.0" in text:
        text = _sorted(json.loads(text, parse_float=lambda digits: float(digits) + 0.0))
    return text.encode("utf-8", "backslashreplace")


def sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    return sha(canonical(value))


def content_id(prefix: str, value: Any) -> str:
    return f"{prefix}_v1_{digest(value)}"


def evidence_record(uri: str, sha256: str, span: list[int], chunk_id: str) -> dict[str, Any]:
    fields = {"uri": uri, "sha256": sha256, "span": span, "chunk_id": chunk_id}
    id = content_id("ev", fields)
    return {**fields, "id": id, "content_path": f"evidence/{id}.txt"}


def whole_evidence(uri: str, content: bytes) -> dict[str, Any]:
    """Evidence that an agent registers is a document of its own, so its span starts at 0."""
    sha256 = sha(content)
    return evidence_record(uri, sha256, [0, len(content)], sha256)


def evidence_entry(uri: str, content: bytes) -> dict[str, Any]:
    """Evidence as an item's record holds it."""
    entry = {"kind": "evidence", "id": whole_evidence(uri, content)["id"], "uri": uri}
    try:
        return entry | {"text": content.decode()}
    except UnicodeDecodeError:
        return entry | {"base64": base64.b64encode(content).decode()}


def content_of(entry: dict[str, Any]) -> bytes | None:
    """The bytes of an evidence entry, unless they were cut or redacted."""
    if "loss" in entry:
        return None
    return entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"])
