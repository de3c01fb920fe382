"""A source says where one expected path gets its value. Expected results and the derived candidate both follow from
sources, by separate routes: the first here in Python, the second as operations that QuickJS runs."""

from __future__ import annotations

import copy
import json
from typing import Any, Required, TypedDict

from papayya.core import jsontext
from papayya.core.repair.addresses import NOTHING, Path, find, get, parse, put, scope
from papayya.core.repair.payload_shapes import tag_of
from papayya.core.repair.schemas import named
from papayya.core.repair.vocabulary import Operation

_READABLE = {
    "integer": ("string:integer",),
    "number": ("string:integer", "string:decimal"),
    "boolean": ("string:boolean",),
}


class Source(TypedDict, total=False):
    path: Required[str]
    why: Required[str]
    observed: str  # the path as it is in the payload
    now_at: str  # the same, once the sources before this one have been applied
    moved: bool  # it leaves its old place
    first_of_many: bool  # it is in the first element of a list that has others
    replace: list[str]  # the types of wrong value that it takes the place of
    cast: str
    values: list[list[Any]]
    wrap: str | None  # in an object under this key, or in a list
    default: Any
    drop: bool


def restore(payload: Any, source: Source) -> tuple[Any, bool]:
    """Change `payload` as `source` says. Returns its root, and whether anything changed."""
    target = parse(source["path"])
    changed = False
    for element, _ in list(find(payload, scope(target))):
        at = element + target[len(element) :]
        before = get(payload, at)
        if source.get("drop"):
            if before is not NOTHING:
                del get(payload, at[:-1])[at[-1]]
                changed = True
            continue
        value, origin = _fetched(payload, at, before, source)
        if value is not NOTHING and ((value := _converted(value, source)) is not before or origin):
            payload, changed = put(payload, at, copy.deepcopy(value)), True
        if origin and source.get("moved"):
            del get(payload, origin[:-1])[origin[-1]]
    return payload, changed


def _fetched(payload: Any, at: Path, before: Any, source: Source) -> tuple[Any, Path | None]:
    if "default" in source:
        return source["default"] if before is NOTHING and type(get(payload, at[:-1])) is dict else before, None
    origin = parse(source["now_at"])
    origin = at[: len(scope(origin))] + origin[len(scope(origin)) :]
    if origin == at or (before is not NOTHING and named(before) not in source.get("replace", ())):
        return before, None
    value = get(payload, origin)
    return (before, None) if value is NOTHING else (value, origin)


def _converted(value: Any, source: Source) -> Any:
    if "values" in source:
        return next((new for old, new in source["values"] if jsontext.same(old, value)), value)
    if source.get("cast") == "string" and named(value) in ("number", "boolean"):
        value = json.dumps(value)
    elif tag_of(value) in _READABLE.get(source.get("cast", ""), ()):
        value = json.loads(value)
    if "wrap" not in source or value is None:
        return value
    if (key := source["wrap"]) is None:
        return value if type(value) is list else [value]
    return value if type(value) is dict and key in value else {key: value}


def operations_for(source: Source) -> list[Operation]:
    path = source["path"]
    if source.get("drop"):
        return [{"op": "drop", "path": path}]
    if "default" in source:
        return [{"op": "default", "path": path, "value": source["default"]}]
    operations: list[Operation] = []
    origin, target = parse(source["now_at"]), parse(path)
    if origin != target and origin[:-1] == target and isinstance(origin[-1], str):
        operations.append({"op": "unwrap", "path": path, "key": origin[-1]})
    elif origin != target and origin[:-1] == target and not source.get("first_of_many"):
        operations.append({"op": "unwrap", "path": path})
    elif origin != target:
        transfer: Operation = {"op": "move" if source.get("moved") else "copy", "from": source["now_at"], "to": path}
        operations.append(transfer | ({"replace": source["replace"]} if source.get("replace") else {}))
    if "values" in source:
        operations.append({"op": "map", "path": path, "values": source["values"]})
    if "cast" in source:
        operations.append({"op": "cast", "path": path, "to": source["cast"]})
    if "wrap" in source:
        operations.append({"op": "wrap", "path": path} | ({"key": source["wrap"]} if source["wrap"] else {}))
    return operations


def derive(sources: list[Source], current: list[Operation]) -> list[Operation]:
    """The candidate. It keeps the current adapter's operations, since the payloads that those repair may still come."""
    operations = [operation for source in sources for operation in operations_for(source)] + current
    return list({jsontext.digest(operation): operation for operation in operations}.values())
