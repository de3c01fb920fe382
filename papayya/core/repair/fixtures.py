"""The content of a dataset: a fixture for each observation, and healthy controls. No candidate has a part in it."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any, NamedTuple

from papayya.core.repair import schemas
from papayya.core.repair.addresses import find, parse, put
from papayya.core.repair.choices import Choices
from papayya.core.repair.contracts import Contract
from papayya.core.repair.payload_shapes import Shape, checked
from papayya.core.repair.samples import HEALTHY_FORMS, healthy_shape, sample, variants_needed
from papayya.core.repair.schemas import Schema
from papayya.core.repair.sources import Source, restore
from papayya.core.repair.tracing import Unresolved, trace

DATASET_VERSION = 2  # 1 had no `doubts`
_FILLER = 15_001  # where the values start that stand in for a null, clear of a payload's own


class Evidence(NamedTuple):
    observation: str
    shape: str  # as JSON
    status_code: int | None = None
    accepted: bool | None = None
    object_type: str | None = None


def build(evidence: list[Evidence], expected: Schema, contract: Contract, choices: Choices) -> dict[str, Any]:
    """Observations with one shape share a case. The first fixture that needs a set of sources also gets variants of
    its case, with other values, so that no constant and no swap of two booleans can pass."""
    shapes = {text: checked(json.loads(text), contract.data_paths) for text in {e.shape: None for e in evidence}}
    sources, unresolved = trace(list(shapes.values()), expected, choices, contract.optional)
    maker = _Maker(expected, contract, sources, [entry for entry in unresolved if entry["optional"]])
    cases: list[dict[str, Any]] = []
    known: dict[tuple[str, str | None], int] = {}
    varied: set[tuple[int, ...]] = set()
    fixtures = []
    for entry in evidence:
        key, shape, more = (entry.shape, entry.object_type), shapes[entry.shape], []
        if key not in known:
            case, used = maker.case(shape, entry.object_type, 0)
            known[key] = len(cases)
            cases.append(case)
            if used not in varied:
                varied.add(used)
                count = max([variants_needed(shape), *(len(sources[n].get("values", ())) for n in used)])
                more = list(range(len(cases), len(cases) + count - 1))
                cases += [maker.case(shape, entry.object_type, variant)[0] for variant in range(1, count)]
        fixture = {name: value for name, value in entry._asdict().items() if name != "shape"}
        fixtures.append(fixture | {"cases": [known[key], *more]})
    return {
        "version": DATASET_VERSION,
        "expected_shape": expected,
        "contract": asdict(contract),
        "sources": sources,
        "unresolved": unresolved,
        "fixtures": fixtures,
        "cases": cases,
        "controls": maker.controls(),
    }


def known_part(value: Any, schema: Schema) -> Any:
    """A payload without the fields that the expected shape does not know. A repair may keep or drop those."""
    if type(value) is list and "items" in schema:
        return [known_part(element, schema["items"]) for element in value]
    if type(value) is not dict or not (schema.get("properties") or schema.get("additionalProperties")):
        return value
    inner = {key: schemas.inside(schema, key) for key in value}
    return {
        key: known_part(held, inner[key] or {}) if type(held) in (dict, list) else held
        for key, held in value.items()
        if (inner[key] is not None or schemas.is_closed(schema))
        if not (held is None and schemas.only_null(inner[key] or {}))
    }


class _Maker(NamedTuple):
    expected: Schema
    contract: Contract
    sources: list[Source]
    renames: list[Unresolved]  # optional paths, of which nobody has said whether they were renamed

    def case(self, shape: Shape, object_type: str | None, variant: int) -> tuple[dict[str, Any], tuple[int, ...]]:
        """The case, and the positions of the sources that it needed."""
        payload = self._typed(sample(shape, variant), object_type)
        for number, source in enumerate(self.sources):
            for at, held in list(find(payload, parse(source["observed"]))) if "observed" in source else ():
                if "values" in source:
                    payload = put(payload, at, source["values"][variant % len(source["values"])][0])
                elif variant and held in (None, []) and not source.keys() & {"cast", "wrap", "replace"}:
                    schema = schemas.schema_at(self.expected, parse(source["path"])) or {}
                    filled = healthy_shape({"items": {}} | schema)
                    payload = put(payload, at, sample(filled, variant, _FILLER + 10 * number))
        result, used = json.loads(json.dumps(payload)), []
        for number, source in enumerate(self.sources):
            result, changed = restore(result, source)
            used += [number] if changed else []
        gaps = {
            schemas.place(fault.at): schemas.wanted(fault.schema) for fault in schemas.faults(result, self.expected)
        }
        case = {"input": payload, "expected": known_part(result, self.expected), "gaps": gaps}
        return case | {"doubts": self._doubts(payload)}, tuple(used)

    def _doubts(self, payload: Any) -> dict[str, str]:
        """Nothing can be expected of a payload that holds what may be a renamed field, so no candidate passes it."""
        return {
            entry["path"]: f"{entry['path']}: expected from {option} or from nowhere, and nobody has chosen"
            for entry in self.renames
            for option in reversed(entry["options"])
            if any(find(payload, parse(option)))
        }

    def controls(self) -> list[dict[str, Any]]:
        shapes = {json.dumps(healthy_shape(self.expected, form)): form for form in reversed(HEALTHY_FORMS)}
        controls = []
        for text, form in reversed(shapes.items()):
            shape = json.loads(text)
            variants = range(variants_needed(shape) if form == HEALTHY_FORMS[0] else 1)
            inputs = [self._typed(sample(shape, variant), self.contract.object_type) for variant in variants]
            controls.append({"name": form, "inputs": inputs})
        return controls

    def _typed(self, payload: Any, object_type: str | None) -> Any:
        if object_type and self.contract.object_type_path:
            for at, _ in list(find(payload, parse(self.contract.object_type_path))):
                payload = put(payload, at, object_type)
        return payload
