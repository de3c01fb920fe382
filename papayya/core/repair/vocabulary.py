"""The operations that a repair is made of. They are data, and anything that is not listed here is unsafe."""

from __future__ import annotations

import json
from typing import Any

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair.addresses import ANY, EACH, Path, parse, wildcards, within
from papayya.core.text import clip, suggestion

VOCABULARY = 1
MOST_OPERATIONS = 1_000
MOST_PAIRS = 50
MOST_BYTES = 256 * 1024
CASTS = ("string", "number", "integer", "boolean")
JSON_TYPES = ("null", "boolean", "number", "string", "array", "object")

Operation = dict[str, Any]
_FIELDS = {  # required, optional
    "move": (("from", "to"), ("replace",)),
    "rename": (("from", "to"), ("replace",)),
    "copy": (("from", "to"), ("replace",)),
    "cast": (("path", "to"), ()),
    "wrap": (("path",), ("key",)),
    "unwrap": (("path",), ("key",)),
    "default": (("path", "value"), ()),
    "map": (("path", "values"), ()),
    "drop": (("path",), ()),
}
_ADAPTER_KEYS = ("papayya_adapter_version", "integration", "version", "proposal", "dataset")


def operations_of(candidate: Any) -> list[Operation]:
    """The operations of a list, of `{"vocabulary", "operations"}` or of an adapter file. Refuses what is unsafe."""
    if type(candidate) is dict:
        if extra := [key for key in candidate if key not in ("vocabulary", "operations", *_ADAPTER_KEYS)]:
            raise _unsafe(f'"{clip(extra[0], 40)}" is no part of a repair, which is a list of "operations".')
        if not jsontext.same(candidate.get("vocabulary", VOCABULARY), VOCABULARY):
            raise _unsafe(f"This version of Papayya knows vocabulary {VOCABULARY} only.")
        candidate = candidate.get("operations")
    if type(candidate) is not list:
        raise _unsafe('A repair is a list of "operations".')
    if len(candidate) > MOST_OPERATIONS:
        raise _unsafe(f"A repair has at most {MOST_OPERATIONS:,} operations.")
    for number, operation in enumerate(candidate, 1):
        try:
            _check(operation)
        except Refused as error:
            raise _unsafe(f"Operation {number}: {error.message}") from None
    return candidate


def version_of(operations: list[Operation]) -> str:
    return jsontext.digest([VOCABULARY, operations])[:16]


def pairs_of(values: Any) -> list[list[Any]]:
    """A table of values, written as `{"old": "new"}` or as `[[old, new], …]`."""
    pairs = [list(pair) for pair in values.items()] if type(values) is dict else values
    if not (
        type(pairs) is list
        and 0 < len(pairs) <= MOST_PAIRS
        and all(type(pair) is list and len(pair) == 2 and not {list, dict} & set(map(type, pair)) for pair in pairs)
        and len({json.dumps(old) for old, _ in pairs}) == len(pairs)
    ):
        raise Refused(f'"values" must be 1 to {MOST_PAIRS} pairs of plain values, such as [["A", "active"]].')
    return pairs


def compiled(operations: list[Operation]) -> str:
    """The JSON that the runtime reads: paths are lists, in which true is every element and null every value."""

    def steps(text: str) -> list[Any]:
        return [True if step is EACH else None if step is ANY else step for step in parse(text)]

    return jsontext.dumps(
        [
            operation
            | {key: steps(operation[key]) for key in _path_keys(operation)}
            | ({"values": pairs_of(operation["values"])} if "values" in operation else {})
            for operation in operations
        ]
    )


def sentence(operation: Operation) -> str:
    name = operation["op"]
    if "from" in operation:
        over = f", in place of {' or '.join(operation['replace'])}" if operation.get("replace") else ""
        return f"{name} {operation['from']} to {operation['to']}{over}"
    subject = f"{name} {operation['path']}"
    if name == "map":
        return f"{subject}: " + ", ".join(" to ".join(map(json.dumps, p)) for p in pairs_of(operation["values"]))
    if name in ("wrap", "unwrap"):
        holder = json.dumps(operation["key"]) if "key" in operation else "a list"
        return f"{subject} {'in' if name == 'wrap' else 'from'} {holder}"
    if name == "default":
        return f"{subject} to {json.dumps(operation['value'])}"
    return f"{subject} to {operation['to']}" if name == "cast" else subject


def _path_keys(operation: Operation) -> tuple[str, ...]:
    return ("from", "to") if "from" in operation else ("path",)


def _check(operation: Any) -> None:
    name = operation.get("op") if type(operation) is dict else None
    if type(name) is not str:
        raise Refused('It must be an object with an "op".')
    if name not in _FIELDS:
        hint = suggestion(name[:40], _FIELDS) or f" Use {', '.join(_FIELDS)}."
        raise Refused(f'"{clip(name, 40)}" is not in the vocabulary.{hint}')
    required, optional = _FIELDS[name]
    if not set(required) <= operation.keys() <= {"op", *required, *optional}:
        may = f', may take "{optional[0]}",' if optional else ""
        raise Refused(f"{name} takes {' and '.join(map(json.dumps, required))}{may} and nothing else.")
    *_, target = paths = [parse(operation[key]) for key in _path_keys(operation)]
    if "from" in operation:
        _check_transfer(operation, paths[0], target)
    elif name in ("default", "drop"):
        _check_field(target, name)
    elif name == "cast" and operation["to"] not in CASTS:
        raise Refused(f"cast goes to one of {', '.join(CASTS)}.")
    elif name == "map":
        pairs_of(operation["values"])
    if type(operation.get("key", "")) is not str:
        raise Refused('"key" must be text.')


def _check_transfer(operation: Operation, source: Path, target: Path) -> None:
    replace = operation.get("replace", [])
    if type(replace) is not list or not all(name in JSON_TYPES for name in replace):
        raise Refused(f'"replace" is a list of types: {", ".join(JSON_TYPES)}.')
    if within(target, source):
        raise Refused("A value cannot go inside itself. Use wrap.")
    ours, theirs = wildcards(source), wildcards(target)
    if ours != (theirs[: len(ours)] if operation["op"] == "copy" else theirs):
        raise Refused('Each [] or * in "from" needs its match in "to". Write [0] for the first element.')
    if operation["op"] != "copy":
        _check_field(source, operation["op"])


def _check_field(path: Path, name: str) -> None:
    if not path or not isinstance(path[-1], str):
        raise Refused(f"{name} needs a path that ends in the name of a field.")


def _unsafe(message: str) -> Refused:
    return Refused(message, code="unsafe_repair")
