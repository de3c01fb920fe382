"""How each id and hash of the format is computed, for writing it and for checking it."""

from __future__ import annotations

import re
from typing import Any

from papayya.core.sealing import canonical, content_id, digest, sha
from papayya.evidence.format.reading import Json, Trace

_MARKER = re.compile(r"\[evidence:([^:\[\]\s]+:-?\d+--?\d+:[0-9a-f]{64})\]")


def own_id(prefix: str, record: Json) -> str:
    return content_id(prefix, {key: value for key, value in record.items() if key != "id"})


def with_id(prefix: str, record: Json) -> Json:
    return record | {"id": own_id(prefix, record)}


def node_id(node: Json) -> str:
    return content_id("node", {"kind": node["kind"], "deps": node["dependencies"], "params": node["parameters"]})


def call_id(call: Json) -> str:
    named = {"step_id": call["step_id"], "i": call["call_idx"], "tool": call["tool_name"], "args": call["arguments"]}
    return content_id("call", named)


def evidence_id(evidence: Json) -> str:
    return content_id("ev", {key: evidence[key] for key in ("uri", "sha256", "span", "chunk_id")})


def trace_id(header: Json, events: list[Json]) -> str:
    return own_id("trace", {key: value for key, value in header.items() if key != "record"} | {"events": events})


def run_id(meta: Json) -> str:
    return content_id("run", {key: meta[key] for key in ("spec_id", "preset", "seed", "runtime_fingerprint")})


def report_id(report: Json) -> str:
    return digest({"checks": report["checks"], "failures": report["failures"]})


def checksum(plan: Json, evidence: list[Json], descriptor: Json) -> str:
    return digest({"plan": plan, "evidence_order": [each["id"] for each in evidence], "runtime_descriptor": descriptor})


def citations(claim: Json) -> list[str]:
    cited = [support for support in claim["supports"] if support["kind"] == "evidence"]
    return [f"{s['ref_id']}:{s['span'][0]}-{s['span'][1]}:{s['snippet_sha256']}" for s in cited]


def markers(claim: Json) -> set[str]:
    return set(_MARKER.findall(claim["statement"]))


def result_hash(claim: Json) -> str:
    return sha(f"{claim['statement']}|{';'.join(citations(claim))}".encode("utf-8", "surrogatepass"))


def stated_result_hash(claim: Json) -> Any:
    return (claim["structured"] or {}).get("result_sha256")


def chain(problem: str, spec_id: str, steps: list[tuple[Json, Json]]) -> Json:
    """The plan in which each of `steps`, given as parameters and step, depends on the one before."""
    nodes: list[Json] = []
    for parameters, step in steps:
        node = {"kind": step["kind"], "dependencies": [n["id"] for n in nodes[-1:]], "parameters": parameters}
        nodes.append(node | {"id": node_id(node), "step": step})
    return with_id("plan", {"problem": problem, "spec_id": spec_id, "nodes": nodes, "edges": []})


def call_event(step_id: str, index: int, tool: str, arguments: Any) -> tuple[Json, str]:
    call = {"tool_name": tool, "arguments": arguments, "step_id": step_id, "call_idx": index}
    id = call_id(call)
    return {"kind": "tool_called", "step_id": step_id, "call": call | {"id": id}}, id


def trace_of(plan: Json, metadata: Json, events: list[Json], schema_version: int = 1) -> Trace:
    """Numbers the events, and heads them."""
    events = [event | {"idx": idx} for idx, event in enumerate(events)]
    header = {
        "record": "trace_header",
        "spec_id": plan["spec_id"],
        "plan_id": plan["id"],
        "schema_version": schema_version,
        "runtime_protocol_version": 1,
        "canonicalization_version": 1,
        "fingerprint_algo": "sha256",
        "metadata": metadata,
    }
    return Trace(header | {"id": trace_id(header, events)}, events)


def trace_bytes(trace: Trace) -> bytes:
    lines = [trace.header, *({"record": "trace_event", "event": event} for event in trace.events)]
    return b"".join(canonical(line) + b"\n" for line in lines)
