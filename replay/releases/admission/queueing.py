"""Queueing a release's re-drives, held, in one statement however many they are."""

from __future__ import annotations

from typing import Any

from django.db import connection
from django.db.models import Case, F, Func, UUIDField, Value, When

from papayya.ledger import bulk
from papayya.ledger.models import Item
from papayya.runner import jobs
from papayya.runner.models import Job
from recovery.cohorts.sampling import spread
from replay.releases.admission.planning import Plan
from replay.releases.models import Release

_RANDOM_UUID = {
    "postgresql": "gen_random_uuid()",
    "sqlite": "lower(hex(randomblob(6))||'4'||substr(hex(randomblob(2)), 2)||'8'||substr(hex(randomblob(8)), 2))",
}


def queue_redrives(plan: Plan, release: Release, canary: int) -> int:
    """Returns how many. Re-drives run in the order of their keys, so those of the canary are inserted first."""
    current = [When(agent=agent, then=Value(version.pk)) for agent, version in plan.current.items()]
    columns: dict[str, Any] = {
        str(field.column): Value(default, field)
        for field in Item._meta.concrete_fields
        if (default := field.get_default()) is not None
    }
    columns |= {name: F(name) for name in ("project_id", "agent_id", "item_id", "tenant")}
    columns |= {
        "uuid": Func(template=_RANDOM_UUID[connection.vendor], output_field=UUIDField()),
        "replayed_from_id": F("pk"),
        "version_id": Case(*current) if release.latest and current else F("version_id"),
        "run_id": Value(release.run_id),
        "origin": Value(Item.Origin.RELEASE.value),
        "state": Value(Item.State.QUEUED.value),
    }
    first = spread(plan.releasable(), canary) if canary else []
    order: list[Any] = [Case(When(pk__in=first, then=0), default=1)] if first else []
    sources = plan.releasable().order_by(*order, "pk")
    bulk.insert_selected(Item, list(columns), sources.values_list(*columns.values()))
    return jobs.enqueue(Item.objects.filter(run=release.run_id), Job.Priority.REDRIVE, held=True)
