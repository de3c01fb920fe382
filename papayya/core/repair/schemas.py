"""The expected shape, as a small part of JSON Schema.

Its keywords are `type` (always a list), `format`, `properties`, `required`, `additionalProperties`, `items` and
`default`. A schema with no `type` allows anything, and so does one that has only ever seen null.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from papayya.core.repair.addresses import ANY, EACH, NOTHING, Path, spell
from papayya.core.repair.payload_shapes import Shape, is_data_key, tag_of, type_of

Schema = dict[str, Any]
# Free text looks like a number or an address now and then, so only these formats are held against a payload.
ENFORCED_FORMATS = ("date", "date-time", "uuid")
_PLAIN_TEXT = {"type": ["string"]}


class Fault(NamedTuple):
    at: Path  # without wildcards
    schema: Schema | None  # None where nothing is allowed
    found: Any

    @property
    def pattern(self) -> Path:
        return tuple(EACH if isinstance(s, int) else ANY if is_data_key(str(s)) else s for s in self.at)

    def sentence(self, verb: str = "produced") -> str:
        return f"{place(self.at)}: expected {wanted(self.schema)}, {verb} {named(self.found)}"


def schema_of(shape: Shape) -> Schema:
    if type(shape) is str:
        format = shape.partition(":")[2]
        return {"type": [type_of(shape)]} | ({"format": format} if format else {})
    if type(shape) is list:
        return {"type": ["array"]} | ({"items": reduce(merge, map(schema_of, shape))} if shape else {})
    fields = {key: schema_of(inner) for key, inner in shape.items() if key != "*"}
    others = {"additionalProperties": reduce(merge, map(schema_of, shape["*"]))} if "*" in shape else {}
    return {"type": ["object"], "properties": fields, "required": sorted(fields)} | others


def merge(one: Schema, other: Schema) -> Schema:
    """The narrowest schema that allows what either does."""
    if one == other:
        return one
    if "type" not in one or "type" not in other:
        return {}
    merged = one | other | {"type": sorted({*one["type"], *other["type"]})}
    both = set(one["type"]) & set(other["type"])
    if "string" in both and one.get("format") != other.get("format"):
        del merged["format"]
    for key in ("items", "additionalProperties"):
        if schemas := [side[key] for side in (one, other) if isinstance(side.get(key), dict)]:
            merged[key] = reduce(merge, schemas)
    if "object" in both:
        ours, theirs = one["properties"], other["properties"]
        shared = {key: merge(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()}
        merged["properties"] = dict(sorted((ours | theirs | shared).items()))
        merged["required"] = sorted(set(one["required"]) & set(other["required"]))
        if is_closed(merged) and not (is_closed(one) and is_closed(other)):
            del merged["additionalProperties"]
    return merged


def collapse(schema: Schema, keys: list[str]) -> None:
    """Treat these properties as values under keys that are data, which is how shapes show them."""
    schemas = [schema["properties"].pop(key) for key in keys]
    if schemas:
        others = schema.get("additionalProperties")
        schema["additionalProperties"] = reduce(merge, [*schemas, others] if isinstance(others, dict) else schemas)
        schema["required"] = [key for key in schema["required"] if key not in keys]


def only_null(schema: Schema) -> bool:
    return schema.get("type") == ["null"]


def is_closed(schema: Schema) -> bool:
    return schema.get("additionalProperties") is False


def inside(schema: Schema, step: Any) -> Schema | None:
    """The schema of a field or an element, or None where the expected shape does not speak of it."""
    if step is EACH or isinstance(step, int):
        return schema.get("items")
    fields = schema.get("properties", {})
    if step in fields:
        return fields[step]
    others = schema.get("additionalProperties")
    return others if isinstance(others, dict) and (step is ANY or not fields or is_data_key(step)) else None


def schema_at(schema: Schema, path: Path) -> Schema | None:
    found: Schema | None = schema
    for step in path:
        found = None if found is None else inside(found, step)
    return found


def outline(schema: Schema, at: Path = (), required: bool = True) -> Iterator[tuple[str, str, bool]]:
    """Each path, what it holds, and whether it must be there."""
    yield spell(at), "anything (only ever null)" if only_null(schema) else wanted(schema), required
    for key, inner in schema.get("properties", {}).items():
        yield from outline(inner, (*at, key), key in schema["required"] and not only_null(inner))
    for step, keyword in ((EACH, "items"), (ANY, "additionalProperties")):
        if isinstance(schema.get(keyword), dict):
            yield from outline(schema[keyword], (*at, step))


def allows(schema: Schema, tag: str) -> bool:
    types = schema.get("type")
    if types is None or types == ["null"]:
        return True
    if schema.get("format") in ENFORCED_FORMATS and type_of(tag) == "string":
        return tag == f"string:{schema['format']}"
    return tag in types or type_of(tag) in types


def faults(value: Any, schema: Schema, at: Path = (), *, optional: bool = False) -> Iterator[Fault]:
    """Where `value` departs from `schema`. With `optional`, also the fields that it lacks and may lack."""
    if not allows(schema, "string" if type(value) is str and "format" not in schema else tag_of(value)):
        yield Fault(at, schema, value)
    elif type(value) is list and "items" in schema:
        for index, element in enumerate(value):
            yield from faults(element, schema["items"], (*at, index), optional=optional)
    elif type(value) is dict:
        for key in schema.get("properties" if optional else "required", ()):
            if key not in value and (optional or not only_null(schema["properties"][key])):
                yield Fault((*at, key), schema["properties"][key], NOTHING)
        for key, held in value.items():
            if (inner := inside(schema, key)) is not None:
                if type(held) is not str or inner != _PLAIN_TEXT:  # most values are, and need no second look
                    yield from faults(held, inner, (*at, key), optional=optional)
            elif is_closed(schema):
                yield Fault((*at, key), None, held)


def place(at: Path) -> str:
    return spell(tuple(ANY if isinstance(step, str) and is_data_key(step) else step for step in at))


def wanted(schema: Schema | None) -> str:
    if schema is None:
        return "nothing"
    format = f" ({schema['format']})" if schema.get("format") in ENFORCED_FORMATS else ""
    types = sorted(schema.get("type", ["a value"]), key=lambda name: name == "null")
    return " or ".join(name + format if name == "string" else name for name in types)


def named(value: Any) -> str:
    return "nothing" if value is NOTHING else type_of(tag_of(value))
