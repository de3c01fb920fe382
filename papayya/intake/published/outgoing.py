"""Our items, searches and releases, in the forms that the published client reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from papayya.core import money
from papayya.core import record as rec
from papayya.core.text import counted
from papayya.core.times import iso
from papayya.ledger.models import Item
from recovery.probes.search import Search
from replay.releases.models import Release

_UNDEPLOYED = ("agent_gone", "no_version")


def run_of(item: Item) -> dict[str, Any]:
    return member_of(item) | {"checkpoints": list(checkpoints_of(item))}


def member_of(item: Item) -> dict[str, Any]:
    record = _record(item)
    error = rec.error_of(record)
    exact = record.get("input_source") != "first_checkpoint_snapshot" and not rec.input_problem(record)
    # The client falls back on the first checkpoint's input only if this key is absent.
    given = {"input": record["input"]} if exact and "input" in record else {}
    return (
        _about(item)
        | given
        | {
            "id": str(item.uuid),
            "run_id": str(item.uuid),
            "agent": item.agent.name,
            "metadata": record.get("metadata"),
            "parent_run_id": record.get("parent_run_id"),
            "status": status_of(item),
            "output": rec.output_of(record),
            "error": error and f"{error['type']}: {error.get('message', '')}",
            "error_category": error and error.get("category", "code"),
            "worst_outcome_status": item.outcome or Item.Outcome.OK,
            "budget_consumed_usd": _dollars(item.cost),
            "created_at": item.created_at.isoformat(),
            "updated_at": item.updated_at.isoformat(),
        }
    )


def status_of(item: Item) -> str:
    if item.state != Item.State.FINISHED:
        return item.state
    return "failed" if item.outcome == Item.Outcome.FAILED else "completed"


def checkpoints_of(item: Item) -> Iterator[dict[str, Any]]:
    record = _record(item)
    attempts: Counter[str] = Counter()
    listed = record["steps"][:-1] if rec.last_step(record) else record["steps"]
    for position, (step, row) in enumerate(zip(listed, item.steps.all(), strict=False)):
        label, output, llm = step["label"], rec.holder(listed, position).get("output"), step.get("llm", {})
        attempts[label] += 1
        tokens = [count for count in (row.input_tokens, row.output_tokens) if count is not None]
        yield _about(item) | {
            "label": label,
            "execution_token": step.get("key") or f"{label}|{attempts[label]}",
            "attempt": attempts[label],
            "result": output,
            # The client rebuilds an item's input from this, and knows nothing of values that were cut or redacted.
            "input_snapshot": None if "input_loss" in step else step.get("input"),
            "output_snapshot": output,
            "duration_ms": round(step.get("duration_ms", 0)),
            "outcome_status": row.shape.outcome,
            "outcome_reason": row.shape.reason or None,
            "cost_usd": _dollars(row.cost),
            "llm_model": row.model or None,
            "llm_prompt_tokens": row.input_tokens,
            "llm_completion_tokens": row.output_tokens,
            "llm_total_tokens": sum(tokens) if tokens else None,
            "llm_stop_reason": llm.get("provider_stop_reason") or llm.get("stop_reason"),
            "completed_at": step.get("completed_at") or (item.finished_at or item.updated_at).isoformat(),
            "retry_count": 0,
            **dict.fromkeys(("metadata", "llm_provider_shape", "tainted_by", "tainted_reason", "retry_reason")),
        }


def proposals_of(search: Search) -> dict[str, Any]:
    proposals = [
        {
            "probe": str(each.probe.uuid),
            "label": each.probe.label,
            "condition": each.condition.name,
            "field_key": each.condition.key or None,
            "count": each.count,
            "why": each.probe.why,
        }
        for each in search.proposals
        if each.condition
    ]
    return {
        "agent": search.example.agent.name,
        "partition_key": search.example.tenant or None,
        "from": iso(search.since),
        "to": iso(search.until),
        "proposals": proposals,
        "refusals": [{"label": no.label, "condition": no.condition, "reason": no.reason} for no in search.refusals],
        "window_note": " ".join(search.notes),
    }


def released_of(release: Release) -> dict[str, Any]:
    columns = {
        "source_id": "source__uuid",
        "new_run_id": "redrive__uuid",
        "item_id": "source__item_id",
        "agent": "source__agent__name",
        "agent_version": "redrive__version__name",
        "source_outcome": "before_outcome",
    }
    rows = release.members.order_by("pk").values_list("before_cost", *columns.values())
    members = [dict(zip(columns, row, strict=True), source_cost_usd=_dollars(cost)) for cost, *row in rows]
    notes = [f"Release {release}. Costs are estimates.", *release.notes]
    if unpriced := release.members.filter(before_unpriced__gt=0).count():
        notes.append(f"{counted(unpriced, 'item')} had calls that could not be priced, which show as 0.")
    return {
        "released": release.released,
        "cohort_total": release.preview.total,
        "members": members,
        "skipped_not_terminal": release.skipped["running"],
        "skipped_agent_missing": sum(release.skipped[cause] for cause in _UNDEPLOYED),
        "cost_note": " ".join(notes),  # the client has no other place for the skips that it does not know
    }


def _about(item: Item) -> dict[str, Any]:
    version = item.version.name if item.version else None
    return {"item_id": item.item_id or None, "agent_version": version, "partition_key": item.tenant or None}


def _record(item: Item) -> Any:
    """A re-drive has none until it has run."""
    return item.record.load() if hasattr(item, "record") else {"steps": []}


def _dollars(pico: int | None) -> float:
    return float(money.usd(pico) or 0)
