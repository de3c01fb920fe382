"""Facts: the little that is kept of a step's output for selecting, so that selecting never opens a payload."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.jsontext import view

_FENCE = re.compile(r"\A```(?:json)?|```\Z")
_THINKING = re.compile(
    r"\s*<(think|thinking|thought|reasoning)>.*?(</\1>\s*|\Z)|\s*\[THINK\].*?(\[/THINK\]\s*|\Z)", re.DOTALL
)
_THINKING_ENDS = re.compile(r"(?m)^</think>$\s*")  # some chat templates put the opening tag in the prompt


@dataclass(slots=True)
class Facts:
    label: str
    outcome: str = "ok"
    reason: str = ""
    paths: dict[str, str] = field(default_factory=dict)  # path: one of `paths.STATES`
    partial: bool = False  # a path that `paths` lacks is unknown, not absent
    declared: tuple[str, ...] = ()  # the paths that the step's contract names
    size: int | None = None
    count: int | None = None
    stop_reason: str = ""
    error_type: str = ""
    error_category: str = ""
    echo: bool = False  # the output is that of the step before
    marks: tuple[str, ...] | None = None  # see `core.marks`; None where the answer could not be read for them


class ItemFacts(NamedTuple):
    steps: Sequence[Facts]
    cost: int | None = None  # picodollars
    duration_ms: float | None = None


def size_of(value: Any) -> int:
    """The characters of a value's text and numbers, without keys or punctuation."""
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        kind = type(value)
        if kind is str:
            size += len(value)
        elif kind is dict:
            waiting.extend([value["value"]] if jsontext.TAG in value and "value" in value else value.values())
        elif kind is list:
            waiting.extend(value)
        elif value is not None:
            size += len(str(value))
    return size


def elements_of(value: Any) -> list[Any] | None:
    """What an answer carries: a list's elements, or those of the lists directly in an object."""
    value = view(value)
    if type(value) is list:
        return value
    if type(value) is not dict or jsontext.is_flat(value):
        return None
    lists = [v for v in map(view, value.values()) if type(v) is list]
    return [element for v in lists for element in v] if lists else None


def without_thinking(text: str) -> str:
    """A reasoning model may put its thoughts before its answer, in the same text."""
    return text[found.end() :] if (found := _THINKING.match(text) or _THINKING_ENDS.search(text)) else text


def structure_of(text: str) -> Any:
    """The object or list that a model's text spells out, fenced or not; otherwise the text."""
    body = text.strip()
    if body.startswith("```"):
        body = _FENCE.sub("", body).strip()
    if not body.startswith(("{", "[")):
        return text
    try:
        return jsontext.loads_shallow(body)
    except Refused:
        return text
