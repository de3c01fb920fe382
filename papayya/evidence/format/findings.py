"""What an audit finds, and what to do about each kind of thing."""

from __future__ import annotations

from typing import NamedTuple

from papayya.core.text import clip
from papayya.evidence.format.layout import TRACE

CORRUPTION, REASONING = "corruption", "reasoning"


class Finding(NamedTuple):
    boundary: str
    file: str
    check: str
    message: str
    kind: str = CORRUPTION  # the bytes are not what was sealed; otherwise they are, and the run itself is wrong
    invariant_id: str | None = None
    severity: str = "error"


class Fault(NamedTuple):
    """A failure that differs in some way from the usual one of its check."""

    message: str
    file: str = TRACE
    kind: str = REASONING
    invariant_id: str | None = None


class Unreadable(Exception):
    """Its message completes a sentence that starts with the file's name."""


def short(value: object) -> str:
    """An id or a hash, at a length that a person can compare."""
    text = str(value)
    return f"{clip(text[:-52], 60)}…" if len(text) >= 64 and text[-64:].isalnum() else clip(text, 80)


_NEW_RUN = "Then make a new run, and keep this one as it is."
_RESTORE = "Quarantine this copy, and restore the files at fault from a good one. Do not edit the manifest to match."
_STEPS = {
    "invariant_checksum": "Compare the plan, the order of the evidence and the runtime descriptor with a good copy.",
    "known_manifest": (
        "Treat this copy as edited, and use the one that was first sealed. "
        "If it is a corrected run, make it again with another seed, so that it has a run id of its own."
    ),
    "evidence_hashes": "Restore the pinned bytes from a good copy, or make a new run.",
    "provenance": "Restore the pinned corpus, index and provenance from a good copy. Until then it cannot be replayed.",
}
_STEPS_FOR_REASONING = {
    "shape": f"Correct whatever wrote this file. {_NEW_RUN}",
    "core_invariants": f"Give every action its dependencies and its finish, and every call its result. {_NEW_RUN}",
    "plan_matches_spec": f"Correct the planner, so that it plans each action and tool request of the spec. {_NEW_RUN}",
    "tool_linkage": f"Correct the runtime, so that calls, results and action ids match. {_NEW_RUN}",
    "tool_success": f"Correct the tool that failed, or what it was given. {_NEW_RUN}",
    "claim_justifications": f"Make each support refer to a claim, evidence or tool call that exists. {_NEW_RUN}",
    "derived_claim_grounding": f"Give each derived claim the policy's minimum of evidence, and cite it. {_NEW_RUN}",
    "support_spans": f"Correct both the byte interval and its snippet hash, in whatever made the claim. {_NEW_RUN}",
    "plan_agreement": f"Make the agent run the steps that it declares, or correct its steps=. {_NEW_RUN}",
    "final_claims": f"Keep rejected and unvalidated claims out of the final output. {_NEW_RUN}",
    "rebuilt_trace": "The proof path differs, even if the final text does not. `papayya replay` shows the diff.",
    "stored_replay": "A replay took another path than the run did. Compare replay/trace.jsonl with trace.jsonl.",
}


def next_step(finding: Finding, kind: str) -> str:
    if kind == CORRUPTION:
        return _STEPS.get(finding.check, _RESTORE)
    return _STEPS_FOR_REASONING.get(finding.check, f"Correct the reasoner or the runtime. {_NEW_RUN}")
