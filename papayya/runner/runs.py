"""A run is drafted, given its items in batches, and then started whole. Every call is safe to send again."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Min
from django.utils import timezone

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.record import error_of
from papayya.core.tags import clean_tags
from papayya.core.text import clip, counted, optional_identifier
from papayya.core.validation import check_reference
from papayya.ledger import audit, bulk, locks, quota
from papayya.ledger.lookup import find_agent
from papayya.ledger.models import Agent, AgentVersion, Item, ItemRecord, Project, Run
from papayya.ledger.totals import total_cost
from papayya.runner import drafts, jobs, workers
from papayya.runner.models import Job
from papayya.runner.tasks import nudge
from papayya.site.api.views import refuse_unknown

_MOST_REASONS = 10


@transaction.atomic
def draft(project: Project, agent_name: str, id: uuid.UUID) -> Run:
    """An empty run on the agent's current version."""
    agent = find_agent(project, agent_name)
    version = _runnable_version(agent)
    locks.lock_items(project)
    run, _ = Run.objects.get_or_create(
        project=project, uuid=id, defaults={"origin": Item.Origin.RUN, "version": version}
    )
    if run.origin != Item.Origin.RUN or run.version is None or run.version.agent_id != agent.pk:
        raise _conflict(f"Another run already has the id {id}. Choose a new one.")
    return run


def stage(run: Run, offset: int, rows: Sequence[Any]) -> None:
    """Store `rows` as the run's items from position `offset` on. A position that is already filled stays as it is."""
    if offset + len(rows) > limits.RUN_ITEMS:
        raise Refused(f"A run holds at most {limits.RUN_ITEMS:,} items. Split the file.", code="too_large", status=413)
    version = _version_of(run)
    items, bodies = {}, {}
    for position, row in enumerate(rows, offset):
        id = uuid.uuid5(run.uuid, str(position))
        try:
            names = _names(row)
            record = {"id": str(id), "agent": version.agent.name, "agent_version": version.name, **names}
            bodies[id] = ItemRecord.columns_for(_body(record, row))
        except Refused as error:
            raise Refused(f"items[{position - offset}]: {error.message}", code=error.code) from None
        items[id] = {
            "project_id": run.project_id,
            "uuid": id,
            "agent_id": version.agent_id,
            "version_id": version.pk,
            "run_id": run.pk,
            "item_id": names["item_id"] or "",
            "tenant": names["partition_key"] or "",
            "origin": Item.Origin.RUN.value,
            "state": Item.State.STAGED.value,
            "created_at": run.created_at + timedelta(microseconds=position),  # lists keep the file's order
        }
    named = Item.objects.filter(project=run.project_id, uuid__in=items)
    with transaction.atomic():
        started = drafts.lock(run).started_at
        known = set(named.values_list("uuid", flat=True))
        new = [item for id, item in items.items() if id not in known]
        if new and started:
            raise _conflict(f"Run {run} has started, and takes no more items. Make another run.")
        bulk.insert_rows(Item, new)
        keys = named.values_list("uuid", "pk")
        bulk.insert_rows(ItemRecord, [{"item_id": pk} | bodies[id] for id, pk in keys if id not in known])


@transaction.atomic
def start(run: Run, total: int, *, actor: str) -> Run:
    """Queue all `total` items and reserve their quota, or do neither."""
    version = _version_of(run)
    locks.lock_admission(run.project)
    run = drafts.lock(run)
    if run.started_at:
        return run
    _runnable_version(Agent.objects.get(pk=version.agent_id))
    jobs.enqueue(run.items.filter(state=Item.State.STAGED), Job.Priority.RUN)
    staged = run.items.filter(state=Item.State.STAGED).update(state=Item.State.QUEUED)
    if staged != total:
        raise _conflict(f"Run {run} holds {counted(staged, 'item')}, not {total:,}. Send the rest, then start it.")
    run.usage, run.started_at = quota.reserve(run.project, total), timezone.now()
    run.save(update_fields=["usage", "started_at"])
    audit.note(run.project, actor, "run.start", run.uuid, agent=version.agent.name, version=version.name, items=total)
    nudge()
    return run


