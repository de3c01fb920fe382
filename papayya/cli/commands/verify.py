from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.hosting import DEPLOYED, hosting_users_code, version_if_deployed
from papayya.cli.selection import AllowedAnswers
from papayya.core import record as rec
from papayya.core.doubts import allowing
from papayya.core.doubts.luck import MOST_REPEATS
from papayya.core.errors import Refused
from papayya.core.text import clip, counted
from papayya.sdk import context
from papayya.sdk.checks.declaring import declared
from papayya.sdk.loading import load_agents
from papayya.sdk.verify import caveats, report
from papayya.sdk.verify.cases import Case, fixture_paths, read_case
from papayya.sdk.verify.rounds import verify_all
from papayya.sdk.verify.verification import (
    VERDICTS,
    Answers,
    Result,
    passes,
    proves_something,
    verify_one,
)

app = typer.Typer()
_MOST_JOBS = 256
_ANSWERS_SHOWN = 3  # of each verdict


@app.command()
def verify(
    fixtures: Annotated[Path, typer.Option(metavar="DIR", help="A folder that `pull` wrote, or one file.")] = Path(
        "fixtures"
    ),
    agent_module: Annotated[str, typer.Option(metavar="FILE", help="The agent's file or module.")] = "agent.py",
    strict: Annotated[bool, typer.Option("--strict", help="Also fail if a fixture could not be judged.")] = False,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Use the fixtures' recorded answers for LLM and external steps.")
    ] = False,
    live_on_miss: Annotated[
        bool, typer.Option("--live-on-miss", help="With --recorded, make the calls that have no recording.")
    ] = False,
    live_judges: Annotated[
        bool, typer.Option("--live-judges", help="With --recorded, still let checks and judges call their model.")
    ] = False,
    repeat: Annotated[
        str, typer.Option(metavar="N|auto", help="Run each fixture N times. auto runs enough to rule out luck.")
    ] = "1",
    allow_answer: AllowedAnswers = None,
    jobs: Annotated[int, typer.Option(min=1, max=_MOST_JOBS, metavar="N", help="Run N fixtures at a time.")] = 1,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    as_json: output.Json = False,
) -> int:
    """Prove a fix: run your code on each fixture, here, and grade it as production would.

    It needs no server or key. Example: papayya verify --fixtures ./fixtures --recorded
    """
    if live_on_miss and not recorded:
        raise Refused("--live-on-miss says what --recorded does when it has no recording. Pass both.")
    if junit:
        junit = junit.absolute()  # the agent may change folder
        nearest = next(path for path in (junit, *junit.parents) if path.exists())
        if (nearest == junit) == nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise Refused(f"The report cannot be written to {junit}. Name a file in a writable folder.")
    answers: Answers = "recorded_or_live" if live_on_miss else "recorded" if recorded else "live"
    cases = [read_case(path) for path in fixture_paths(fixtures)]
    repeats, allowed = _repeats(repeat, cases, answers), allowing.checked(allow_answer or ())
    deployed = any(DEPLOYED.fullmatch(case.fixture.record["agent_version"] or "") for case in cases if case.fixture)
    version = version_if_deployed(Path(agent_module)) if deployed else None  # before the agent can write files
    with context.verification(answers), hosting_users_code():
        agents = load_agents(agent_module)
        if not recorded:
            output.note(report.expected_spend(cases, repeats))
        if not recorded or live_on_miss or live_judges:
            _note_judges(cases, repeats)
        one = partial(verify_one, agents=agents, answers=answers, allowed=allowed, live_judges=live_judges)
        with output.progress("Verifying", len(cases) * repeats) as progress:
            results = verify_all(
                cases, one, repeats=repeats, until_failure=repeat == "auto", jobs=jobs, progress=progress
            )
    for result in results:
        result.version = result.version or version
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(report.as_junit(results, strict=strict))
    if as_json:
        output.emit(report.as_json(results, strict=strict, answers=answers))
        for case in cases:
            if case.fixture is None:
                output.note(f"{case.path} is unreadable. {case.problem}")
    else:
        _print(results, answers, strict=strict)
    return 0 if passes(results, strict=strict) else 1


def _repeats(given: str, cases: Sequence[Case], answers: Answers) -> int:
    if given == "auto":
        return 1 if answers == "recorded" else caveats.auto_repeats(cases)
    if not (given.isdecimal() and len(given) < 9 and 1 <= int(given) <= MOST_REPEATS):
        raise Refused(f"--repeat takes a number from 1 to {MOST_REPEATS:,}, or auto.")
    return int(given)


