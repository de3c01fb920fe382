"""From what an adapter produced to the report. The same dataset and operations always give the same one."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from papayya.core.jsontext import digest
from papayya.core.repair import schemas
from papayya.core.repair.addresses import NOTHING, Path
from papayya.core.repair.contracts import Contract
from papayya.core.repair.fixtures import known_part
from papayya.core.repair.vocabulary import VOCABULARY, Operation, pairs_of, sentence, version_of

REPORT_VERSION = 1
MOST_MISMATCHES = 50


class Outcome(NamedTuple):
    """Of one payload: the runtime's JSON, or the code of an error."""

    text: str = ""
    error: str = ""


def inputs_of(content: dict[str, Any]) -> list[str]:
    """Every payload to run, in the order in which `report` reads their outcomes."""
    texts = [json.dumps(case["input"], separators=(",", ":")) for case in content["cases"]]
    controls = [json.dumps(payload) for control in content["controls"] for payload in control["inputs"]]
    return controls + [texts[case] for fixture in content["fixtures"] for case in fixture["cases"]]


def report(
    content: dict[str, Any], operations: list[Operation], approved: list[Operation], outcomes: Iterator[Outcome]
) -> dict[str, Any]:
    """`approved` are the operations that an earlier dataset has proved."""
    judge = _Judge(content, outcomes)
    controls = [{"name": control["name"], **judge.control(control)} for control in content["controls"]]
    results = [{"observation": fixture["observation"], **judge.fixture(fixture)} for fixture in content["fixtures"]]
    counts = Counter(result["outcome"] for result in results)
    complete = all(entry["outcome"] != "error" for entry in results + controls)
    unproven = list(_unproven(operations, approved, judge.acted)) if complete else []
    return {
        "version": REPORT_VERSION,
        "vocabulary": VOCABULARY,
        "adapter_version": version_of(operations),
        "passed": bool(results) and not unproven and all(entry["passed"] for entry in results + controls),
        "complete": complete,
        "counts": {outcome: counts[outcome] for outcome in ("pass", "fail", "error")},
        "unproven": unproven,
        "controls": controls,
        "results": results,
    }


class _Judge:
    def __init__(self, content: dict[str, Any], outcomes: Iterator[Outcome]) -> None:
        self.cases, self.expected = content["cases"], content["expected_shape"]
        self.contract = Contract(**content["contract"])
        self.outcomes = outcomes
        self.acted: set[str] = set()
        self.judged: dict[tuple[int, str], dict[str, list[str]]] = {}

    def control(self, control: dict[str, Any]) -> dict[str, Any]:
        ran = [(payload, next(self.outcomes)) for payload in control["inputs"]]
        outputs = ((payload, json.loads(outcome.text)[0]) for payload, outcome in ran if not outcome.error)
        changes = [line for payload, output in outputs for _, line in _differences(payload, output, ())]
        return _result({"unchanged": changes}, [outcome for _, outcome in ran])

    def fixture(self, fixture: dict[str, Any]) -> dict[str, Any]:
        ran = [(case, next(self.outcomes)) for case in fixture["cases"]]
        checks = {"status": self.contract.status_mismatches(fixture["status_code"])}
        for case, outcome in ran:
            if not outcome.error:
                if (case, outcome.text) not in self.judged:
                    self.judged[case, outcome.text] = self._checks(self.cases[case], outcome, fixture["object_type"])
                for name, lines in self.judged[case, outcome.text].items():
                    checks[name] = checks.get(name, []) + lines
        return _result(checks, [outcome for _, outcome in ran])

    def _checks(self, case: dict[str, Any], outcome: Outcome, object_type: str | None) -> dict[str, list[str]]:
        produced, acted = json.loads(outcome.text)
        self.acted.update(acted)
        faults = {schemas.place(fault.at): fault.sentence() for fault in schemas.faults(produced, self.expected)}
        known = known_part(produced, self.expected)
        output = {} if digest(known) == digest(case["expected"]) else dict(_differences(case["expected"], known, ()))
        for at, wanted in case["gaps"].items():
            output[at] = f"{at}: expected {wanted} from an observed path, produced a value with no source"
        output |= {at: line for at, line in faults.items() if at in output} | case.get("doubts", {})
        checks = {"output": [output[at] for at in sorted(output)]}
        if self.contract.require_acceptance:
            checks["acceptance"] = [line for _, line in sorted(faults.items())]
        if object_type is not None:
            path = self.contract.object_type_path
            checks["object_type"] = self.contract.type_mismatches(
                self.contract.object_type_of(produced) if path else object_type
            )
        return checks | {"assertions": self.contract.assertion_mismatches(produced)}


def _result(checks: dict[str, list[str]], outcomes: list[Outcome]) -> dict[str, Any]:
    error = next((outcome.error for outcome in outcomes if outcome.error), None)
    mismatches = list(dict.fromkeys(line for lines in checks.values() for line in lines))
    outcome = "error" if error else "fail" if mismatches else "pass"
    return {
        "outcome": outcome,
        "passed": outcome == "pass",
        "error": error,
        "failed_checks": [name for name, lines in checks.items() if lines],
        "mismatches": mismatches[:MOST_MISMATCHES],
        "mismatch_total": len(mismatches),
    }


def _differences(expected: Any, produced: Any, at: Path) -> Iterator[tuple[str, str]]:
    if type(expected) is type(produced) is dict:
        for key in expected | produced:
            yield from _differences(expected.get(key, NOTHING), produced.get(key, NOTHING), (*at, key))
    elif type(expected) is type(produced) is list and len(expected) == len(produced):
        for index, pair in enumerate(zip(expected, produced, strict=True)):
            yield from _differences(*pair, (*at, index))
    elif type(expected) is not type(produced) or expected != produced:
        place, wanted, found = schemas.place(at), schemas.named(expected), schemas.named(produced)
        if wanted == found:
            wanted, found = f"its source's {wanted}", "another"
        yield place, f"{place}: expected {wanted}, produced {found}"


def _unproven(operations: list[Operation], approved: list[Operation], acted: set[str]) -> Iterator[str]:
    """What no fixture exercised could do anything to real payloads, healthy ones included."""
    for number, operation in enumerate(operations):
        if operation in approved:
            continue
        head = f"Operation {number + 1} ({sentence(operation)})"
        if operation["op"] != "map" and str(number) not in acted:
            yield f"{head} changed no fixture, so nothing proves it. Leave it out."
        elif operation["op"] == "map" and any(
            f"{number}.{pair}" not in acted for pair in range(len(pairs_of(operation["values"])))
        ):
            yield f"{head} has values that no fixture holds. Give the same table as a choice, and fixtures will."
