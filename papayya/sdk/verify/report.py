"""What `verify` found: as JSON, as a readable failure, and as JUnit XML."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any
from xml.etree import ElementTree

from papayya.core import money
from papayya.core import record as rec
from papayya.core.record import Record
from papayya.core.text import clip, counted, printable
from papayya.core.verdicts import NO_VERDICT
from papayya.sdk.verify import caveats
from papayya.sdk.verify.cases import Case
from papayya.sdk.verify.verification import VERDICTS, Answers, Result, passes

_SHOWN = 500  # characters of a value
_NOT_XML = re.compile("[\ufffe\uffff]")


def as_json(results: Sequence[Result], *, strict: bool, answers: Answers = "live") -> dict[str, Any]:
    counts = Counter(result.verdict for result in results)
    return {
        "ok": passes(results, strict=strict),
        "fixtures": len(results),
        "answered": sum(result.answered for result in results),
        "counts": {verdict: counts[verdict] for verdict in VERDICTS},
        "unreadable": [str(result.case.path) for result in results if result.case.fixture is None],
        "luck": caveats.luck_of(results, answers),
        "warnings": caveats.warnings_of(results, answers),
        "results": [_row(result) for result in results],
    }


def _row(result: Result) -> dict[str, Any]:
    fixture = result.case.fixture
    before: Any = fixture.record if fixture else {}
    return {
        "file": str(result.case.path),
        "id": before.get("id"),
        "item_id": before.get("item_id"),
        "tenant": before.get("partition_key"),
        "agent": before.get("agent"),
        "verdict": result.verdict,
        "reason": result.reason,
        "before": fixture and fixture.outcome,
        "after": result.outcome,
        "error": result.record and rec.error_of(result.record),
        "guard": bool(fixture and fixture.guard),
        "input_source": before.get("input_source"),
        "recorded_version": before.get("agent_version"),
        "version": result.version,
        "version_shift": bool(version_shift(result)),
        "steps_changed": steps_changed(result),
        "misses": result.misses,
        "recorded_output": rec.output_of(before) if before else None,
        "output": rec.output_of(result.record) if result.record else None,
        "runs": result.runs,
        "passes": result.passes,
    }


def needs_a_person(result: Result) -> bool:
    """Only a person can choose between the flagged output and the new one."""
    fixture = result.case.fixture
    return result.verdict == NO_VERDICT and bool(
        fixture and result.record and "flagged_output" in (fixture.symptom or {})
    )


def name_of(case: Case) -> str:
    return (case.fixture and case.fixture.record.get("item_id")) or case.path.stem


def version_shift(result: Result) -> str:
    recorded = result.case.fixture and result.case.fixture.record.get("agent_version")
    if not result.record or recorded == result.version or not recorded:
        return ""
    return f"recorded on version {recorded}, verified on {result.version or 'code with no version'}"


def steps_changed(result: Result) -> dict[str, list[str]] | None:
    """The labels of the steps that came or went. A change of order or of repeats alone is not one."""
    if not result.record or not result.case.fixture:
        return None
    before, after = _labels(result.case.fixture.record), _labels(result.record)
    added, removed = (
        [label for label in after if label not in before],
        [label for label in before if label not in after],
    )
    return {"added": added, "removed": removed} if added or removed else None


def steps_sentence(result: Result) -> str:
    changed = steps_changed(result) or {}
    said = (("added", "now runs"), ("removed", "no longer runs"))
    return "; ".join(f"{verb} {clip(', '.join(changed[key]))}" for key, verb in said if changed.get(key))


def _labels(record: Record) -> dict[str, None]:
    return dict.fromkeys(step["label"] for step in record["steps"][:-1])


def expected_spend(cases: Sequence[Case], repeats: int = 1) -> str:
    """How many provider calls the fixtures hold, and what they cost last time."""
    calls, costs, unpriced = 0, [], 0
    for fixture in (case.fixture for case in cases if case.fixture and not rec.input_problem(case.fixture.record)):
        if made := sum(map(rec.is_model_call, fixture.record["steps"])):
            calls += made
            try:
                cost = Decimal(str(fixture.cost_usd))
            except InvalidOperation:
                cost = Decimal("nan")
            if cost.is_finite():
                costs.append(cost)
            else:
                unpriced += 1
    runs = f"Each fixture runs {repeats:,} times, which makes {counted(repeats * len(cases), 'run')}. " * (repeats > 1)
    if not calls:
        return runs + "The fixtures hold no provider calls. If your code calls a provider, that call is really made."
    spent = f"cost an estimated {money.shown(str(sum(costs)))} last time" if costs else "were not priced last time"
    if costs and unpriced:
        spent += f", with {counted(unpriced, 'fixture')} not priced"
    if repeats > 1:
        total = f", or about {money.shown(str(sum(costs) * repeats))}" if costs else ""
        return f"{runs}That is {counted(calls * repeats, 'provider call')}{total}. One round's calls {spent}."
    return f"The fixtures hold {counted(calls, 'provider call')}, which {spent}. With --recorded, none is made."


def explain(result: Result) -> str:
    """All that somebody needs to act on one result."""
    lines = [f"{result.verdict}: {result.reason}" if result.reason else result.verdict, f"fixture  {result.case.path}"]
    fixture, now = result.case.fixture, result.record
    if fixture:
        reference = fixture.record.get("input_ref")
        given = shown(fixture.record.get("input")) if reference is None else f"loaded from {shown(reference)}"
        lines.append(f"input    {given}")
        lines.append(f"before   {_ending(fixture.outcome, fixture.record, now)}")
    if result.record and result.outcome:
        lines.append(f"now      {_ending(result.outcome, result.record, fixture.record if fixture else None)}")
        lines += [
            f"note     {note}" for note in (version_shift(result), steps_sentence(result), *result.warnings) if note
        ]
        if error := rec.error_of(result.record):
            lines += error.get("traceback", "").splitlines()
    return "\n".join(map(printable, lines))


def _ending(outcome: str, record: Record, other: Record | None) -> str:
    if error := rec.error_of(record):
        return f"{outcome}, " + clip(f"{error['type']}: {error.get('message', '')}", _SHOWN)
    return f"{outcome}, {shown(rec.output_of(record), other and rec.output_of(other))}"


def shown(value: Any, beside: Any = None) -> str:
    """Of an object that is too long to show whole, the fields that differ from those of `beside`."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _SHOWN and type(value) is dict and type(beside) is dict and value != beside:
        changed = {key: part for key, part in value.items() if key not in beside or part != beside[key]}
        text = json.dumps(changed, ensure_ascii=False) + " and fields that are the same" * (changed != value)
    return clip(text, _SHOWN)


def as_junit(results: Sequence[Result], *, strict: bool) -> bytes:
    suite = ElementTree.Element("testsuite", name="papayya verify")
    for result in results:
        fixture = result.case.fixture
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=_xml(fixture.record["agent"] if fixture else "unreadable"),
            name=_xml(result.case.path.stem),
            file=_xml(str(result.case.path)),
            time=f"{result.seconds:.3f}",
        )
        if (failed := result.fails(strict=strict)) or not result.answered:
            message = _xml(f"{result.verdict}: {result.reason}")
            part = ElementTree.SubElement(case, "failure" if failed else "skipped", message=message)
            part.text = _NOT_XML.sub("\ufffd", explain(result))
    if not passes(results, strict=strict) and suite.find("*/failure") is None:
        case = ElementTree.SubElement(suite, "testcase", classname="papayya", name="something was answered")
        ElementTree.SubElement(case, "failure", message="No fixture got a verdict, so nothing was proved.")
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(name, str(len(suite.findall(path))))
    suite.set("errors", "0")
    suite.set("time", f"{sum(result.seconds for result in results):.3f}")
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))
