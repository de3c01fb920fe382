"""Tags: the user's own names and values on an item, such as the environment or the version of a prompt."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip, identifier

REDACTED = "[redacted]"  # stands for a value that the `redact=` hook hid whole


def read_tags(given: Any) -> tuple[dict[str, str], list[str]]:
    """The tags in `given` with their values as text, and why any other was left out. An empty value is no tag."""
    if given is None:
        return {}, []
    if not isinstance(given, Mapping):
        return {}, ['tags must be an object, such as {"env": "prod"}.']
    tags: dict[str, str] = {}
    problems: list[str] = []
    for name, value in given.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if len(tags) + len(problems) == limits.TAGS_PER_ITEM:
            problems.append(f"The item has {len(given):,} tags. Give it at most {limits.TAGS_PER_ITEM}.")
            break
        try:
            key = identifier(name, "A tag's name")
            tags[key] = _text(value, f'The tag "{clip(key, 40)}"')
        except Refused as refusal:
            problems.append(refusal.message)
    return tags, problems


def clean_tags(given: Any) -> dict[str, str]:
    """For where the sender can correct a tag, and nothing is lost by refusing it."""
    tags, problems = read_tags(given)
    if problems:
        raise Refused(problems[0], field="tags")
    return tags


def tags_of(record: Mapping[str, Any]) -> dict[str, str]:
    """The tags that an item can be selected by. A record may hold anything under `tags`, and keeps it as sent."""
    return {name: value for name, value in read_tags(record.get("tags"))[0].items() if value != REDACTED}


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str | int | float):
        raise Refused(f"{name} must be text, a number, true or false, not {type(value).__name__}.")
    return identifier(value if isinstance(value, str) else jsontext.dumps(value), name)
