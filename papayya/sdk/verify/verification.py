"""Proving a fix: run the agent on each fixture, here, and judge the result as production would."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

from papayya.core import jsontext, limits, values
from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.fixture import Fixture, read_fixture
from papayya.core.grading import DEGRADED, FAILED, grade
from papayya.core.record import Record, Step
from papayya.core.text import suggestion
from papayya.core.validation import clean_record
from papayya.core.verdicts import FIXED, NEWLY_BROKEN, NO_VERDICT, STILL_NOT_OK, STILL_OK, judge
from papayya.sdk.agents import Agent, UnrunnableInput
from papayya.sdk.work import Work, input_of

Answers = Literal["live", "recorded", "recorded_or_live"]

ANSWERED = (FIXED, STILL_NOT_OK, NEWLY_BROKEN, STILL_OK)
SKIPPED_NO_INPUT, UNRESOLVED_AGENT, UNRUNNABLE_INPUT = "skipped_no_input", "unresolved_agent", "unrunnable_input"
VERDICTS = (*ANSWERED, SKIPPED_NO_INPUT, UNRESOLVED_AGENT, UNRUNNABLE_INPUT, NO_VERDICT)
FIXTURE_BYTES = 256 * limits.MIB  # a fixture holds each step's output twice, and is indented

_INPUT_PROBLEMS = {
    "none": (SKIPPED_NO_INPUT, "no input was recorded"),
    "cut": (UNRUNNABLE_INPUT, "the input was over the limit and was cut, so it is not the original"),
    "lossy": (UNRUNNABLE_INPUT, "the input could not be recorded exactly (lossy), so it is not the original"),
    "redacted": (UNRUNNABLE_INPUT, "the input was redacted, so it is not the original"),
}


@dataclass(slots=True)
class Case:
    """A file of the fixtures folder: what it holds, or why it could not be read."""

    path: Path
    fixture: Fixture | None
    problem: str = ""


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

    @property
    def answered(self) -> bool:
        return self.verdict in ANSWERED

    def fails(self, *, strict: bool) -> bool:
        """An unreadable file and a missing recording fail even without `strict`: each is a proof that was not made."""
        if self.answered:
            return self.verdict in (STILL_NOT_OK, NEWLY_BROKEN)
        return strict or self.stopped or self.case.fixture is None


def passes(results: Sequence[Result], *, strict: bool) -> bool:
    return proves_something(results) and not any(result.fails(strict=strict) for result in results)


def proves_something(results: Sequence[Result]) -> bool:
    """Guards alone do not, in a folder that also holds what was to be fixed."""
    proving = [result for result in results if not (result.case.fixture and result.case.fixture.guard)] or results
    return any(result.answered for result in proving)


def fixture_paths(folder: Path) -> list[Path]:
    """The `.json` files at any depth under `folder`, but for hidden ones; or `folder` itself, if it is a file."""
    if folder.is_file():
        return [folder]
    if not folder.is_dir():
        raise Refused(f"There is no folder {folder}. Write fixtures there with `papayya pull --out {folder}`.")
    found = []
    for parent, folders, names in os.walk(folder, onerror=_refuse_folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if name.lower().endswith(".json") and name[0] != "."]
    if not found:
        raise Refused(f"{folder} holds no .json fixture, so nothing was verified. Write some with `papayya pull`.")
    return sorted(found)


def _refuse_folder(error: OSError) -> None:
    raise Refused(f"{error.filename} cannot be read: {error.strerror}. Nothing was verified.")


def read_case(path: Path) -> Case:
    try:
        if not path.is_file():
            raise Refused("It is not a regular file. Move it out of the folder.")
        if path.stat().st_size > FIXTURE_BYTES:
            raise Refused(f"A fixture is at most {FIXTURE_BYTES // limits.MIB} MiB. Move this file out of the folder.")
        return Case(path, read_fixture(jsontext.loads(path.read_bytes())))
    except (Refused, OSError) as error:
        return Case(path, None, error.message if isinstance(error, Refused) else f"{error.strerror}.")


def verify_all(
    cases: Sequence[Case],
    agents: Mapping[str, Agent[Any, Any]],
    *,
    answers: Answers = "live",
    jobs: int = 1,
    progress: Callable[[int], None] = lambda done: None,
) -> list[Result]:
    """With one job the agent runs on the calling thread, where whatever it set up at import belongs."""
    results: list[Result] = []
    pool = ThreadPoolExecutor(jobs)
    try:
        for result in (pool.map if jobs > 1 else map)(lambda case: verify_one(case, agents, answers), cases):
            results.append(result)
            progress(len(results))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results


def verify_one(case: Case, agents: Mapping[str, Agent[Any, Any]], answers: Answers = "live") -> Result:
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
    after = grade(result.record)
    result.outcome = after.outcome
    result.verdict, result.reason = judge(fixture.outcome, fixture.symptom, result.record, after, before)
    if result.verdict == FIXED and (label := _unproved_effect(before, result.record)):
        result.verdict = NO_VERDICT
        result.reason = f'the fault was in the result of the "{label}" step, and verify never runs an effect'
    return result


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


class _Overdue(BaseException):
    pass


def within_time(agent: Agent[Any, Any], work: Work) -> Record:
    """The agent's record, or that of a timeout: an item that hangs would fail in an executor too."""
    limit, records = agent.max_duration_seconds, []
    steps: list[Step] = []
    if threading.current_thread() is threading.main_thread() and _has_free_alarm():
        with contextlib.suppress(_Overdue), _alarm(limit):
            records.append(agent.execute(work, steps))
    else:
        thread = threading.Thread(target=lambda: records.append(agent.execute(work, steps)), daemon=True)
        thread.start()
        thread.join(limit)
    error = rec.error_of(records[0]) if records else None
    if records and not (error and error["type"] == _Overdue.__name__):
        return records[0]
    message = f"The item ran for over {limit:g} s, its max_duration_seconds."
    last: Step = {"label": rec.OUTPUT, "error": {"type": "TimeoutError", "message": message, "category": "timeout"}}
    return {"id": work["id"], "agent": work["agent"], "steps": [*steps, last]}


def _has_free_alarm() -> bool:
    return hasattr(signal, "setitimer") and signal.getsignal(signal.SIGALRM) is not None


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _Overdue

    if signal.getitimer(signal.ITIMER_REAL)[0]:  # somebody else, such as a test runner, is keeping time
        yield
        return
    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)  # again each second, in case the agent swallows it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
