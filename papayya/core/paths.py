"""The paths of a JSON value, such as `summary` or `lines[].amount`, and whether each holds anything."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from papayya.core import limits
from papayya.core.jsontext import is_flat, view
from papayya.core.text import storable

FILLED, BLANK, ABSENT = STATES = ("filled", "blank", "absent")
ANY_KEY = "*"
MOST_PATHS = 500
_MOST_KEYS = 100  # an object with more is a lookup table, not a structure
_MOST_LEVELS = 8

_DATA_KEY = re.compile(
    r"""^[\d\W_]*$          # a number, a date, or no letter at all
      | \S@\S+\.\w | ://    # an email address or a URL
      | \d{5} | [-_ :/]\d{3}
      | ^[0-9a-fA-F-]{16,}$ # a UUID or a digest
      | ^[a-z]{2,8}_(?=[a-zA-Z]*\d)(?=[a-z\d]*[A-Z])[a-zA-Z\d]{10,}$   # a prefixed random id
    """,
    re.VERBOSE,
)
_SPECIAL = re.compile(r"[.\[\]*\\]")
_SEGMENT = re.compile(r"\[\]|(?:\\.|[^.\[\\]|\[(?!\]))+")


def is_data_key(key: str) -> bool:
    """Whether a key is somebody's data, such as an id or an address, rather than the name of a field."""
    return len(key) > 64 or not storable(key) or _DATA_KEY.search(key) is not None


def is_blank(value: Any) -> bool:
    """Null, white space, or an empty list or object. `0` and `false` are values."""
    value = view(value)
    kind = type(value)
    return value is None or (kind is str and not value.strip()) or ((kind is list or kind is dict) and not value)


def paths_of(value: Any) -> tuple[dict[str, str], bool]:
    """Each path's state, and whether the listing is partial, so that a path which it lacks may exist all the same.

    Where a path occurs many times, its state is the worst of them: one line with no amount makes `lines[].amount`
    absent.
    """
    found: dict[str, str] = {}
    partial, value = False, view(value)
    if type(value) is dict and len(value) <= _MOST_KEYS and is_flat(value):
        for key, child in value.items():
            path = ANY_KEY if len(key) > 64 else segment(key)
            if child is None or (type(child) is str and not child.strip()):
                found[path] = BLANK
            elif path not in found:
                found[path] = FILLED
        return found, partial
    level = [("", [value])]
    for _ in range(_MOST_LEVELS):
        deeper: list[tuple[str, list[Any]]] = []
        for prefix, values in level:
            if elements := [view(element) for v in values if type(v) is list for element in v]:
                deeper.append((prefix + "[]", elements))
            by_key, crowded = _by_key(values)
            partial |= crowded
            for key, children in by_key.items():
                path = f"{prefix}.{key}" if prefix else key
                if len(found) >= MOST_PATHS or len(path) > limits.NAME_CHARS:
                    partial = True
                    continue
                everywhere = key == ANY_KEY or len(children) == len(values)
                found[path] = ABSENT if not everywhere else BLANK if any(map(is_blank, children)) else FILLED
                deeper.append((path, children))
        level = [(path, values) for path, values in deeper if any(type(v) in (dict, list) for v in values)]
        if not level:
            return found, partial
    return found, True


def state_at(value: Any, path: str) -> str:
    """The state of one path, with no limit on keys or depth. A key that is spelt like the whole path wins."""
    value = view(value)
    if type(value) is dict and path in value:
        return BLANK if is_blank(value[path]) else FILLED
    values = [value]
    for part in parts_of(path):
        if part == "[]":
            values = [view(element) for v in values if type(v) is list for element in v]
        elif part == ANY_KEY:
            values = [view(child) for v in values if type(v) is dict for child in v.values()]
        else:
            key = re.sub(r"\\(.)", r"\1", part)
            if not all(type(v) is dict and key in v for v in values):
                return ABSENT
            values = [view(v[key]) for v in values]
    return ABSENT if not values else BLANK if any(map(is_blank, values)) else FILLED


def parts_of(path: str) -> list[str]:
    """Its keys, as they are written in it, and each `[]`."""
    return _SEGMENT.findall(path)


def _by_key(values: list[Any]) -> tuple[dict[str, list[Any]], bool]:
    by_key: dict[str, list[Any]] = {}
    crowded = False
    for value in values:
        if type(value) is dict:
            table = len(value) > _MOST_KEYS
            crowded |= table
            for key, child in value.items():
                by_key.setdefault(ANY_KEY if table or len(key) > 64 else segment(key), []).append(view(child))
    return by_key, crowded


@lru_cache(maxsize=4096)
def segment(key: str) -> str:
    """A key as it is written in a path."""
    return ANY_KEY if is_data_key(key) else _SPECIAL.sub(r"\\\g<0>", key)
