"""Tags on their way into a record. They are often made from data, so a bad one is reported and never stops an agent."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from enum import Enum
from typing import Any

from papayya.core.tags import REDACTED, read_tags
from papayya.sdk.notices import say_once
from papayya.sdk.recording.redaction import Hook, scrubbed


def added(tags: dict[str, str], given: Any, hook: Hook | None) -> dict[str, str]:
    """`tags` with those that are `given`, as the hook lets them be recorded. An empty value removes a tag."""
    new, problems = read_tags({k: _plain(v) for k, v in given.items()} if isinstance(given, Mapping) else given)
    if hook and new:
        shown = read_tags(scrubbed(new, hook))[0]
        new = {name: shown.get(name, REDACTED) for name in new}
    kept = {name: value for name, value in tags.items() if not (isinstance(given, Mapping) and name in given)}
    tags, excess = read_tags(kept | new)
    if problems or excess:
        say_once(f"A tag was not recorded. {(problems or excess)[0]}")
    return tags


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else str(value) if isinstance(value, uuid.UUID) else value
