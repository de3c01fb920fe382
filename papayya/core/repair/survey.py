"""What a set of payloads holds at each path, and what it has lost."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from papayya.core.repair import schemas
from papayya.core.repair.addresses import ANY, EACH, NOTHING, Path
from papayya.core.repair.payload_shapes import is_data_key, tag_of, type_of
from papayya.core.repair.schemas import Schema


@dataclass
class Seen:
    tags: set[str] = field(default_factory=set)
    payloads: set[int] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)  # of an object
    many: bool = False  # a list with more than one element


@dataclass
class Loss:
    """An expected path that is absent, or that holds one wrong type."""

    path: Path
    schema: Schema
    tags: set[str] = field(default_factory=set)  # what it holds instead; empty when it is absent
    payloads: set[int] = field(default_factory=set)
    optional: bool = False


class Survey:
    def __init__(self, payloads: list[Any], expected: Schema) -> None:
        self.expected = expected
        self.seen: dict[Path, Seen] = defaultdict(Seen)
        self.surplus: set[Path] = set()  # fields that the expected shape forbids
        losses: dict[tuple[Path, str], Loss] = {}
        for number, payload in enumerate(payloads):
            self._walk(payload, (), number)
            for fault in schemas.faults(payload, expected, optional=True):
                path, tag = fault.pattern, "" if fault.found is NOTHING else tag_of(fault.found)
                if fault.schema is None:
                    self.surplus.add(path)
                    continue
                loss = losses.setdefault((path, type_of(tag)), Loss(path, fault.schema))
                loss.payloads.add(number)
                loss.tags.update([tag] if tag else [])
        self.seen = dict(self.seen)
        self.new = {path for path in self.seen if schemas.schema_at(expected, path) is None}
        for loss in losses.values():
            loss.optional = not loss.tags and self.is_optional(loss.path, loss.schema)
        self.losses = list(losses.values())

    def is_optional(self, path: Path, schema: Schema) -> bool:
        holder = schemas.schema_at(self.expected, path[:-1]) or {}
        return schemas.only_null(schema) or path[-1] not in holder.get("required", ())

    def _walk(self, value: Any, path: Path, number: int) -> None:
        seen = self.seen[path]
        seen.tags.add(tag_of(value))
        seen.payloads.add(number)
        if type(value) is list:
            seen.many |= len(value) > 1
            for element in value:
                self._walk(element, (*path, EACH), number)
        elif type(value) is dict:
            seen.keys.update(value)
            for key, held in value.items():
                self._walk(held, (*path, ANY if is_data_key(key) else key), number)
