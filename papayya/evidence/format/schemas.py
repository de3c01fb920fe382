"""The shape of each file. Whatever passes here can be indexed by the checks without a second look.

A shape is a type, a tuple of alternatives, `[shape]` for a list, or a dict of fields. In a dict, a name that ends in
`?` may be left out, and `"*"` gives the shape of all the fields that are not named; without it they are faults.
"""

from __future__ import annotations

from typing import Any

from papayya.core.text import clip

NULL = type(None)
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", NULL: "null"}
_WORDS |= {dict: "an object", list: "a list"}
_OPEN: dict[str, Any] = {"*": object}
SPAN = range  # two whole numbers; whether they make sense is a check's to say

SPEC = {
    "id": str,
    "description": str,
    "constraints": dict,
    "expected_output_type": str,
    "expected": (dict, NULL),
    "version": (int, NULL),
}
_NODE = {
    "id": str,
    "kind": str,
    "dependencies": [str],
    "parameters": dict,
    "step": {"kind": str, "notes": (str, NULL), "tool_requests": [{"tool_name": str, "arguments": dict}]},
}
PLAN = {"id": str, "problem": str, "spec_id": str, "nodes": [_NODE], "edges": [[str]]}
HEADER = {
    "record": "trace_header",
    "id": str,
    "spec_id": str,
    "plan_id": str,
    "schema_version": int,
    "runtime_protocol_version": int,
    "canonicalization_version": int,
    "fingerprint_algo": str,
    "metadata": {
        "reasoning_policy?": {"min_supports_per_claim?": int, **_OPEN},
        "reasoning_trace?": {"claims?": {"*": str}, **_OPEN},
        "retrieval_provenance?": dict,
        "pins?": {"*": {"folder": bool, "files": {"*": str}}},
        **_OPEN,
    },
}
_SUPPORT = {
    "kind": ("evidence", "claim", "tool_call"),
    "ref_id": str,
    "span": SPAN,
    "snippet_sha256": str,
    "hash_algo": "sha256",
}
_ID_LISTS = ("evidence_ids", "claim_ids", "validated_claim_ids", "rejected_claim_ids", "final_claim_ids")
PAYLOADS: dict[str, dict[str, Any]] = {
    "step_started": {},
    "tool_called": {"call": {"id": str, "tool_name": str, "arguments": object, "step_id": str, "call_idx": int}},
    "tool_returned": {"result": {"call_id": str, "success": bool, "result": object, "error": (str, NULL)}},
    "evidence_registered": {
        "evidence": {"id": str, "uri": str, "span": SPAN, "chunk_id": str, "sha256": str, "content_path": str}
    },
    "claim_emitted": {
        "claim": {
            "id": str,
            "statement": str,
            "status": ("proposed", "validated", "rejected"),
            "confidence": (float, int, NULL),
            "claim_type": ("derived", "observed", "assumed"),
            "supports": [_SUPPORT],
            "structured": (dict, NULL),
        }
    },
    "step_finished": {"output": {"type": str, "label?": str, **{f"{name}?": [str] for name in _ID_LISTS}, **_OPEN}},
}
_LINE = {"record": "trace_event", "event": {"kind": tuple(PAYLOADS), **_OPEN}}
_EVENTS = {kind: {"idx": int, "kind": str, "step_id": (str, NULL), **payload} for kind, payload in PAYLOADS.items()}
REPORT = {"id": str, "checks": [{"name": str, "passed": bool, **_OPEN}], "failures": [dict], **_OPEN}
META = {
    **dict.fromkeys(("run_id", "spec_id", "plan_id", "trace_id", "runtime_fingerprint", "producer_version"), str),
    "invariant_checksum?": str,
    "preset": (str, NULL),
    "seed": (int, NULL),
    "runtime": dict,
    "runtime_descriptor": {"kind": str, "mode": str, "tools": [dict]},
    "schema_version": int,
    **_OPEN,
}
MANIFEST = {"*": str}


def event_fault(line: Any) -> str:
    return fault(line, _LINE) or fault(line["event"], _EVENTS[line["event"]["kind"]], "event")


def fault(value: Any, shape: Any, at: str = "") -> str:
    """The first way in which `value` is not of `shape`; empty if there is none."""
    if type(value) is shape or shape is object:
        return ""
    if type(shape) is dict and type(value) is dict:
        return _field_fault(value, shape, at)
    if type(shape) is list and type(value) is list:
        return next(filter(None, (fault(child, shape[0], f"{at}[{n}]") for n, child in enumerate(value))), "")
    if shape is SPAN:
        fits = type(value) is list and list(map(type, value)) == [int, int]
        return "" if fits else f"{at} must be two whole numbers"
    choices = shape if type(shape) is tuple else (shape,)
    if type(value) in choices or (type(value) is str and value in choices):
        return ""
    words = (f'"{c}"' if type(c) is str else _WORDS[c if type(c) is type else type(c)] for c in choices)
    return f"{at or 'the whole'} must be {' or '.join(words)}"


def _field_fault(value: dict[str, Any], shape: dict[str, Any], at: str) -> str:
    prefix = f"{at}." if at else ""
    for name in shape:
        if name not in value and name[-1] not in "?*":
            return f"{prefix}{name} is missing"
    for name, child in value.items():
        wanted = shape.get(name) or shape.get(f"{name}?") or shape.get("*")
        if wanted is None:
            return f"{prefix}{clip(name, 60)} is not a known field"
        if type(child) is not wanted and (found := fault(child, wanted, prefix + name[:60])):
            return found
    return ""
