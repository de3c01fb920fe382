"""The ten verification checks, run afresh. None of them reads the spec, the manifest or the stored report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

from papayya.core.text import counted
from papayya.evidence.audit import spans
from papayya.evidence.format import ids
from papayya.evidence.format.findings import Fault, Finding, short
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import EXECUTION, GROUNDING, PLAN, PLANNING, VERIFICATION
from papayya.evidence.format.reading import Json, Trace

if TYPE_CHECKING:
    from papayya.evidence.producers.registry import Producer

# The severities that each policy keeps. Every failure that the format defines so far is an error.
POLICIES = {"strict": ("error", "warning", "info"), "audit": ("error", "warning", "info"), "permissive": ("error",)}
_VERSIONS = {
    "schema_version": (1, 2),
    "runtime_protocol_version": (1,),
    "canonicalization_version": (1,),
    "fingerprint_algo": ("sha256",),
}


class Subject(NamedTuple):
    plan: Json | None
    trace: Trace
    folder: Folder
    producer: Producer


class Check(NamedTuple):
    name: str
    invariant_id: str | None
    boundary: str
    faults: Callable[[Subject], Iterator[str | Fault]]

    def run(self, subject: Subject, policy: str) -> list[Finding]:
        faults = (Fault(fault) if isinstance(fault, str) else fault for fault in self.faults(subject))
        found = (
            Finding(
                PLANNING if fault.file == PLAN else self.boundary,
                fault.file,
                self.name,
                fault.message,
                fault.kind,
                fault.invariant_id or self.invariant_id,
            )
            for fault in faults
        )
        return [finding for finding in found if finding.severity in POLICIES[policy]]


def checks_for(producer: Producer) -> list[Check]:
    return [
        Check("core_invariants", "INV-SCH-001", EXECUTION, _core_invariants),
        Check("tool_linkage", "INV-TLK-001", EXECUTION, lambda subject: _unanswered(subject.trace)),
        Check("claim_justifications", "INV-LNK-001", VERIFICATION, _justifications),
        Check("derived_claim_grounding", "INV-GRD-001", VERIFICATION, _grounding),
        Check("reasoning_trace", None, VERIFICATION, _reasoning_trace),
        Check("insufficient_reasoning", None, VERIFICATION, _insufficient_reasoning),
        Check("finalize_present", "INV-ORD-001", VERIFICATION, _finalize_present),
        Check(producer.steps_check, "INV-ORD-001", VERIFICATION, lambda s: producer.step_faults(s.plan, s.trace)),
        Check("evidence_hashes", "INV-EVD-001", GROUNDING, lambda s: spans.evidence_faults(s.folder, s.trace)),
        Check("support_spans", "INV-EVD-001", GROUNDING, lambda s: spans.span_faults(s.folder, s.trace)),
    ]


def plan_faults(plan: Json) -> Iterator[str]:
    graph = {node["id"]: node["dependencies"] for node in plan["nodes"]}
    yield from _repeated("node", plan["nodes"])
    for id, dependencies in graph.items():
        for lacking in (each for each in dependencies if each not in graph):
            yield f"Node {short(id)} depends on {short(lacking)}, which is not in the plan."
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        yield "The plan's dependencies form a cycle."


def _core_invariants(subject: Subject) -> Iterator[str | Fault]:
    plan, trace = subject.plan, subject.trace
    yield from (Fault(message, PLAN) for message in (plan_faults(plan) if plan else ()))
    for name, supported in _VERSIONS.items():
        if trace.header[name] not in supported:
            yield f"The trace's {name} is {short(trace.header[name])}, which is not supported."
    if wrong := next(((n, event) for n, event in enumerate(trace.events) if event["idx"] != n), None):
        yield f"Event {wrong[0]} is numbered {short(wrong[1]['idx'])}."
    yield from _repeated("call", trace.calls)
    yield from _repeated("evidence", trace.evidence)
    called: set[str] = set()
    unfinished: Counter[str] = Counter()
    names = {}
    for event in trace.events:
        if "call" in event:
            called.add(event["call"]["id"])
            names[event["step_id"]] = f' ("{short(event["call"]["tool_name"])}")'
        elif "result" in event and event["result"]["call_id"] not in called:
            yield f"The result at event {short(event['idx'])} follows no call {short(event['result']['call_id'])}."
        elif "evidence" in event and not event["step_id"]:
            yield f"The evidence at event {short(event['idx'])} belongs to no step."
        elif event["kind"] == "step_started":
            unfinished[event["step_id"]] += 1
        elif "output" in event and event["step_id"] in unfinished:
            unfinished[event["step_id"]] -= 1
    yield from _unanswered(trace)
    planned = {node["id"] for node in plan["nodes"]} if plan else unfinished
    for id, count in unfinished.items():
        if id not in planned:
            yield f"Step {short(id)}{names.get(id, '')} ran, and is not in the plan."
        if count > 0:
            yield f"Step {short(id)}{names.get(id, '')} started, and never finished."


def _repeated(noun: str, records: list[Json]) -> Iterator[str]:
    counts = Counter(record["id"] for record in records)
    return (f"The {noun} id {short(id)} is used {count} times." for id, count in counts.items() if count > 1)


def _unanswered(trace: Trace) -> Iterator[str]:
    answered = {result["call_id"] for result in trace.results}
    for call in trace.calls:
        if call["id"] not in answered:
            yield f'The call {short(call["id"])} to "{short(call["tool_name"])}" has no result.'


def _justifications(subject: Subject) -> Iterator[str]:
    trace = subject.trace
    known = {
        "claim": {claim["id"] for claim in trace.claims},
        "evidence": {evidence["id"] for evidence in trace.evidence},
        "tool_call": {result["call_id"] for result in trace.results},
    }
    for claim in trace.claims:
        for support in claim["supports"]:
            if support["ref_id"] not in known[support["kind"]]:
                what = f"{support['kind'].replace('_', ' ')} {short(support['ref_id'])}"
                yield f"Claim {short(claim['id'])} rests on the {what}, which is not in the trace."


def _grounding(subject: Subject) -> Iterator[str | Fault]:
    least = subject.trace.min_supports
    for claim in subject.trace.derived:
        cited, name = ids.citations(claim), f"Claim {short(claim['id'])}"
        if not cited:
            yield f"{name} is derived from no evidence."
        elif len(cited) < least:
            message = f"{name} has {counted(len(cited), 'evidence support')}, and the policy asks for {short(least)}."
            yield Fault(message, invariant_id="INV-GRD-002")
        if ids.markers(claim) != set(cited):
            yield f"{name} cites other evidence in its statement than in its supports."


def _reasoning_trace(subject: Subject) -> Iterator[str]:
    for claim in subject.trace.derived:
        stated = ids.stated_result_hash(claim)
        if type(stated) is not str or len(stated) != 64 or stated != subject.producer.result_hash(subject.trace, claim):
            yield f"The result hash of claim {short(claim['id'])} is not the one in the trace's header."


def _insufficient_reasoning(subject: Subject) -> Iterator[str]:
    if bool(subject.trace.derived) == subject.producer.abstains(subject.trace):
        both = "derives a claim, and also says that it has none"
        yield f"The run {both if subject.trace.derived else 'derives no claim, and does not say so'}."


def _finalize_present(subject: Subject) -> Iterator[str]:
    if subject.trace.final is None:
        yield "The trace has no final output."
