"""A shape is a payload with every value replaced by the name of its type.

    {"id": "string:uuid", "lines": [{"amount": "integer"}], "by_user": {"*": ["boolean"]}}

A list holds the different shapes of its elements, one of them twice if many were alike. `*` holds those of the values
whose keys are data.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from papayya.core import paths
from papayya.core.errors import Refused
from papayya.core.jsontext import view
from papayya.core.repair.addresses import ANY, EACH, MOST_LEVELS, Path, spell

Shape = Any
MOST_VALUES = 10_000
_ALWAYS_KEPT = 8  # different elements; a later one is kept only if it shows something new
_TABLE_KEYS, _MOST_FIELDS = 100, 1_000

_FORMATS = {
    "integer": r"-?(?:0|[1-9]\d*)",
    "decimal": r"-?(?:0|[1-9]\d*)\.\d+",
    "boolean": r"true|false",
    "date": r"\d{4}-\d\d-\d\d",
    "date-time": r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)?",
    "uuid": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "email": r"[^\s@/]+@[^\s@/.]+\.[^\s@/]+",
    "uri": r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}://\S+",
}
FORMATS = tuple(_FORMATS)
_FORMAT = re.compile("|".join(f"({pattern})" for pattern in _FORMATS.values()), re.ASCII)
_TAGS = {type(None): "null", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_LEAVES = {"null", "boolean", "integer", "number", "string", *(f"string:{name}" for name in FORMATS)}
_RANDOM_ID = re.compile(r"(?:[A-Za-z]*\d+[A-Za-z]+){3}|^(?=.*\d.*\d)[A-Z0-9]{8,}$")


def tag_of(value: Any) -> str:
    """The value's type and, for text, its format."""
    if type(value) is not str:
        return _TAGS[type(value)]
    found = _FORMAT.fullmatch(value) if len(value) <= 4_096 else None
    return f"string:{FORMATS[found.lastindex - 1]}" if found and found.lastindex else "string"


def type_of(tag: str) -> str:
    """The JSON type of a tag."""
    return "number" if tag == "integer" else tag.partition(":")[0]


@lru_cache(maxsize=16_384)
def is_data_key(key: str) -> bool:
    return paths.is_data_key(key) or _RANDOM_ID.search(key) is not None


def shape_of(payload: Any, data_keys: Collection[Path] = ()) -> Shape:
    """`data_keys` names objects all of whose keys are data, whatever they look like."""
    return _bounded(_reduce(payload, (), data_keys, _from_payload))


def checked(shape: Any, data_keys: Collection[Path] = ()) -> Shape:
    """A shape that someone else made, with its keys collapsed by our rules. One that holds a value is refused."""
    return _bounded(_reduce(shape, (), data_keys, _from_shape))


def _from_payload(value: Any, at: Path) -> Any:
    value = view(value)
    if type(value) is dict:
        return list(value.items()), dict
    return (value, list) if type(value) is list else (tag_of(value), str)


def _from_shape(shape: Any, at: Path) -> Any:
    if type(shape) is dict and type(shape.get("*", [])) is list:
        return [*((k, v) for k, v in shape.items() if k != "*"), *(("*", v) for v in shape.get("*", []))], dict
    if type(shape) is list or (type(shape) is str and shape in _LEAVES):
        return shape, type(shape)
    raise Refused(
        f"The shape holds something other than the name of a type at {spell(at)}. "
        "Send shapes, never payloads: `papayya repair observe` makes them.",
        code="not_a_shape",
    )


def _reduce(value: Any, at: Path, data_keys: Collection[Path], read: Callable[[Any, Path], Any]) -> Shape:
    if len(at) > MOST_LEVELS:
        raise Refused(f"The payload is nested over {MOST_LEVELS} levels deep. Observe a part of it.", code="too_deep")
    parts, kind = read(value, at)
    if kind is str:
        return parts
    if kind is list:
        return _different([_reduce(part, (*at, EACH), data_keys, read) for part in parts])
    table = at in data_keys or _is_table(parts)
    fields, others = {}, []
    for key, part in parts:
        if table or is_data_key(key):
            others.append(_reduce(part, (*at, ANY), data_keys, read))
        else:
            fields[key] = _reduce(part, (*at, key), data_keys, read)
    return dict(sorted(fields.items())) | ({"*": _different(others)} if others else {})


def _is_table(parts: list[tuple[str, Any]]) -> bool:
    """Very many keys, or many that all hold the same kind of thing."""
    if len(parts) <= _TABLE_KEYS:
        return False
    kinds = {type_of(part) if type(part) is str and part in _LEAVES else type_of(tag_of(part)) for _, part in parts}
    return len(parts) > _MOST_FIELDS or len(kinds - {"null"}) <= 1


def _different(shapes: list[Shape]) -> list[Shape]:
    if len(shapes) < 2:
        return shapes
    different = list({json.dumps(shape): shape for shape in shapes}.values())
    if len(different) <= _ALWAYS_KEPT:
        return different * 2 if len(different) == 1 else different
    kept: list[Shape] = []
    ever: set[tuple[Path, str]] = set()
    always: set[Path] = set()
    for shape in different:
        traits = set(_traits(shape, ()))
        places = {path for path, _ in traits}
        if len(kept) < _ALWAYS_KEPT or not traits <= ever or not always <= places:
            always = always & places if kept else places
            ever |= traits
            kept.append(shape)
    return kept


def _traits(shape: Shape, at: Path) -> Iterator[tuple[Path, str]]:
    yield at, shape if type(shape) is str else tag_of(shape)
    if type(shape) is dict:
        for key, inner in shape.items():
            yield from _traits(inner, (*at, key))
    elif type(shape) is list:
        for inner in shape:
            yield from _traits(inner, (*at, EACH))


def _bounded(shape: Shape) -> Shape:
    size, waiting = 0, [shape]
    while waiting:
        size += 1
        if type(inner := waiting.pop()) is not str:
            waiting.extend(inner.values() if type(inner) is dict else inner)
    if size > MOST_VALUES:
        raise Refused(
            f"The payload's shape has {size:,} parts, and the limit is {MOST_VALUES:,}. "
            "Declare the objects whose keys are data, with `papayya repair declare --data-keys PATH`.",
            code="too_large",
        )
    return shape
