"""Reading someone's JSON Schema as an expected shape. Keywords that constrain values say nothing of shapes."""

from __future__ import annotations

from functools import reduce
from typing import Any
from urllib.parse import unquote

from papayya.core.errors import Refused
from papayya.core.repair.addresses import MOST_LEVELS
from papayya.core.repair.payload_shapes import FORMATS, MOST_VALUES, is_data_key, tag_of, type_of
from papayya.core.repair.schemas import Schema, collapse, merge
from papayya.core.text import clip

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
_KINDS: dict[str, Any] = {"properties": dict, "required": list, "$ref": str, "enum": list} | dict.fromkeys(
    ("allOf", "anyOf", "oneOf"), list
)


def read_schema(document: Any) -> Schema:
    schema = _Reader(document).read(document, "#", ())
    if "type" not in schema:
        raise _bad("#", "has no `type` or `properties`, so it would allow anything. For a payload, use --healthy")
    return schema


class _Reader:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.parts = 0

    def read(self, node: Any, where: str, inside: tuple[int, ...]) -> Schema:
        self.parts += 1
        if self.parts > MOST_VALUES or len(inside) > 2 * MOST_LEVELS:
            raise _bad("#", f"is over {MOST_VALUES:,} parts, or too deep, with its references written out")
        if isinstance(node, bool) or id(node) in inside:  # a recursive part is left unchecked
            return {}
        if not isinstance(node, dict):
            raise _bad(where, "is not an object")
        for key, kind in _KINDS.items():
            if not isinstance(node.get(key, kind()), kind):
                raise _bad(where, f"has a malformed `{key}`")
        inside = (*inside, id(node))
        parts = [self.read(part, f"{where}/allOf", inside) for part in node.get("allOf", [])]
        if "$ref" in node:
            parts.append(self.read(self._follow(node["$ref"], where), node["$ref"], inside))
        for key in ("anyOf", "oneOf"):
            if node.get(key):
                parts.append(reduce(merge, (self.read(part, f"{where}/{key}", inside) for part in node[key])))
        schema = reduce(_both, parts, self._own(node, where, inside))
        if node.get("nullable") is True and "type" in schema:
            schema = schema | {"type": sorted({*schema["type"], "null"})}
        return schema

    def _own(self, node: dict[str, Any], where: str, inside: tuple[int, ...]) -> Schema:
        types = _types(node, where)
        schema: Schema = ({"type": types} if types else {}) | {k: node[k] for k in ("default",) if k in node}
        if "string" in types and node.get("format") in FORMATS:
            schema["format"] = node["format"]
        if "array" in types and isinstance(node.get("items"), dict):
            schema["items"] = self.read(node["items"], f"{where}/items", inside)
        if "object" in types:
            required = sorted({str(key) for key in node.get("required", [])})
            fields = node.get("properties", {})
            schema["required"] = required
            schema["properties"] = {
                key: self.read(fields.get(key, True), f"{where}/properties/{key}", inside)
                for key in sorted({*fields, *required})
            }
            others = node.get("additionalProperties")
            if isinstance(others, dict):
                schema["additionalProperties"] = self.read(others, f"{where}/additionalProperties", inside)
            elif others is False and "patternProperties" not in node:
                schema["additionalProperties"] = False
            collapse(schema, [key for key in schema["properties"] if is_data_key(key)])
        return schema

    def _follow(self, reference: str, where: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            raise _bad(where, "refers to another document. Bundle the schema into one file")
        node = self.document
        try:
            for key in unquote(reference).split("/")[1:]:
                node = node[int(key) if isinstance(node, list) else key.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise _bad(where, f"refers to {clip(reference, 80)}, which is not in it") from None
        return node


def _types(node: dict[str, Any], where: str) -> list[str]:
    if "type" in node:
        types = node["type"] if isinstance(node["type"], list) else [node["type"]]
        if not all(name in TYPES for name in types):
            raise _bad(where, f"has a `type` that is not one of {', '.join(TYPES)}")
        return sorted(set(types))
    if "enum" in node or "const" in node:
        return sorted({type_of(tag_of(value)) for value in node.get("enum", [node.get("const")])})
    return ["object"] if "properties" in node or "required" in node else ["array"] if "items" in node else []


def _both(one: Schema, other: Schema) -> Schema:
    both = other | one
    if "type" in one and "type" in other:
        both["type"] = [name for name in one["type"] if name in other["type"]] or one["type"]
    if "properties" in one and "properties" in other:
        ours, theirs = one["properties"], other["properties"]
        both["properties"] = {key: _both(ours.get(key, {}), theirs.get(key, {})) for key in sorted({*ours, *theirs})}
        both["required"] = sorted({*one["required"], *other["required"]})
    return both


def _bad(where: str, why: str) -> Refused:
    return Refused(f"The JSON Schema at {clip(where, 120)} {why}.", code="bad_schema")