def _note_judges(cases: Sequence[Case], repeats: int) -> None:
    names = [name for case in cases if case.fixture for name in (case.fixture.symptom or {}).get("checks", ())]
    if calls := repeats * sum(name in declared() and bool(declared()[name].question) for name in names):
        output.note(f"Judging the new answers makes {counted(calls, 'more call')} to your model.")


def _print(results: Sequence[Result], answers: Answers, *, strict: bool) -> None:
    shown = Counter[str]()
    names = [clip(report.name_of(result.case), 48) for result in results]
    width, verdict_width = max(map(len, names)), max(len(result.verdict) for result in results)
    for name, result in zip(names, results, strict=True):
        fixture, error = result.case.fixture, result.record and rec.error_of(result.record)
        parts = [
            f"[{fixture.outcome} -> {result.outcome}]" if fixture and result.outcome else "",
            result.reason,
            clip(error.get("message", ""), 120) if error else "",
            f"({result.passes:,} of {result.runs:,} runs passed)" if result.runs > 1 else "",
            "(guard)" if fixture and fixture.guard else "",
        ]
        verdict = result.verdict.replace("_", " ").upper()
        output.say(f"  {verdict:<{verdict_width}}  {name:<{width}}  {'  '.join(filter(None, parts))}".rstrip())
        shown[result.verdict] += 1
        if not error and (report.needs_a_person(result) or shown[result.verdict] <= _ANSWERS_SHOWN):
            _show_answers(result)
    counts = Counter(result.verdict for result in results)
    tally = ", ".join(f"{counts[verdict]:,} {verdict.replace('_', ' ')}" for verdict in VERDICTS if counts[verdict])
    output.say()
    output.say(f"{counted(len(results), 'fixture')}: {tally}")
    for note, count in Counter(note for result in results for note in _notes(result) if note).items():
        output.say(f"  {counted(count, 'fixture')}: {note}")
    for warning in caveats.warnings_of(results, answers):
        output.say(f"Warning: {warning}")
    output.say(_conclusion(results, strict=strict))


def _show_answers(result: Result) -> None:
    if (fixture := result.case.fixture) and result.record and not (fixture.guard and result.passed):
        raised, old, new = rec.error_of(fixture.record), rec.output_of(fixture.record), rec.output_of(result.record)
        before = f"raised {raised['type']}" if raised else report.shown(old, new)
        output.say(f"      {'flagged' if report.needs_a_person(result) else 'before':<8} {before}")
        output.say(f"      {'now':<8} {report.shown(new, old)}")


def _notes(result: Result) -> Iterator[str]:
    yield report.version_shift(result)
    if changed := report.steps_sentence(result):
        yield f"the steps changed: {changed}"
    if result.record and result.case.fixture:
        if result.case.fixture.record.get("input_source") == "first_checkpoint_snapshot":
            yield "the input is a reconstruction from the first step, not the original request"
        yield from {f'"{miss["label"]}" was called live: {miss["reason"]}': None for miss in result.misses}


def _conclusion(results: Sequence[Result], *, strict: bool) -> str:
    unanswered = sum(not result.answered for result in results)
    if passes(results, strict=strict):
        return f"Passed, with {unanswered:,} not answered. --strict fails on those." if unanswered else "Passed."
    if any(result.stopped for result in results):
        if any(result.stopped and "safe_tools" in result.reason for result in results):
            return "Failed: a tool call has no recording, and verify runs only the tools that you have called safe."
        return "Failed: a call has no recording, and was not made. Add --live-on-miss to make it."
    if doubted := sum(result.unproved and bool(result.examined) for result in results):
        return (
            f"Failed: {counted(doubted, 'new answer')} lost the symptom but did not look like healthy ones. "
            "If such an answer is right, say so with --allow-answer, or with allow_answers= on the agent."
        )
    if unanswered == len(results):
        return "Failed: no fixture could be answered, so nothing was proved."
    if any(result.answered and result.fails(strict=False) for result in results):
        return "Failed."
    if not proves_something(results):
        return "Failed: only guards could be answered, so nothing was proved."
    return f"Failed: {counted(unanswered, 'fixture')} could not be answered."
