"""The audit: integrity first, then every check afresh, then the earliest boundary that failed."""

from __future__ import annotations

from papayya.core.errors import Refused
from papayya.evidence.audit import rebuilding, rules
from papayya.evidence.audit.checks import POLICIES, Subject, checks_for, plan_faults
from papayya.evidence.audit.integrity import Integrity
from papayya.evidence.format.findings import CORRUPTION, REASONING, Finding, next_step
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import BOUNDARIES, GROUNDING, PLAN, PLANNING, REPLAY, VERIFICATION
from papayya.evidence.format.reading import Json, Run
from papayya.evidence.producers import items
from papayya.evidence.producers.registry import PAPAYYA, Producer, producer_of, spec_fault

REPORT_VERSION = 1
MOST_FINDINGS = 1_000  # listed; `total_findings` counts them all


class Examined:
    """A run, read, with its integrity judged: all that must be known before anything else is done with it."""

    def __init__(self, folder: Folder, known_manifest: str | None = None) -> None:
        self.folder, self.run = folder, Run(folder)
        self.producer = producer_of(self.run)
        self.integrity = Integrity(self.run, known_manifest)
        writer = self.run.trace.metadata.get("producer") if self.run.trace and self.integrity.ok else None
        if type(writer) is dict and type(writer.get("format")) is int and writer["format"] > items.FORMAT:
            raise Refused(f"A newer Papayya sealed {folder.name}. Upgrade to read it.", code="newer_format")

    def facts(self) -> Json:
        run, meta = self.run, self.run.meta or {}
        ours = self.producer is PAPAYYA and run.spec and not spec_fault(run, PAPAYYA) and run.spec["constraints"]
        named = ("agent", "agent_version", "item_id", "partition_key")
        return {
            "path": self.folder.name,
            "producer": {"name": self.producer.name, "version": meta.get("producer_version")},
            "run_id": meta.get("run_id"),
            "description": run.spec and run.spec["description"],
            "item": {"id": ours["item"], **{key: ours[key] for key in named}} if ours else None,
            "fingerprint": self.integrity.trace_digest,
            "manifest_digest": self.integrity.manifest_digest,
        }


def audit(examined: Examined, policy: str = "strict") -> Json:
    if policy not in POLICIES:
        raise Refused(f"The policy must be one of {', '.join(POLICIES)}.")
    run, producer, integrity = examined.run, examined.producer, examined.integrity
    checks, failures = verify(run, producer, policy)
    passed = {check["name"]: check["passed"] for check in checks}
    found = [*run.findings, *integrity.findings, *failures, *rules.findings(run, producer, passed)]
    replay, diverged = rebuilding.judge(run, producer) if integrity.ok else (None, [])
    stored_diff, stored_diverged = rebuilding.judge_stored(run)
    found = list(dict.fromkeys([*found, *diverged, *stored_diverged]))
    found.sort(key=lambda finding: (BOUNDARIES.index(finding.boundary), finding.kind != CORRUPTION))
    earliest = [finding for finding in found if finding.boundary == found[0].boundary]
    kind = found[0].kind if found and integrity.ok else CORRUPTION if found else None
    unjudged = {*([] if run.trace else [GROUNDING, VERIFICATION]), *([] if replay else [REPLAY])}
    failed = {finding.boundary for finding in found}
    return {
        "version": REPORT_VERSION,
        "ok": not found,
        "boundary": found[0].boundary if found else None,
        "kind": kind,
        "quarantined": not integrity.ok,
        "files": list(dict.fromkeys(finding.file for finding in earliest))[:MOST_FINDINGS],
        "next_step": next_step(found[0], kind) if kind else None,
        **examined.facts(),
        "policy": policy,
        "integrity": integrity.as_json(),
        "checks": checks,
        "boundaries": {name: False if name in failed else None if name in unjudged else True for name in BOUNDARIES},
        "findings": [finding._asdict() for finding in found[:MOST_FINDINGS]],
        "total_findings": len(found),
        "replay": replay,
        "stored_replay_diff": stored_diff,
    }


def verify(run: Run, producer: Producer, policy: str) -> tuple[list[Json], list[Finding]]:
    """Each check, with `passed` None if a file that it needs cannot be read; and their failures."""
    results: list[Json] = []
    failures = []
    for check in checks_for(producer):
        found = check.run(Subject(run.plan, run.trace, run.folder, producer), policy) if run.trace else []
        if run.plan and not run.trace and not results:  # the first check's rules for the plan need no trace
            found = [
                Finding(PLANNING, PLAN, check.name, m, REASONING, check.invariant_id) for m in plan_faults(run.plan)
            ]
        invariant_id = found[0].invariant_id if found else check.invariant_id
        passed = False if found else True if run.trace else None
        results.append({"name": check.name, "invariant_id": invariant_id, "passed": passed})
        failures += found
    return results, failures
