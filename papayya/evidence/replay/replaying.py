"""`papayya replay`: refuse what cannot be replayed, replay the rest from its recorded results, and compare."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from papayya.core.errors import Refused
from papayya.core.text import suggestion
from papayya.evidence.audit import rebuilding
from papayya.evidence.audit.auditing import REPORT_VERSION, Examined
from papayya.evidence.format.findings import Unreadable
from papayya.evidence.format.layout import SPEC, TRACE
from papayya.evidence.format.reading import Json, Trace
from papayya.evidence.producers.registry import PAPAYYA

if TYPE_CHECKING:
    from papayya.sdk.agents import Agent

# Loads the user's code, given the recorded version. Gives its agents, and the version that a deploy would give it.
Load = Callable[[str | None], tuple[dict[str, "Agent[Any, Any]"], str | None]]
_REEXECUTED = "The agent's code was run again. Its model, external and effect steps were answered from the record."


def replay(examined: Examined, load: Load | None = None, *, strict: bool, allow_version_change: bool = False) -> Json:
    """Without `load`, one of our own runs is only rebuilt."""
    run, versions = examined.run, None
    refuse_unless_replayable(examined)
    try:
        if load and examined.producer is PAPAYYA:
            replayed, problems, versions = _reexecute(examined, load, allow_version_change)
        else:
            replayed, problems = rebuilding.rebuild(run, examined.producer)
    except Unreadable as why:
        raise _non_replayable([(TRACE, f"{TRACE} {why}.")]) from None
    compared = rebuilding.comparison(run, replayed, problems)
    alike = compared["fingerprints_match"] or (compared["diff"]["same_final_answer"] and not strict)
    return {
        "version": REPORT_VERSION,
        "ok": alike and not problems,
        "strict": strict,
        **examined.facts(),
        "reexecuted": versions is not None,
        "note": _REEXECUTED if versions else examined.producer.rebuilds,
        "agent_versions": versions,
        **compared,
    }


def refuse_unless_replayable(examined: Examined) -> None:
    if found := list(rebuilding.obstacles(examined.run, examined.producer)):
        raise _non_replayable(found)
    if not examined.integrity.ok:
        faults = [*examined.integrity.findings, *examined.run.findings]
        raise Refused(
            f"This run fails integrity, so it is quarantined and is not replayed: {faults[0].message} "
            "`papayya audit` lists every file at fault.",
            code="quarantined",
            artifacts=list(dict.fromkeys(finding.file for finding in faults)),
        )


def _non_replayable(found: list[tuple[str, str]]) -> Refused:
    said = " ".join(message for _, message in found[:10])
    message = f"This run is non-replayable: {said} Nothing was executed. Restore a good copy, or make a new run."
    return Refused(message, code="non_replayable", artifacts=[path for path, _ in found])


def _reexecute(examined: Examined, load: Load, allow_version_change: bool) -> tuple[Trace, list[str], Json]:
    from papayya.evidence.replay.reexecuting import Recording, input_problem

    folder, spec, trace = examined.folder, examined.run.spec, examined.run.trace
    assert spec and trace  # noqa: PT018
    lacking = {each["content_path"]: folder.problem(each["content_path"], each["sha256"]) for each in trace.evidence}
    if found := [(path, f"{path} {problem}.") for path, problem in lacking.items() if problem]:
        raise _non_replayable(found)
    recording = Recording(folder, spec, trace)
    if problem := input_problem(recording):
        raise _non_replayable([(SPEC, f"{SPEC} {problem}, so the agent cannot be given the original.")])
    name, recorded = recording.record["agent"], recording.record["agent_version"]
    agents, if_deployed = load(recorded)
    if (agent := agents.get(name)) is None:
        hint = suggestion(name, agents) or f" It has {', '.join(sorted(agents))}."
        raise Refused(f'The code declares no agent "{name}".{hint}', code="no_agent")
    version = if_deployed if if_deployed and if_deployed == recorded else agent.version or if_deployed
    if recorded and version != recorded and not allow_version_change:
        this = f"is version {version}" if version else "declares none"
        raise Refused(
            f"The run is of version {recorded}, and this code {this}. "
            "Name the code that ran, or pass --allow-version-change.",
            code="version_changed",
        )
    return *recording.replay(agent), {"recorded": recorded, "replayed": version}
