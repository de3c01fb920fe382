"""The JSON of repairs, for the OpenAPI schema. `papayya.core.repair` writes it."""

from typing import Any

from papayya.core.repair.contracts import TESTS
from papayya.core.repair.sources import Source
from papayya.core.repair.tracing import Unresolved
from papayya.site.api.documents import Named, fields_of

_TEXT = (str, None)
_TABLE = Named("ValueTable", ([[Any]], {"*": Any}))
_CHOICE = {"from?": str, "values?": _TABLE}

# Code generators refuse a union that holds itself, so the shapes inside a shape are not described.
SHAPE = Named("PayloadShape", (str, [Any], {"*": Any}))
JSON_SCHEMA = Named("JsonSchema", {"*": Any})
EXPECTED = Named(
    "ExpectedShape",
    {
        "type?": [str],
        "format?": str,
        "properties?": {"*": "ExpectedShape"},
        "required?": [str],
        "additionalProperties?": (bool, "ExpectedShape"),
        "items?": "ExpectedShape",
        "default?": Any,
    },
)
CONTRACT = Named(
    "RepairContract",
    {
        "status_range": ([int], None),
        "require_acceptance": bool,
        "object_type": _TEXT,
        "object_type_path": _TEXT,
        "assertions": [{"name": str, "path": str, "is": set(TESTS)}],
        "optional": [str],
        "data_keys": [str],
    },
)
CHOICES = Named("Choices", {"*": _CHOICE})
NEW_CHOICES = Named("NewChoices", {"*": (str, _CHOICE, None)})
OPERATION = Named(
    "RepairOperation",
    {
        "op": str,
        "path?": str,
        "from?": str,
        "to?": str,
        "replace?": [str],
        "key?": str,
        "value?": Any,
        "values?": _TABLE,
    },
)
CANDIDATE = Named("Candidate", ([OPERATION], {"vocabulary?": int, "operations": [OPERATION], "*": Any}))
ADAPTER = Named(
    "Adapter",
    {
        **dict.fromkeys(("papayya_adapter_version", "vocabulary"), int),
        **dict.fromkeys(("integration", "version", "proposal", "dataset"), str),
        "operations": [OPERATION],
    },
)
_UNRESOLVED = {("optional?" if key == "optional" else key): form for key, form in fields_of(Unresolved).items()}
_TRACED = {"sources": [Source], "unresolved": [Named("Unresolved", _UNRESOLVED)]}
MANIFEST = Named(
    "DatasetManifest",
    {
        "version": int,
        **dict.fromkeys(("dataset", "incident", "integration", "basis", "content_sha256"), str),
        "evidence": {"snapshot", "timeline"},
        "evidence_count": int,
        "redaction_policy": {"name": str, "data_keys": [str], "object_type_path": _TEXT},
        **_TRACED,
        "observations": [str],
        "erased?": bool,
    },
)
_FIXTURE = {"observation": str, "status_code": (int, None), "accepted": bool, "object_type": _TEXT, "cases": [int]}
_BUILT: dict[str, Any] = {
    "expected_shape": EXPECTED,
    "contract": CONTRACT,
    **_TRACED,
    "fixtures": [_FIXTURE],
    "cases": [{"input": Any, "expected": Any, "gaps": {"*": str}, "doubts?": {"*": str}}],
    "controls": [{"name": str, "inputs": [Any]}],
}
# An erased dataset has nothing but its version.
CONTENT = Named("DatasetContent", {"version": int, "erased?": bool} | {f"{key}?": _BUILT[key] for key in _BUILT})
_RESULT: dict[str, Any] = {
    "outcome": {"pass", "fail", "error"},
    "passed": bool,
    "error": _TEXT,
    "failed_checks": [str],
    "mismatches": [str],
    "mismatch_total": int,
}
REPORT = Named(
    "ReplayReport",
    {
        "version": int,
        "vocabulary": int,
        "adapter_version": str,
        "passed": bool,
        "complete": bool,
        "counts": dict.fromkeys(("pass", "fail", "error"), int),
        "unproven": [str],
        "controls": [{"name": str} | _RESULT],
        "results": [{"observation": str} | _RESULT],
    },
)
REPORTS: dict[str, Any] = {"proposed?": REPORT, "current?": REPORT}
# The candidate of a rejected proposal is whatever was sent.
RESULT = Named("DecisionResult", {"manifest": MANIFEST, "candidate": Any, "waiting?": [str]} | REPORTS)
