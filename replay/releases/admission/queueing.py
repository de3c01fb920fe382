"""Queueing a release's re-drives, held, in a few statements however many they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Case, F, Func, IntegerField, Max, OuterRef, QuerySet, Subquery, UUIDField, Value, When

from papayya.ledger import bulk
from papayya.ledger.models import Item
from papayya.runner import jobs
from papayya.runner.models import Job
from recovery.models import PreviewMember
from replay.releases.admission.planning import Plan
from replay.releases.models import Member, Release

_RANDOM_UUID = {
    "postgresql": "gen_random_uuid()",
    "sqlite": "lower(hex(randomblob(6))||'4'||substr(hex(randomblob(2)), 2)||'8'||substr(hex(randomblob(8)), 2))",
}


def queue_redrives(
    plan: Plan, release: Release, sources: QuerySet[Item], *, first: Sequence[int] = (), most: int | None = None
) -> int:
    """Returns how many. Re-drives run in the order of their keys, so those of the sources in `first` come first."""
    last = release.run.items.aggregate(last=Max("pk", default=0))["last"]
    order: list[Any] = [Case(When(pk__in=first, then=0), default=1)] if first else []
    if not _insert_items(plan, release, sources.order_by(*order, "pk"), most):
        return 0
    redrives = release.run.items.filter(pk__gt=last)
    _insert_members(plan, release, redrives)
    Item.objects.filter(pk__in=redrives.values("replayed_from")).update(triage=Item.Triage.REPLAYED)
    return jobs.enqueue(redrives, Job.Priority.REDRIVE, held=True)


def _insert_items(plan: Plan, release: Release, sources: QuerySet[Item], most: int | None) -> int:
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
    return bulk.insert_selected(Item, list(columns), sources.values_list(*columns.values())[:most])


def _insert_members(plan: Plan, release: Release, redrives: QuerySet[Item]) -> None:
    own = PreviewMember.objects.filter(preview=plan.preview, item=OuterRef("replayed_from"))
    columns: dict[str, Any] = {
        "release_id": Value(release.pk),
        "source_id": "replayed_from",
        "redrive_id": "pk",
        "symptom": Subquery(own.values("symptom")),
        **{f"before_{name}": f"replayed_from__{name}" for name in ("triage", "outcome", "cost", "unpriced")},
        "verdict": Value(Member.Verdict.PENDING.value),
        "reason": Value(""),
        "after_outcome": Value(""),
        "after_unpriced": Value(0, IntegerField()),
        "changes": Value(""),
        "reused": Value(0, IntegerField()),
        "saved_unpriced": Value(0, IntegerField()),
    }
    bulk.insert_selected(Member, list(columns), redrives.order_by("replayed_from").values_list(*columns.values()))
