"""Grading: from a record to its outcome and its steps' facts. Production, `import` and `verify` all call `grade`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from papayya.core import paths
from papayya.core.answers import answer_at
from papayya.core.facts import Facts, elements_of, size_of, structure_of, without_thinking
from papayya.core.jsontext import dumps, view
from papayya.core.marks import marks_of
from papayya.core.record import Contract, Observed, Record, Step, holder
from papayya.core.text import clip
from papayya.core.traits.inputs import Input

GRADER_VERSION = 2  # raise it when the same record would grade differently; `manage.py regrade` catches up
OK, DEGRADED, FAILED = OUTCOMES = ("ok", "degraded", "failed")

_BAD_STOPS = ("length", "content_filter", "refusal", "error")
_EMBEDDING_DIMENSIONS = 8  # a shorter list of numbers is taken for ordinary data


@dataclass(slots=True)
class Grade:
    outcome: str
    reason: str
    steps: list[Facts]

    @property
    def ok(self) -> bool:
        return self.outcome == OK


def grade(record: Record) -> Grade:
    """An exception that left the agent fails the item; one that the agent caught stays on its step.

    Otherwise the first degraded step gives the item its reason, unless a task queue is to run the item again.
    """
    given, steps = input_of(record), list[Facts]()
    for position in range(len(record["steps"])):
        steps.append(_facts(record["steps"], position, given, steps[-1] if steps else None))
    if steps and steps[-1].outcome == FAILED and not record.get("running"):
        return Grade(FAILED, steps[-1].reason, steps)
    if steps and record["steps"][-1].get("retry") is True:
        return Grade(OK, "", steps)
    first = next((step for step in steps if step.outcome == DEGRADED), None)
    return Grade(DEGRADED, first.reason, steps) if first else Grade(OK, "", steps)


def input_of(record: Mapping[str, Any]) -> Input:
    return Input(None if record.get("input_loss") == "cut" else record.get("input"))


def observe(steps: list[Step], position: int, given: Input | None = None) -> Observed:
    """All that grading reads from one step's output. Whoever cuts or redacts the output saves this first."""
    if "observed" in steps[position]:
        return steps[position]["observed"]
    seen = _observe_shape(steps, position)
    if "size" in seen and (answer := answer_at(steps, position)):
        seen["marks"] = marks_of(answer, given or Input())
    return seen


def _observe_shape(steps: list[Step], position: int) -> Observed:
    step, source = steps[position], holder(steps, position)
    llm = source.get("llm")
    if llm is not None and "answer" in llm:
        answer = llm["answer"]
    elif "output" in source and source.get("output_loss") not in ("cut", "redacted"):
        answer = source["output"]
    else:
        return {"partial": True}  # content that was not captured is not an empty answer
    answer = view(answer)
    if llm is not None and type(answer) is str:
        answer = structure_of(without_thinking(answer))
    contract = step.get("contract", {})
    spelt = structure_of(answer) if llm is None and type(answer) is str else answer  # it is graded as the text it is
    found, partial = paths.paths_of(spelt) if type(spelt) in (dict, list) else ({}, False)
    elements, reason = elements_of(answer), ""
    if contract:
        declared = {path: paths.state_at(answer, path) for path in _declared(contract, answer)}
        reason = _conservation(contract, answer, elements, declared)
        found |= {path: state for path, state in declared.items() if path == clip(path)}
    if not reason and not contract.get("allow_empty") and (llm or {}).get("stop_reason") != "tool_call":
        reason = _emptiness(answer)
    return {
        "reason": reason or ("degenerate_embedding" if _degenerate(answer) else ""),
        "paths": found,
        "partial": partial,
        "size": size_of(answer),
        "count": None if elements is None else len(elements),
    }


def _facts(steps: list[Step], position: int, given: Input, before: Facts | None) -> Facts:
    step = steps[position]
    stop_reason = holder(steps, position).get("llm", {}).get("stop_reason", "")
    if error := step.get("error"):
        kind = clip(error["type"], 200)
        return Facts(
            step["label"],
            FAILED,
            f"error:{kind}",
            partial=True,
            stop_reason=stop_reason,
            error_type=kind,
            error_category=error.get("category", "code"),
            marks=(),
        )
    if before and step.get("echo") and not before.error_type and "observed" not in step:
        seen, marks = _observe_shape(steps, position), before.marks
    else:
        seen = observe(steps, position, given)
        marks = tuple(seen["marks"]) if "marks" in seen else None
    reason = f"llm_stop_reason:{stop_reason}" if stop_reason in _BAD_STOPS else seen.get("reason", "")
    if not reason and "checks" in step:
        reason = next((f"user:{check['reason']}" for check in step["checks"] if check.get("reason")), "")
    found = seen.get("paths", {})
    fields = step.get("contract", {}).get("expect_fields", ())
    return Facts(
        step["label"],
        DEGRADED if reason else OK,
        reason and clip(reason),
        paths=found,
        partial=seen.get("partial", False),
        declared=tuple(path for name in fields for path in (name, f"[].{name}") if path in found) if fields else (),
        size=seen.get("size"),
        count=seen.get("count"),
        stop_reason=stop_reason,
        echo=bool(step.get("echo")),
        marks=marks,
    )


def _declared(contract: Contract, answer: Any) -> list[str]:
    """The contract's fields as paths. Of a list they are asked of each element, so an empty list owes none."""
    fields = contract.get("expect_fields", [])
    if type(answer) is not list:
        return fields
    return [path if path.startswith("[]") else f"[].{path}" for path in fields] if answer else []


def _conservation(contract: Contract, answer: Any, elements: list[Any] | None, declared: dict[str, str]) -> str:
    if "expect_count" in contract:
        if elements is not None:
            count = len(elements)
        else:
            count = len(answer) if type(answer) is dict else 0 if paths.is_blank(answer) else 1
        if count != contract["expect_count"]:
            return "conservation:count_short" if count < contract["expect_count"] else "conservation:count_over"
    if "expect_coverage" in contract and not _covers(answer, elements, contract["expect_coverage"]):
        return "conservation:coverage"
    lacking = next((path for path, state in declared.items() if state != paths.FILLED), None)
    return "" if lacking is None else f"conservation:field:{lacking.removeprefix('[].')}"


def _covers(answer: Any, elements: list[Any] | None, ids: list[Any]) -> bool:
    """An id is accounted for as a key, an element, a value of an element, or a part of a text."""
    if type(answer) is str:
        return all(_spelt(wanted) in answer for wanted in ids)
    present = set(answer) if type(answer) is dict else set()
    for element in map(view, elements or ()):
        present.update(map(_spelt, element.values() if type(element) is dict else [element]))
    return all(_spelt(wanted) in present for wanted in ids)


def _spelt(value: Any) -> str:
    value = view(value)
    return value if type(value) is str else dumps(value)


def _emptiness(answer: Any) -> str:
    if answer is None:
        return "empty_none"
    if answer is False:
        return "empty_false"
    if not paths.is_blank(answer):
        return ""
    return "empty_string" if type(answer) is str else "empty_sequence" if type(answer) is list else "empty_dict"


def _degenerate(answer: Any) -> bool:
    """A vector of floats, or one of a list of vectors, that is all zeros or holds a value that is not finite."""
    if type(answer) is not list or not answer:
        return False
    if type(view(answer[0])) is list:
        return any(_degenerate(view(vector)) for vector in answer)
    if len(answer) < _EMBEDDING_DIMENSIONS:
        return False
    broken = [v for v in answer if type(v) is not float]
    if broken:
        return all(type(v) is dict and view(v) in ("nan", "inf", "-inf") for v in broken)
    return not any(answer)
