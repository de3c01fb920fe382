"""Proving a fix: run the agent on each fixture, here, and judge the result as production would."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal

from papayya.core import record as rec
from papayya.core import values
from papayya.core.doubts.examining import Examined, examine
from papayya.core.errors import Refused
from papayya.core.expressions.terms import Subject
from papayya.core.expressions.tree import holds
from papayya.core.fixture import Fixture
from papayya.core.grading import DEGRADED, FAILED, grade
from papayya.core.record import Record
from papayya.core.text import suggestion
from papayya.core.validation import clean_record
from papayya.core.verdicts import (
    FIXED,
    NEWLY_BROKEN,
    NO_VERDICT,
    STILL_NOT_OK,
    STILL_OK,
    edited_checks,
    is_as_corrected,
    judge,
    symptoms_of,
)
from papayya.sdk.agents import Agent, UnrunnableInput
from papayya.sdk.checks.running import run_named
from papayya.sdk.verify.cases import Case
from papayya.sdk.verify.deadline import within_time
from papayya.sdk.work import Work, input_of

Answers = Literal["live", "recorded", "recorded_or_live"]

ANSWERED = (FIXED, STILL_NOT_OK, NEWLY_BROKEN, STILL_OK)
SKIPPED_NO_INPUT, UNRESOLVED_AGENT, UNRUNNABLE_INPUT = "skipped_no_input", "unresolved_agent", "unrunnable_input"
VERDICTS = (*ANSWERED, SKIPPED_NO_INPUT, UNRESOLVED_AGENT, UNRUNNABLE_INPUT, NO_VERDICT)


_INPUT_PROBLEMS = {
    "none": (SKIPPED_NO_INPUT, "no input was recorded"),
    "cut": (UNRUNNABLE_INPUT, "the input was over the limit and was cut, so it is not the original"),
    "lossy": (UNRUNNABLE_INPUT, "the input could not be recorded exactly (lossy), so it is not the original"),
    "redacted": (UNRUNNABLE_INPUT, "the input was redacted, so it is not the original"),
}


@dataclass(slots=True)
class Result:
    case: Case
    verdict: str
    reason: str
    record: Record | None = None  # of the new execution
    outcome: str | None = None
    version: str | None = None
    seconds: float = 0
    misses: list[dict[str, str]] = field(default_factory=list)
    stopped: bool = False  # at a call that had no recording
    unproved: bool = False  # its answer is in doubt, or its symptom could not be tested
    examined: Examined | None = None
    warnings: list[str] = field(default_factory=list)
    runs: int = 1
    passes: int = 0

    @property
    def passed(self) -> bool:
        return self.verdict in (FIXED, STILL_OK)

    def doubt(self, reason: str) -> None:
        self.verdict, self.reason, self.unproved = NO_VERDICT, reason, True

    @property
    def answered(self) -> bool:
        return self.verdict in ANSWERED

    def fails(self, *, strict: bool) -> bool:
        """An unreadable file, a missing recording and a doubt fail even without `strict`: no proof was made."""
        if self.answered:
            return self.verdict in (STILL_NOT_OK, NEWLY_BROKEN)
        return strict or self.stopped or self.unproved or self.case.fixture is None


def passes(results: Sequence[Result], *, strict: bool) -> bool:
    return proves_something(results) and not any(result.fails(strict=strict) for result in results)


def proves_something(results: Sequence[Result]) -> bool:
    """Guards alone do not, in a folder that also holds what was to be fixed."""
    proving = [result for result in results if not (result.case.fixture and result.case.fixture.guard)] or results
    return any(result.answered for result in proving)


def verify_one(
    case: Case,
    agents: Mapping[str, Agent[Any, Any]],
    answers: Answers = "live",
    *,
    allowed: Sequence[str] = (),
    live_judges: bool = False,
) -> Result:
    if (fixture := case.fixture) is None:
        return Result(case, NO_VERDICT, f"{case.path.name} is unreadable. {case.problem}")
    before = fixture.record
    if problem := rec.input_problem(before):
        verdict, reason = _INPUT_PROBLEMS[problem]
        part = values.lossy_part(before.get("input"))
        return Result(case, verdict, reason + (f"; see {part}" if part else ""))
    if (agent := agents.get(before["agent"])) is None:
        hint = suggestion(before["agent"], agents) or f" It has {', '.join(sorted(agents))}."
        return Result(case, UNRESOLVED_AGENT, f'the code declares no agent "{before["agent"]}".{hint}')
    work: Work = {
        "id": before["id"],
        "agent": before["agent"],
        "item_id": before.get("item_id"),
        "partition_key": before.get("partition_key"),
        "mode": "verify",
        "recorded": before["steps"],
        "answers": answers,
    }
    started = perf_counter()
    record: Any = within_time(agent, work | input_of(before))
    if (error := rec.error_of(record)) and error["type"] == UnrunnableInput.__name__:
        return Result(case, UNRUNNABLE_INPUT, error.get("message", ""))
    result = Result(case, NO_VERDICT, "", version=agent.version, misses=record.get("misses", []))
    result.seconds = perf_counter() - started
    if "stopped_at" in record:
        result.stopped = True
        result.reason = 'the "{label}" step has no recording: {reason}'.format(**record["stopped_at"])
        return result
    try:
        result.record = clean_record(record)
    except Refused as refusal:
        result.reason = f"the new result cannot be graded. {refusal.message}"
        return result
    after, symptom = grade(result.record), fixture.symptom or {}
    live = live_judges or answers != "recorded"
    if symptom.get("checks") and not rec.error_of(result.record):
        result.record["findings"] = run_named(symptom["checks"], result.record, live=live)
    result.outcome = after.outcome
    result.verdict, result.reason = judge(fixture.outcome, fixture.symptom, result.record, after, before)
    if result.verdict == FIXED and (label := _unproved_effect(before, result.record)):
        result.verdict = NO_VERDICT
        result.reason = f'the fault was in the result of the "{label}" step, and verify never runs an effect'
    result.unproved = result.verdict == NO_VERDICT and "where" in symptom and "flagged_output" not in symptom
    if result.unproved and not symptom.get("checks") and (loss := _loss_in(result.record)):
        result.reason += f", because the new answer was {loss}; look at it yourself"
    _mind_edits(result, fixture, live)
    if result.passed and not is_as_corrected(symptom, result.record):
        result.examined = examine(case.profile, result.record, after, before, [*allowed, *agent.allow_answers])
        if result.examined.doubt and fixture.profile:
            result.doubt(result.examined.doubt)
        elif result.examined.doubt:
            result.warnings.append(f"{result.examined.doubt}; pull the fixture again, and such an answer fails")
    return result


def _loss_in(record: Record) -> str:
    losses = {step.get("output_loss") for step in record["steps"]}
    return next((loss for loss in ("redacted", "cut") if loss in losses), "")


def _mind_edits(result: Result, fixture: Fixture, live: bool) -> None:
    """An edited check proves a fix only if it still objects to the answer that it first found."""
    for name in edited_checks(fixture.symptom, result.record) if result.record else ():
        result.warnings.append(f'the check "{name}" has been edited since it selected them')
        if result.verdict == FIXED:
            again: Any = fixture.record | {
                "findings": run_named((fixture.symptom or {})["checks"], fixture.record, live=live)
            }
            if not any(holds(test, Subject(again)) for test in symptoms_of(fixture.symptom or {}, again).values()):
                result.doubt(f'the check "{name}" was edited, and no longer objects to the recorded answer either')


def _unproved_effect(before: Record, after: Record) -> str:
    """The effect whose result made the item not ok, if leaving that effect out is all that was seen to change."""
    graded = grade(before)
    if graded.outcome == FAILED:
        raised = rec.error_of(before) or {"type": ""}
        keys = ("type", "message")
        at_fault = [s for s in before["steps"] if all(s.get("error", {}).get(key) == raised.get(key) for key in keys)]
    else:
        degraded = [position for position, facts in enumerate(graded.steps) if facts.outcome == DEGRADED]
        at_fault = [rec.holder(before["steps"], position) for position in degraded[:1]]
    unknown = {step["label"] for step in after["steps"] if step.get("skipped") and "output" not in step}
    return next((step["label"] for step in at_fault if step["label"] in unknown), "")
