"""Scheduled purges, by age."""

from __future__ import annotations

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from papayya.ledger import audit
from papayya.ledger.models import Project
from papayya.operations import purging
from papayya.operations.models import Purge, Retention


def of(project: Project) -> Retention:
    return Retention.objects.filter(project=project).first() or Retention(project=project)


@transaction.atomic
def change(project: Project, *, actor: str, **days: int | None) -> Retention:
    retention, _ = Retention.objects.update_or_create(project=project, defaults=days)
    audit.note(project, actor, "retention.change", project, **days)
    return retention


class DryRun(NamedTuple):
    deleted: Purge  # the figures of whole items
    emptied: int  # other items, which stay and lose their payloads
    spared: int


def dry_run(project: Project, payload_days: int | None, item_days: int | None) -> DryRun:
    """What these settings would take from the project now. Nothing changes."""
    now = timezone.now()

    def plan(days: int | None, payloads_only: bool) -> Purge:
        if not days:
            return Purge()
        return purging.plan(project, older_than=now - timedelta(days=days), payloads_only=payloads_only)

    deleted = plan(item_days, False)
    if not payload_days or (item_days and item_days <= payload_days):
        return DryRun(deleted, 0, deleted.spared)
    old, older = plan(payload_days, True), plan(item_days, True)
    return DryRun(deleted, old.items - older.items, deleted.spared + old.spared - older.spared)


def start_what_is_due() -> None:
    busy = Purge.objects.filter(finished_at=None, created_by=audit.SYSTEM).values("project")
    for retention in Retention.objects.exclude(project__in=busy).select_related("project"):
        for days, payloads_only in ((retention.item_days, False), (retention.payload_days, True)):
            if days:
                terms = {"older_than": timezone.now() - timedelta(days=days), "payloads_only": payloads_only}
                if purging.has_work(Purge(project=retention.project, **terms)):
                    purging.start(retention.project, actor=audit.SYSTEM, **terms)
