"""The detector's state as JSON text."""

from __future__ import annotations

import json
from typing import Any

VERSION = 2


def dumps(part: object) -> str:
    """Write a dataclass, leaving out fields with a leading underscore. `STORED_AS` gives a field another key."""
    return json.dumps(part, default=_fields, separators=(",", ":"), allow_nan=False, check_circular=False)


def versioned(part: object) -> str:
    return dumps([VERSION, part])


def loads(text: str) -> dict[str, Any]:
    version, saved = json.loads(text)
    if version > VERSION:
        raise RuntimeError(f"A newer Papayya wrote this baseline (format {version}). Upgrade this server.")
    return saved


def _fields(part: object) -> dict[str, Any]:
    keys = getattr(part, "STORED_AS", {})
    return {keys.get(name, name): value for name, value in vars(part).items() if name[0] != "_"}
