"""Papayya's own runs: how an item's acts are written as a plan and a trace, and read back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from papayya.core.sealing import content_id, digest
from papayya.evidence.format import ids, layout, schemas
from papayya.evidence.format.findings import Unreadable, short
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.reading import Json, Trace, shaped

NAME, SPEC_TYPE, FORMAT = "papayya", "PapayyaItem", 1
NO_CLAIM = "No claim was made"
CONSTRAINTS = {
    **dict.fromkeys(("agent", "item"), str),
    **dict.fromkeys(("agent_version", "item_id", "partition_key"), (str, schemas.NULL)),
    "steps": [str],
    "steps_declared": bool,
    "min_supports_per_claim": int,
    "*": object,
}
_PINS = {"*": {"folder": bool, "files": {"*": str}}}
_DETAIL = {"parent?": int, "concurrent?": int, "error?": {"type": str, "*": str}, "*": object}
_FINISH = {"label": str, "detail": _DETAIL, "evidence_ids": [str], "claim_ids": [str], "pins": _PINS, "*": object}


class Act(NamedTuple):
    """One step. The last act of an item is its output."""

    label: str
    arguments: Any
    result: Any
    detail: Json  # `parent` is the position of the act that it ran inside; `concurrent` numbers a group
    evidence: list[Json]
    claims: list[Json]
    pins: dict[str, Json]


def plan_for(spec: Json) -> Json:
    notes = "declared" if spec["constraints"]["steps_declared"] else "observed"
    kinds = [*((label, "step") for label in spec["constraints"]["steps"]), ("output", "finalize")]
    steps = [
        ({"label": label}, {"kind": kind, "notes": notes, "tool_requests": [{"tool_name": label, "arguments": {}}]})
        for label, kind in kinds
    ]
    return ids.chain(spec["description"], spec["id"], steps)


def descriptor_for(spec: Json) -> Json:
    name, version = spec["constraints"]["agent"], spec["constraints"]["agent_version"]
    agent = {"name": name, "version": version, "config_fingerprint": content_id("toolcfg", {"name": name})}
    return {"kind": NAME, "mode": "live", "tools": [agent]}


def trace_for(spec: Json, plan: Json, acts: list[Act]) -> Trace:
    nodes = {node["parameters"]["label"]: node["id"] for node in plan["nodes"][:-1]}
    claims = {claim["id"]: claim for act in acts for claim in act.claims}
    events: list[Json] = []
    calls: Counter[str] = Counter()
    written: dict[str, Json] = {}
    for position, act in enumerate(acts):
        last = position == len(acts) - 1
        node = plan["nodes"][-1]["id"] if last else _node_of(acts, position, nodes)
        called, id = ids.call_event(node, calls[node], act.label, act.arguments)
        calls[node] += 1
        error = act.detail.get("error")
        said = error and f"{error['type']}: {error.get('message', '')}"
        result = {"call_id": id, "success": not error, "result": None if last else act.result, "error": said}
        of_step = [{"kind": "step_started"}, called, {"kind": "tool_returned", "result": result}]
        for kind, key, made in (
            ("evidence_registered", "evidence", act.evidence),
            ("claim_emitted", "claim", act.claims),
        ):
            for each in made:
                if each["id"] not in written:
                    of_step.append({"kind": kind, key: written.setdefault(each["id"], each)})
        output = {"type": "step", "label": act.label, "detail": act.detail, "pins": act.pins}
        output |= {"evidence_ids": [e["id"] for e in act.evidence], "claim_ids": [c["id"] for c in act.claims]}
        of_step.append({"kind": "step_finished", "output": output | (_ending(act, claims) if last else {})})
        events += [event | {"step_id": node} for event in of_step]
    descriptor = descriptor_for(spec)
    metadata = {
        "producer": {"name": NAME, "format": FORMAT},
        "run_meta": {"seed": None, "runtime_kind": descriptor["kind"], "mode": descriptor["mode"]},
        "reasoning_policy": {"min_supports_per_claim": spec["constraints"]["min_supports_per_claim"]},
        "reasoning_trace": {"claims": {id: ids.result_hash(claim) for id, claim in claims.items()}},
        "runtime_fingerprint": digest(descriptor),
        "invariant_checksum": ids.checksum(plan, [e["evidence"] for e in events if "evidence" in e], descriptor),
        "pins": {name: pin for act in acts for name, pin in act.pins.items()},
    }
    return ids.trace_of(plan, metadata, events)


def _ending(act: Act, claims: dict[str, Json]) -> Json:
    return {
        "type": "finalize",
        "final_answer": act.result,
        "final_claim_ids": list(claims),
        "validated_claim_ids": sorted(id for id, claim in claims.items() if claim["status"] == "validated"),
        "rejected_claim_ids": sorted(id for id, claim in claims.items() if claim["status"] != "validated"),
        "uncertainty": None if claims else NO_CLAIM,
    }


def lineage(acts: list[Act], position: int) -> list[int]:
    """The position of the act, then of each that it ran inside."""
    found = [position]
    while 0 <= (parent := acts[found[-1]].detail.get("parent", -1)) < len(acts) and len(found) < 100:
        found.append(parent)
    return found


def _node_of(acts: list[Act], position: int, nodes: dict[str, str]) -> str:
    """A step that the plan does not name belongs to the one that it ran inside, or else to no node of the plan."""
    labels = [acts[each].label for each in lineage(acts, position)]
    planned = next((nodes[label] for label in labels if label in nodes), None)
    return planned or ids.node_id({"kind": "unplanned", "dependencies": [], "parameters": {"label": labels[-1]}})


def acts_in(trace: Trace) -> list[Act]:
    evidence, claims = ({each["id"]: each for each in records} for records in (trace.evidence, trace.claims))
    results = {result["call_id"]: result["result"] for result in trace.results}
    acts, call = [], None
    for event in trace.events:
        call = event.get("call", call)
        if output := event.get("output"):
            shaped(output, _FINISH, f" at event {short(event['idx'])}")
            if call is None or call["id"] not in results:
                raise Unreadable(f'has no result for the step "{short(output["label"])}"')
            result = output.get("final_answer") if output["type"] == "finalize" else results[call["id"]]
            made = [evidence[id] for id in output["evidence_ids"] if id in evidence]
            stated = [claims[id] for id in output["claim_ids"] if id in claims]
            acts.append(Act(output["label"], call["arguments"], result, output["detail"], made, stated, output["pins"]))
            call = None
    if not acts or trace.outputs[-1] is not trace.final:
        raise Unreadable("does not end with a final output")
    return acts


def disagreements(plan: Json | None, trace: Trace) -> Iterator[str]:
    """Every planned step ran, and none ended before the one that it depends on, unless they ran at once."""
    if plan is None:
        return
    first: dict[str, tuple[int, Json]] = {}
    for position, event in enumerate(trace.events):
        if "output" in event:
            detail = event["output"].get("detail")
            if type(detail) is not dict:
                detail = {}
            # A step is placed by its own first end, rather than by that of a step inside it.
            if event["step_id"] not in first or ("parent" in first[event["step_id"]][1] and "parent" not in detail):
                first[event["step_id"]] = position, detail
    before = None
    for node in plan["nodes"]:
        name = short(node["parameters"].get("label"))
        if node["id"] not in first:
            yield f'The planned step "{name}" never ran.'
        elif "parent" not in (detail := first[node["id"]][1]):
            position, group = first[node["id"]][0], detail.get("concurrent")
            if before and position < before[1] and (group is None or group != before[2]):
                yield f'The step "{name}" ran before "{before[0]}", and is planned after it.'
            before = name, position, group


def pinned_files(trace: Trace) -> dict[str, str]:
    pins = trace.metadata.get("pins", {})
    return {f"provenance/{name}/{path}": sha for name, pin in pins.items() for path, sha in pin["files"].items()}


def pin_faults(folder: Folder, trace: Trace) -> Iterator[tuple[str, str]]:
    for path, sha256 in pinned_files(trace).items():
        if not layout.stays_inside(path):
            yield layout.TRACE, f'pins "{short(path)}", a path that does not stay in the directory'
        elif problem := folder.problem(path, sha256):
            yield path, problem
