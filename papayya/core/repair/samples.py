"""Synthetic payloads: the same for the same shape and variant, and with a different value at every path."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from papayya.core.repair.payload_shapes import Shape
from papayya.core.repair.schemas import Schema

_DAY_ONE = date(2001, 1, 1)
_VALUES: dict[str, Callable[[int], Any]] = {
    "null": lambda n: None,
    "integer": lambda n: n,
    "number": lambda n: n + 0.25,
    "string": lambda n: f"text-{n}",
    "string:integer": str,
    "string:decimal": lambda n: f"{n}.25",
    "string:date": lambda n: str(_DAY_ONE + timedelta(days=n % 2_000_000)),
    "string:date-time": lambda n: f"{_DAY_ONE + timedelta(days=n % 2_000_000)}T12:00:00Z",
    "string:uuid": lambda n: f"00000000-0000-4000-8000-{n:012}",
    "string:email": lambda n: f"user{n}@example.com",
    "string:uri": lambda n: f"https://example.com/{n}",
}
_FLAGS = ("boolean", "string:boolean")
HEALTHY_FORMS = ("every field", "no optional value", "no optional field", "null where allowed", "other types")


def sample(shape: Shape, variant: int = 0, first: int = 1_001) -> Any:
    """Booleans have too few values to differ in one payload, so each spells its own number across the variants."""
    numbers, flags = itertools.count(first + variant * 30_000), itertools.count(1)

    def make(shape: Shape) -> Any:
        if type(shape) is list:
            return [make(inner) for inner in shape]
        if type(shape) is dict:
            made = {key: make(inner) for key, inner in shape.items() if key != "*"}
            return made | {f"key-{n:05}": make(inner) for n, inner in enumerate(shape.get("*", []), 1)}
        if shape in _FLAGS:
            flag = bool(next(flags) >> variant & 1)
            return flag if shape == "boolean" else str(flag).lower()
        return _VALUES[shape](next(numbers))

    return make(shape)


def variants_needed(shape: Shape) -> int:
    """Enough that no two paths agree in all of them, and that no path keeps one value."""
    return max(2, (_flags(shape) + 1).bit_length())


def _flags(shape: Shape) -> int:
    if type(shape) is str:
        return shape in _FLAGS
    return sum(map(_flags, shape.values() if type(shape) is dict else shape))


def healthy_shape(schema: Schema, form: str = HEALTHY_FORMS[0], lists: int = 0) -> Shape:
    """A shape that `schema` allows, in one of HEALTHY_FORMS."""
    types = schema.get("type", ["string"])
    filled = [name for name in types if name != "null"]
    if not filled or (form == "null where allowed" and "null" in types):
        return "null"
    kind = filled[-1 if form == "other types" else 0]
    if kind == "array":
        length = 2 if form == "every field" and lists < 2 else 1
        return [healthy_shape(schema["items"], form, lists + 1)] * length if "items" in schema else []
    if kind != "object":
        return f"string:{schema['format']}" if kind == "string" and "format" in schema else kind
    shape = {
        key: healthy_shape(inner, form, lists)
        for key, inner in schema["properties"].items()
        if key in schema["required"]
        or not (form == "no optional field" or (form == "no optional value" and not inner.get("properties")))
    }
    others = schema.get("additionalProperties")
    return shape | ({"*": [healthy_shape(others, form, lists)]} if isinstance(others, dict) else {})
