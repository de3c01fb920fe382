"""The answers that the published client gets, for the OpenAPI schema. `outgoing.py` writes them."""

from typing import Any

from papayya.site.api.documents import Named

_TEXT, _COUNT = (str, None), (int, None)
_ABOUT = dict.fromkeys(("item_id", "agent_version", "partition_key"), _TEXT)
_STEP = Named(
    "PublishedStep",
    {
        **_ABOUT,
        **dict.fromkeys(("label", "execution_token", "outcome_status", "completed_at"), str),
        **dict.fromkeys(("attempt", "duration_ms", "retry_count"), int),
        **dict.fromkeys(("result", "input_snapshot", "output_snapshot", "metadata"), Any),
        **dict.fromkeys(("outcome_reason", "llm_model", "llm_stop_reason", "llm_provider_shape"), _TEXT),
        **dict.fromkeys(("tainted_by", "tainted_reason", "retry_reason"), _TEXT),
        **dict.fromkeys(("llm_prompt_tokens", "llm_completion_tokens", "llm_total_tokens"), _COUNT),
        "cost_usd": float,
    },
)
_MEMBER: dict[str, Any] = {
    **_ABOUT,
    **dict.fromkeys(("id", "run_id", "agent", "worst_outcome_status", "created_at", "updated_at"), str),
    **dict.fromkeys(("input?", "output", "metadata"), Any),
    **dict.fromkeys(("parent_run_id", "error", "error_category"), _TEXT),
    "status": str,
    "budget_consumed_usd": float,  # 0 when nothing was priced, since the client reads no null
}
_PROPOSAL = {"probe": str, "label": str, "condition": str, "field_key": _TEXT, "count": int, "why": str}
_RELEASED = {
    **dict.fromkeys(("source_id", "new_run_id", "item_id", "agent", "agent_version", "source_outcome"), str),
    "source_cost_usd": float,
}

RUN = Named("PublishedRun", _MEMBER | {"checkpoints": [_STEP]})
STEPS = Named("PublishedSteps", [_STEP])
SAVED = Named("PublishedSaved", {"run_id": str, "run_status": str})
ENDED = Named("PublishedEnded", {"run_id": str, "status": str})
SIGNAL = Named("PublishedSignal", {"id": str, "note": _TEXT})
PROJECTS = Named("PublishedProjects", [{"id": str, "name": str}])
COHORT = Named("PublishedCohort", {"members": [Named("PublishedMember", _MEMBER)], "total": int, "truncated": bool})
SEARCH = Named(
    "PublishedSearch",
    {
        **dict.fromkeys(("agent", "from", "to", "window_note"), str),
        "partition_key": _TEXT,
        "proposals": [_PROPOSAL],
        "refusals": [{"label": _TEXT, "condition": _TEXT, "reason": str}],
    },
)
RELEASE = Named(
    "PublishedRelease",
    {
        **dict.fromkeys(("released", "cohort_total", "skipped_not_terminal", "skipped_agent_missing"), int),
        "members": [_RELEASED],
        "cost_note": str,
    },
)
