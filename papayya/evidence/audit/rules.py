"""What each boundary asks beyond the ten checks: that ids follow from content, and that the files agree."""

from __future__ import annotations

import re
from collections.abc import Iterator

from papayya.core.sealing import digest
from papayya.core.text import clip
from papayya.evidence.format import ids, layout
from papayya.evidence.format.findings import CORRUPTION, REASONING, Finding, short
from papayya.evidence.format.layout import (
    EXECUTION,
    GROUNDING,
    INPUT,
    META,
    PLAN,
    PLANNING,
    REPORT,
    SPEC,
    TRACE,
    VERIFICATION,
)
from papayya.evidence.format.reading import Json, Run, Trace
from papayya.evidence.producers.registry import Producer, spec_fault

_COMPUTED_SPEC_ID = re.compile("spec_v1_[0-9a-f]{64}")


def findings(run: Run, producer: Producer, passed: dict[str, bool | None]) -> Iterator[Finding]:
    """`passed` holds the fresh result of each check."""
    if run.spec and _COMPUTED_SPEC_ID.fullmatch(run.spec["id"]):  # an author's own id cannot be verified
        yield from _identity(SPEC, "spec", run.spec, ids.own_id("spec", run.spec))
    if problem := spec_fault(run, producer):
        yield Finding(INPUT, SPEC, "shape", f"{SPEC} has the wrong shape: {problem}.", REASONING)
    if run.plan:
        for node in run.plan["nodes"]:
            yield from _identity(PLAN, "node", node, ids.node_id(node))
        yield from _identity(PLAN, "plan", run.plan, ids.own_id("plan", run.plan))
        if run.spec and not problem:
            for message in _plan_differences(run.spec, run.plan, producer):
                yield Finding(PLANNING, PLAN, "plan_matches_spec", message, REASONING)
    if run.trace:
        yield from _execution(run, run.trace)
        for path, problem in producer.provenance_faults(run.folder, run.trace):
            yield Finding(GROUNDING, path, "provenance", f"{path} {problem}.")
        yield from _claims(run.trace)
    if run.report:
        yield from _report(run.report, passed)
    if run.meta:
        yield from _meta(run, run.meta)


def _identity(file: str, noun: str, record: Json, fresh: str) -> Iterator[Finding]:
    if record["id"] != fresh:
        message = f"The {noun} {short(record['id'])} has content whose id is {short(fresh)}, so it was changed."
        yield Finding(layout.OWNERS[file], file, "content_identity", message)


def _plan_differences(spec: Json, plan: Json, producer: Producer) -> Iterator[str]:
    nodes = plan["nodes"]
    due = producer.plan_for(spec, plan, nodes[0]["parameters"].get("preset") if nodes else None)
    for key in ("spec_id", "problem"):
        if plan[key] != due[key]:
            yield f"The plan's {key} is not the spec's."
    names, due_names = ([node_name(node) for node in each["nodes"]] for each in (plan, due))
    if names != due_names:
        has, due_text = clip(", ".join(names)), clip(", ".join(due_names))
        yield f"The plan has the actions [{has}], and the spec asks for [{due_text}]."
        return
    for position, (node, due_node) in enumerate(zip(nodes, due["nodes"], strict=True)):
        if node["dependencies"] != [before["id"] for before in nodes[max(position - 1, 0) : position]]:
            yield f'The action "{short(names[position])}" must depend on the one before it, and on no other.'
        if any(node["step"][key] != due_node["step"][key] for key in ("kind", "tool_requests")):
            yield f'The action "{short(names[position])}" does not make the tool requests that the spec asks for.'


def node_name(node: Json) -> str:
    return str(node["parameters"].get("label", node["kind"]))


def _execution(run: Run, trace: Trace) -> Iterator[Finding]:
    yield from _identity(TRACE, "trace", trace.header, ids.trace_id(trace.header, trace.events))
    for call in trace.calls:
        yield from _identity(TRACE, "call", call, ids.call_id(call))
    for evidence in trace.evidence:
        yield from _identity(TRACE, "evidence", evidence, ids.evidence_id(evidence))
    for claim in trace.claims:
        yield from _identity(TRACE, "claim", claim, ids.own_id("claim", claim))
    for noun, document in (("spec", run.spec), ("plan", run.plan)):
        if document and (named := trace.header[f"{noun}_id"]) != document["id"]:
            message = f"The trace is of the {noun} {short(named)}, and {noun}.json holds {short(document['id'])}."
            yield Finding(EXECUTION, TRACE, "same_run", message)
    tools = {call["id"]: call["tool_name"] for call in trace.calls}
    for result in (each for each in trace.results if not each["success"]):
        message = f'The call to "{short(tools.get(result["call_id"]))}" failed: {clip(result["error"] or "no reason")}'
        yield Finding(EXECUTION, TRACE, "tool_success", f"{message.rstrip('.')}.", REASONING)


def _claims(trace: Trace) -> Iterator[Finding]:
    for claim in trace.derived:
        if ids.stated_result_hash(claim) != ids.result_hash(claim):
            message = f"The result hash of claim {short(claim['id'])} does not follow from its statement and supports."
            yield Finding(VERIFICATION, TRACE, "result_hash", message, REASONING)
    validated = {id for output in trace.outputs for id in output.get("validated_claim_ids", ())}
    rejected = {id for output in trace.outputs for id in output.get("rejected_claim_ids", ())}
    rejected |= {claim["id"] for claim in trace.claims if claim["status"] == "rejected"}
    for id in (trace.final or {}).get("final_claim_ids", ()):
        if id in rejected or id not in validated:
            fate = "rejected" if id in rejected else "never validated"
            message = f"Claim {short(id)} is in the final output, and was {fate}."
            yield Finding(VERIFICATION, TRACE, "final_claims", message, REASONING)


def _report(report: Json, passed: dict[str, bool | None]) -> Iterator[Finding]:
    yield from _identity(REPORT, "report", report, ids.report_id(report))
    stored = {check["name"]: check["passed"] for check in report["checks"]}
    words = {True: "passed", False: "failed", None: "was not run"}
    for name, fresh in passed.items():
        if fresh is not None and stored.get(name) != fresh:
            message = f"{REPORT} says that {name} {words[stored.get(name)]}, and afresh it {words[fresh]}."
            yield Finding(VERIFICATION, REPORT, "stored_report", message, REASONING)


def _meta(run: Run, meta: Json) -> Iterator[Finding]:
    descriptor = meta["runtime_descriptor"]
    due: list[tuple[str, object, str]] = [
        ("run_id", ids.run_id(meta), "what its content gives"),
        ("runtime_fingerprint", digest(descriptor), "that of its descriptor"),
        ("runtime", {"kind": descriptor["kind"], "mode": descriptor["mode"]}, "that of its descriptor"),
    ]
    for noun, document in (("spec", run.spec), ("plan", run.plan), ("trace", run.trace and run.trace.header)):
        if document:
            due.append((f"{noun}_id", document["id"], f"the {noun}'s"))
    if run.trace:
        due.append(("runtime_fingerprint", run.trace.metadata.get("runtime_fingerprint"), "the trace's"))
        if type(in_header := run.trace.metadata.get("run_meta")) is dict:
            due.append(("seed", in_header.get("seed"), "the trace's"))
    for key, value, whose in due:
        if meta[key] != value:
            yield Finding(layout.PACKAGING, META, "run_meta", f"The {key} in {META} is not {whose}.", CORRUPTION)
