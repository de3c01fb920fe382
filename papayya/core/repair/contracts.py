"""What an integration declares of its payloads, beside their shape."""

from __future__ import annotations

import copy
import re
from dataclasses import dataclass, field
from typing import Any

from papayya.core.errors import Refused
from papayya.core.jsontext import view
from papayya.core.repair import schemas
from papayya.core.repair.addresses import NOTHING, Path, find, get, parse, scope, spell, wildcards
from papayya.core.repair.payload_shapes import FORMATS, is_data_key, tag_of, type_of
from papayya.core.repair.schemas import Schema
from papayya.core.repair.vocabulary import JSON_TYPES
from papayya.core.text import identifier

MOST_RULES = 200
TESTS = tuple(dict.fromkeys(("present", "absent", *JSON_TYPES, "integer", *FORMATS)))
_TYPE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.:-]{0,63}")


@dataclass(frozen=True)
class Contract:
    status_range: list[int] | None = None
    require_acceptance: bool = True  # a repaired payload must fit the expected shape
    object_type: str | None = None
    object_type_path: str | None = None  # the one place whose value an observation may keep
    assertions: list[dict[str, str]] = field(default_factory=list)  # name, path, is
    optional: list[str] = field(default_factory=list)  # paths that the user's code does without
    data_keys: list[str] = field(default_factory=list)  # objects whose keys are data

    def check(self) -> None:
        if max(len(self.assertions), len(self.optional), len(self.data_keys)) > MOST_RULES:
            raise Refused(f"An integration has at most {MOST_RULES} assertions, optional paths and data keys each.")
        if self.status_range is not None and not 100 <= self.status_range[0] <= self.status_range[1] <= 599:
            raise Refused("status_range must be two statuses from 100 to 599, lowest first, such as [200, 299].")
        if self.object_type is not None and not is_type_name(self.object_type):
            raise Refused("object_type must be a short name, such as customer or checkout.session.")
        if self.object_type_path is not None and wildcards(parse(self.object_type_path)):
            raise Refused("object_type_path must name one field, so it cannot contain [] or *.")
        for rule in self.assertions:
            identifier(rule["name"], "An assertion's name")
            if rule["is"] not in TESTS:
                raise Refused(f'The "is" of an assertion is one of {", ".join(TESTS)}.')
        for path in (*(rule["path"] for rule in self.assertions), *self.optional, *self.data_keys):
            parse(path)

    @property
    def data_paths(self) -> set[Path]:
        return set(map(parse, self.data_keys))

    def applied_to(self, schema: Schema) -> Schema:
        schema = copy.deepcopy(schema)
        for path in sorted(self.data_paths, key=len):
            if "properties" in (holder := schemas.schema_at(schema, path) or {}):
                schemas.collapse(holder, list(holder["properties"]))
        for path in filter(None, map(parse, self.optional)):
            if "required" in (holder := schemas.schema_at(schema, path[:-1]) or {}):
                holder["required"] = [key for key in holder["required"] if key != path[-1]]
        return schema

    def object_type_of(self, payload: Any) -> str | None:
        value = view(get(payload, parse(self.object_type_path))) if self.object_type_path else None
        return value if is_type_name(value) else None

    def status_mismatches(self, status: int | None) -> list[str]:
        if status is None or self.status_range is None or self.status_range[0] <= status <= self.status_range[1]:
            return []
        return [f"status: expected {self.status_range[0]} to {self.status_range[1]}, observed {status}"]

    def type_mismatches(self, object_type: str | None, verb: str = "produced") -> list[str]:
        if self.object_type in (None, object_type):
            return []
        return [f"object type: expected {self.object_type}, {verb} {object_type or 'none'}"]

    def assertion_mismatches(self, payload: Any) -> list[str]:
        found = []
        for rule in self.assertions:
            path = parse(rule["path"])
            for element, held in find(payload, scope(path)):
                value = get(held, path[len(element) :])
                if not _holds(rule["is"], value):
                    at = schemas.place(element) + spell(path[len(element) :])[1:]
                    found.append(f"{at}: expected {rule['is']}, produced {schemas.named(value)} ({rule['name']})")
        return found


def read_assertion(text: str) -> dict[str, str]:
    if found := re.fullmatch(r"(?P<name>[^=]+)=(?P<path>.+):(?P<is>[\w-]+)", text):
        return found.groupdict()
    raise Refused("Write an assertion as NAME=PATH:TEST, such as 'has an email=$.email:email'.")


def read_range(text: str) -> list[int]:
    if found := re.fullmatch(r"(\d{3})(?:-(\d{3}))?", text.strip()):
        return [int(found[1]), int(found[2] or found[1])]
    raise Refused("Write the status as 200, or as 200-299.")


def is_type_name(value: Any) -> bool:
    return type(value) is str and _TYPE_NAME.fullmatch(value) is not None and not is_data_key(value)


def _holds(test: str, value: Any) -> bool:
    if test in ("present", "absent"):
        return value is NOTHING if test == "absent" else value is not NOTHING and value is not None
    if value is NOTHING:
        return False
    tag = tag_of(value)
    return test in (tag, type_of(tag)) if test in (*JSON_TYPES, "integer") else tag == f"string:{test}"
