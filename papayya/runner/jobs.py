"""Putting items on the queue, taking them off it, and finding the versions that have work."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet, Value
from django.utils import timezone

from papayya.ledger import bulk
from papayya.ledger.models import AgentVersion, Item
from papayya.runner.models import WAITING, Job


def enqueue(items: QuerySet[Item], priority: Job.Priority, *, held: bool = False) -> int:
    columns = ("item_id", "version_id", "run_id", "priority", "held", "attempts")
    rows = items.values_list("pk", "version", "run", Value(priority.value), Value(held), Value(0))
    return bulk.insert_selected(Job, columns, rows)


def cancel(jobs: QuerySet[Job]) -> int:
    """Cancel their items. The caller holds `locks.lock_items`, as does whoever changes a job."""
    Item.objects.filter(pk__in=jobs.values("item")).update(state=Item.State.CANCELLED)
    return jobs.delete()[0]


def waiting() -> QuerySet[Job]:
    # Naming every priority lets the index be used to its depth.
    return Job.objects.filter(WAITING, priority__in=Job.Priority.values)


def deployed() -> QuerySet[AgentVersion]:
    return AgentVersion.objects.filter(home=AgentVersion.Home.SERVER, bundle__isnull=False)


def open_versions(among: QuerySet[AgentVersion]) -> Any:
    """Those that have room for another lease. Each is annotated with its number of `workers`."""
    live = Q(leases__expires_at__gte=timezone.now())
    return among.annotate(
        workers=Count("leases", filter=live & Q(leases__capacity__gt=0)),
        exclusive=Count("leases", filter=live & Q(leases__capacity__isnull=True)),
    ).filter(exclusive=0, workers__lt=F("concurrency"))


def waiting_versions(within: float = 0, among: QuerySet[AgentVersion] | None = None) -> dict[int, int]:
    """The versions that could use another worker, with how many each has: by default, of the deployed ones.

    One that has none needs an item that is due `within` so many seconds. Any other needs one that is as long overdue.
    """
    jobs, now, margin = waiting().filter(version=OuterRef("pk")), timezone.now(), timedelta(seconds=within)
    versions = (deployed() if among is None else among).filter(
        Q(Exists(jobs.filter(not_before=None))) | Q(Exists(jobs.filter(not_before__lte=now + margin)))
    )
    found = dict(open_versions(versions).order_by("pk").values_list("pk", "workers"))
    behind = waiting().filter(Q(not_before=None) | Q(not_before__lte=now - margin))
    return {pk: workers for pk, workers in found.items() if not workers or behind.filter(version=pk).exists()}


def seconds_until_due(versions: list[int]) -> float | None:
    """Until the first paced item of `versions` may start."""
    paced = Job.objects.filter(WAITING, priority=Job.Priority.REDRIVE, not_before__isnull=False)
    firsts: list[datetime | None] = [
        paced.filter(version=version).aggregate(first=Min("not_before"))["first"] for version in versions
    ]
    first = min(filter(None, firsts), default=None)
    return None if first is None else max(0.0, (first - timezone.now()).total_seconds())
