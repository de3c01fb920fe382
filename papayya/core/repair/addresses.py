"""Paths into a payload: `$.customer.name`, `$.lines[].amount`, `$.items[0].id`, `$.users.*.plan`."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from papayya.core.errors import Refused
from papayya.core.text import clip, storable

MOST_LEVELS = 40


class Wild(enum.Enum):
    EACH = "[]"  # every element of a list
    ANY = ".*"  # every value of an object


EACH, ANY = Wild.EACH, Wild.ANY
Path = tuple[str | int | Wild, ...]
NOTHING: Any = object()  # what a path holds when it does not exist

_STEP = re.compile(r"\[(\*?|\d{1,6})\]|\.((?:\\.|[^.\[\]\\])+)")
_SPECIAL = re.compile(r"[.\[\]*\\]")


def parse(text: object) -> Path:
    """The leading `$.` may be left out. A backslash escapes `.`, `[`, `]`, `*` and itself."""
    if not isinstance(text, str) or not 0 < len(text) <= 1_000 or not storable(text):
        raise _bad(text)
    return _parse(text)


@lru_cache(maxsize=4096)
def _parse(text: str) -> Path:
    rest = text[1:] if text == "$" or text.startswith(("$.", "$[")) else text if text[0] == "[" else "." + text
    steps: list[str | int | Wild] = []
    position = 0
    while position < len(rest):
        if not (found := _STEP.match(rest, position)) or len(steps) == MOST_LEVELS:
            raise _bad(text)
        index, key = found.groups()
        if key is None:
            steps.append(int(index) if index.isdigit() else EACH)
        else:
            steps.append(ANY if key == "*" else re.sub(r"\\(.)", r"\1", key))
        position = found.end()
    return tuple(steps)


def spell(path: Path) -> str:
    return "$" + "".join(map(_spell, path))


def _spell(step: str | int | Wild) -> str:
    if isinstance(step, Wild):
        return step.value
    return f"[{step}]" if isinstance(step, int) else "." + _SPECIAL.sub(r"\\\g<0>", step)


def wildcards(path: Path) -> list[Wild]:
    return [step for step in path if isinstance(step, Wild)]


def scope(path: Path) -> Path:
    """The path up to its last wildcard: the element that it speaks of."""
    return path[: max((n + 1 for n, step in enumerate(path) if isinstance(step, Wild)), default=0)]


def within(path: Path, outer: Path) -> bool:
    return path[: len(outer)] == outer


def find(value: Any, path: Path, at: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each place that `path` names in `value`, without wildcards, and what it holds."""
    if not path:
        yield at, value
        return
    step = path[0]
    keys: Any
    if type(value) is dict:
        keys = list(value) if step is ANY else [step] if step in value else []
    elif type(value) is list:
        keys = range(len(value)) if step is EACH else [step] if isinstance(step, int) and step < len(value) else []
    else:
        return
    for key in keys:
        yield from find(value[key], path[1:], (*at, key))


def get(value: Any, path: Path) -> Any:
    return next((held for _, held in find(value, path)), NOTHING)


def put(root: Any, path: Path, value: Any) -> Any:
    """Set a place, adding the objects that lead to it, and return the root. Nothing else makes way for it."""
    if not path:
        return value
    step = path[0]
    if type(root) is dict and isinstance(step, str):
        root[step] = put(root.get(step, {}), path[1:], value)
    elif type(root) is list and isinstance(step, int) and step < len(root):
        root[step] = put(root[step], path[1:], value)
    return root


def _bad(text: object) -> Refused:
    return Refused(
        f'"{clip(str(text), 80)}" is not a path. Write it like $.customer.name, $.lines[].amount or $.items[0].id, '
        f"at most {MOST_LEVELS} levels deep.",
        code="bad_path",
    )
