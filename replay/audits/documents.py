"""An audit's report and a correction's exit criteria, for the OpenAPI schema. `papayya.evidence` writes them."""

from typing import Any

from papayya.evidence.audit.tracediff import SECTIONS
from papayya.evidence.format.layout import BOUNDARIES
from papayya.site.api.documents import Named

_TEXT, _JUDGED = (str, None), (bool, None)  # null where a file that it needs cannot be read
_CHANGE = Named(
    "TraceChange", {"event?": str, "step?": str, "path?": str, "change?": str, "before?": Any, "after?": Any}
)
_DIFF = Named(
    "TraceDiff",
    {
        "identical": bool,
        "same_final_answer": bool,
        "first_mismatch_idx": (int, None),
        **{section: [_CHANGE] for section in SECTIONS},
        "totals": dict.fromkeys(SECTIONS, int),
    },
)
_FINDING = {**dict.fromkeys(("boundary", "file", "check", "message", "kind", "severity"), str), "invariant_id": _TEXT}
_REPLAY = {
    "fingerprints": {"original": str, "replayed": str},
    "fingerprints_match": bool,
    "problems": [str],
    "diff": _DIFF,
    "note": str,
}
_VERDICT: dict[str, Any] = {
    "path": str,
    "ok": bool,
    "files": [str],
    **dict.fromkeys(("boundary", "kind", "run_id", "fingerprint", "manifest_digest"), _TEXT),
}

REPORT = Named(
    "AuditReport",
    {
        **_VERDICT,
        "version": int,
        "quarantined": bool,
        "next_step": _TEXT,
        "producer": {"name": str, "version": _TEXT},
        "description": _TEXT,
        "item": ({"id": str, "agent": str, "agent_version": _TEXT, "item_id": _TEXT, "partition_key": _TEXT}, None),
        "policy": str,
        "integrity": {
            "ok": bool,
            **dict.fromkeys(("manifest", "fingerprint", "checksum"), _JUDGED),
            **{state: [str] for state in ("altered", "absent", "untracked")},
        },
        "checks": [{"name": str, "invariant_id": _TEXT, "passed": _JUDGED}],
        "boundaries": dict.fromkeys(BOUNDARIES, _JUDGED),
        "findings": [Named("AuditFinding", _FINDING)],
        "total_findings": int,
        "replay": (_REPLAY, None),
        "stored_replay_diff": (_DIFF, None),
    },
)
RECOVERY = Named(
    "AuditRecovery",
    {
        "ok": bool,
        "unrelated?": _TEXT,
        "criteria": [{"name": str, "criterion": str, "passed": bool, "detail": str}],
        "old": _VERDICT | {"digest": str, "unchanged": bool, "preserved": bool, "intact": bool},
        "comparison": {
            "same_spec": bool,
            "boundaries": {name: {"old": _JUDGED, "new": _JUDGED} for name in BOUNDARIES},
            "files": {change: [str] for change in ("changed", "added", "removed")},
            "diff": (_DIFF, None),
        },
    },
)