def summary(run: Run) -> dict[str, Any]:
    states, counts = dict.fromkeys(Item.State.values, 0), dict.fromkeys(Item.Outcome.values, 0)
    for state, outcome, count in run.items.values_list("state", "outcome").annotate(Count("pk")):
        states[state] += count
        if outcome:
            counts[outcome] += count
    if run.origin in (Item.Origin.RUN, Item.Origin.RELEASE):  # an item that is claimed early counts as running
        unfinished = states["queued"] + states["running"]
        states["running"] = min(unfinished, run.jobs.filter(lease__isnull=False).count())
        states["queued"] = unfinished - states["running"]
    is_draft = run.origin == Item.Origin.RUN and not run.started_at
    state = "draft" if is_draft else "running" if states["queued"] or states["running"] else "finished"
    cost, unpriced = total_cost(run.items.all()) if state == "finished" else (None, 0)
    waits_for = [(run.version.agent.name, run.version.name)] if run.version and states["queued"] else []
    return {
        "state": state,
        "total": sum(states.values()),
        "queued": states["queued"],
        "running": states["running"],
        "cancelled": states["cancelled"],
        "counts": counts,
        "cost": cost,
        "unpriced": unpriced,
        "reasons": _reasons(run) if state == "finished" else [],
        "notes": workers.unattended(run.project, waits_for),
    }


def _reasons(run: Run) -> list[dict[str, Any]]:
    bad = run.items.filter(outcome__in=(Item.Outcome.DEGRADED, Item.Outcome.FAILED))
    groups = bad.values_list("outcome", "reason").annotate(n=Count("pk"), first=Min("pk")).order_by("-n", "first")
    reasons = []
    for outcome, reason, count, first in groups[:_MOST_REASONS]:
        example = Item.objects.select_related("record").get(pk=first)
        error = error_of(example.record.load()) if hasattr(example, "record") else None
        message = clip(error.get("message", ""), 500) if error else None
        reasons.append(
            {"outcome": outcome, "reason": reason, "count": count, "example": example.uuid, "message": message}
        )
    return reasons


def _runnable_version(agent: Agent) -> AgentVersion:
    if agent.archived_at:
        raise Refused(f'"{agent}" is archived. Deploy it again to run it.', code="agent_archived", status=409)
    if agent.current_version is None or not agent.current_version.home:
        message = f'"{agent}" has no deployed version. Run `papayya deploy` in its folder, or start `papayya worker`.'
        raise Refused(message, code="not_deployed", status=409)
    return agent.current_version


def _version_of(run: Run) -> AgentVersion:
    if run.origin != Item.Origin.RUN or run.version is None:
        raise _conflict(f"Run {run} was not made by `papayya run`, so it cannot be changed. Make another run.")
    return run.version


def _names(row: Any) -> dict[str, Any]:
    if type(row) is not dict or ("input" in row) == (row.get("input_ref") is not None):
        raise Refused('An item must be an object with an "input", or else with an "input_ref".')
    refuse_unknown(row, ("input", "input_ref", "item_id", "partition_key", "tags"), "field")
    names = {key: optional_identifier(row.get(key), key) for key in ("item_id", "partition_key")}
    return names | ({"tags": tags} if (tags := clean_tags(row.get("tags"))) else {})


def _body(record: dict[str, Any], row: dict[str, Any]) -> str:
    value, record = row.get("input", row.get("input_ref")), record | {"running": True, "steps": []}
    jsontext.check_depth(value)
    if "input" not in row:
        check_reference(value)
        return jsontext.dumps(record | {"input_source": "none", "input_ref": value})
    body = jsontext.dumps(record | {"input_source": "submitted_input", "input": value})
    if len(body) > limits.VALUE_BYTES and len(jsontext.dumps(value)) > limits.VALUE_BYTES:
        raise Refused(f"The input is over {limits.VALUE_BYTES // limits.MIB} MiB. Pass a reference to it instead.")
    return body


def _conflict(message: str) -> Refused:
    return Refused(message, code="conflict", status=409)
