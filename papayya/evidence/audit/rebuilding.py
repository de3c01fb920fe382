"""Replay that runs no code: the trace that a run's spec and recorded results lead to."""

from __future__ import annotations

from collections.abc import Iterator

from papayya.core.sealing import sha
from papayya.evidence.audit.tracediff import diff
from papayya.evidence.format import ids
from papayya.evidence.format.findings import REASONING, Finding, Unreadable
from papayya.evidence.format.layout import META, PLAN, REPLAY, REPLAYED_TRACE, SPEC, TRACE
from papayya.evidence.format.reading import Json, Run, Trace, read_trace
from papayya.evidence.producers.registry import Producer, spec_fault


def obstacles(run: Run, producer: Producer) -> Iterator[tuple[str, str]]:
    """Each artifact without which the run cannot be replayed, and a sentence that says what is wrong with it."""
    yield from ((each.file, each.message) for each in run.findings if each.file in (SPEC, PLAN, META, TRACE))
    if problem := spec_fault(run, producer):
        yield SPEC, f"{SPEC} has the wrong shape: {problem}."
    if run.trace:
        yield from ((path, f"{path} {problem}.") for path, problem in producer.pin_faults(run.folder, run.trace))


def rebuild(run: Run, producer: Producer) -> tuple[Trace, list[str]]:
    """For a run with no obstacle. Raises `Unreadable`, of the trace, if it lacks a result."""
    assert run.spec and run.plan and run.meta and run.trace  # noqa: PT018
    return producer.rebuild(run.spec, producer.plan_for(run.spec, run.plan, run.meta["preset"]), run.trace)


def comparison(run: Run, replayed: Trace, problems: list[str]) -> Json:
    assert run.trace
    fingerprints = {"original": run.folder.sha(TRACE), "replayed": sha(ids.trace_bytes(replayed))}
    match = fingerprints["original"] == fingerprints["replayed"]
    compared = diff(run.trace, run.trace if match else replayed)
    return {"fingerprints": fingerprints, "fingerprints_match": match, "problems": problems, "diff": compared}


def judge(run: Run, producer: Producer) -> tuple[Json | None, list[Finding]]:
    """The comparison, if the run could be rebuilt, and the findings of the replay boundary."""
    if next(obstacles(run, producer), None):
        return None, []
    try:
        compared = comparison(run, *rebuild(run, producer))
    except Unreadable as why:
        return None, [Finding(REPLAY, TRACE, "rebuilt_trace", f"{TRACE} {why}, so it cannot be replayed.", REASONING)]
    messages = list(compared["problems"])
    if not compared["fingerprints_match"]:
        messages.append(f"The trace that the recorded results lead to differs from {TRACE} {_where(compared['diff'])}.")
    found = [Finding(REPLAY, TRACE, "rebuilt_trace", message, REASONING) for message in messages]
    return compared | {"note": producer.rebuilds}, found


def judge_stored(run: Run) -> tuple[Json | None, list[Finding]]:
    """The same, for the trace that an earlier replay left in the directory."""
    folder, path = run.folder, REPLAYED_TRACE
    if not run.trace or (path not in folder.files and path not in folder.irregular):
        return None, []
    try:
        if folder.sha(path) == folder.sha(TRACE):
            return None, []
        stored = read_trace(folder.read(path))
    except Unreadable as why:
        return None, [Finding(REPLAY, path, "stored_replay", f"{path} {why}.")]
    compared = diff(run.trace, stored)
    message = f"{path} differs from {TRACE} {_where(compared)}."
    return compared, [Finding(REPLAY, path, "stored_replay", message, REASONING)]


def _where(compared: Json) -> str:
    if compared["first_mismatch_idx"] is not None:
        return f"from event {compared['first_mismatch_idx']} on"
    return "in how its bytes are written" if compared["identical"] else "in its header"
