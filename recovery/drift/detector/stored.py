"""The detector's memory as text."""

from __future__ import annotations

import json
from typing import Any

VERSION = 1


def dumps(part: object) -> str:
    """Of a dataclass, and those within it, every field whose name has no leading underscore."""
    return json.dumps(part, default=_fields, separators=(",", ":"), allow_nan=False, check_circular=False)


def versioned(part: object) -> str:
    return dumps([VERSION, part])


def loads(text: str) -> dict[str, Any]:
    version, saved = json.loads(text)
    if version != VERSION:
        raise RuntimeError(f"A newer Papayya wrote this baseline (format {version}). Upgrade this server.")
    return saved


def _fields(part: object) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name[0] != "_"}
