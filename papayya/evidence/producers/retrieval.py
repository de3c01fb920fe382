"""The five-step retrieval runs of bijux-canon-reason, rebuilt from their recorded results without its reasoner."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from papayya.core.sealing import evidence_record, sha
from papayya.evidence.format import ids, schemas
from papayya.evidence.format.findings import Unreadable, short
from papayya.evidence.format.reading import Json, Trace

STEPS = ("understand", "gather", "derive", "verify", "finalize")
INSUFFICIENT = "insufficient_evidence"
_RESULT = {
    "evidences": [{"uri": str, "text": str, "span": schemas.SPAN, "chunk_id": str, "*": object}],
    "*": object,
}


def plan_for(spec: Json, stored: Json, preset: Any) -> Json:
    """The notes are fixed texts of the producer's, so they are taken from the `stored` plan."""
    notes = {node["kind"]: node["step"]["notes"] for node in stored["nodes"]}
    constraints, requests = spec["constraints"], []
    if constraints.get("needs_retrieval"):
        arguments = {"query": str(constraints.get("query", spec["description"])), "top_k": _whole(spec, "top_k", 3)}
        requests.append({"tool_name": "retrieve", "arguments": arguments})
    steps = [
        ({"preset": preset}, {"kind": kind, "notes": notes.get(kind), "tool_requests": requests * (kind == "gather")})
        for kind in STEPS
    ]
    return ids.chain(spec["description"], spec["id"], steps)


def missing_steps(trace: Trace) -> Iterator[str]:
    present = {"derive" if output["type"] == INSUFFICIENT else output["type"] for output in trace.outputs}
    return (f"The trace has no output of the {kind} step." for kind in STEPS if kind not in present)


def rebuild(spec: Json, plan: Json, trace: Trace) -> tuple[Trace, list[str]]:
    """The trace that the recorded results lead to, and what is wrong with the claim, which is the recorded one."""
    gathered, texts, provenance = _gather(plan["nodes"][1], trace)
    least = max(1, _whole(spec, "min_supports_per_claim", 2))
    retrieved = sum(bool(content) for _, content in texts)
    claims = trace.claims[:1] if retrieved >= least else []
    claim_ids = [claim["id"] for claim in claims]
    valid = [claim["id"] for claim in claims if claim["supports"] or claim["claim_type"] == "assumed"]
    rejected = [id for id in claim_ids if id not in valid]
    too_few = {"type": INSUFFICIENT, "reason": INSUFFICIENT, "retrieved": retrieved, "required": least}
    question = spec["description"]
    outputs: list[Json] = [
        {"normalized_question": question.strip(), "assumptions": [], "task_type": "generic"},
        {"evidence_ids": [id for id, _ in texts], "retrieval_queries": [question], "retrieval_provenance": provenance},
        {"claim_ids": claim_ids} if retrieved >= least else too_few,
        {"validated_claim_ids": valid, "rejected_claim_ids": rejected, "missing_support_claim_ids": rejected},
        {
            "final_claim_ids": claim_ids,
            "final_answer": claims[0]["statement"] if claims else None,
            "uncertainty": None if claims else "No validated claim",
        },
    ]
    within = {"gather": gathered, "derive": [{"kind": "claim_emitted", "claim": claim} for claim in claims]}
    events = []
    for node, output in zip(plan["nodes"], outputs, strict=True):
        finish = {"kind": "step_finished", "output": {"type": node["kind"]} | output}
        of_step = [{"kind": "step_started"}, *within.get(node["kind"], ()), finish]
        events += [event | {"step_id": node["id"]} for event in of_step]
    problems = [problem for claim in claims for problem in _claim_problems(claim, dict(texts))]
    return ids.trace_of(plan, trace.metadata, events, trace.header["schema_version"]), problems


def _gather(node: Json, trace: Trace) -> tuple[list[Json], list[tuple[str, bytes]], Any]:
    events, texts, provenance = [], [], {}
    for request in node["step"]["tool_requests"]:
        called, id = ids.call_event(node["id"], 0, request["tool_name"], request["arguments"])
        result = next((result for result in trace.results if result["call_id"] == id), None)
        if result is None or not result["success"]:
            raise Unreadable(f"has no {'successful ' * bool(result)}result for the retrieve call {short(id)}")
        if problem := schemas.fault(result["result"], _RESULT, "result"):
            raise Unreadable(f"has a retrieve result of the wrong shape: {problem}")
        events += [called, {"kind": "tool_returned", "result": result}]
        provenance = result["result"].get("provenance", {})
        for item in result["result"]["evidences"]:
            content = item["text"].encode("utf-8", "surrogatepass")
            evidence = evidence_record(item["uri"], sha(content), item["span"], item["chunk_id"])
            events.append({"kind": "evidence_registered", "evidence": evidence})
            texts.append((evidence["id"], content))
    return events, texts, provenance


def _claim_problems(claim: Json, texts: dict[str, bytes]) -> Iterator[str]:
    if claim["id"] != ids.own_id("claim", claim):
        yield "The recorded claim's id does not follow from its content."
    if claim["claim_type"] == "derived" and ids.stated_result_hash(claim) != ids.result_hash(claim):
        yield "The recorded claim's result hash does not follow from its statement."
    if ids.markers(claim) != set(ids.citations(claim)):
        yield "The recorded claim cites other evidence in its statement than in its supports."
    for support in (each for each in claim["supports"] if each["kind"] == "evidence"):
        content = texts.get(support["ref_id"])
        if content is None or sha(content[slice(*support["span"])]) != support["snippet_sha256"]:
            yield f"The recorded claim quotes {short(support['ref_id'])}, and the recorded results hold no such text."


def _whole(spec: Json, name: str, default: int) -> int:
    try:
        return int(spec["constraints"].get(name, default))
    except (TypeError, ValueError):
        return default
