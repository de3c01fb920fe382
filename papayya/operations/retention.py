"""Scheduled purges, by age."""

from __future__ import annotations

from datetime import timedelta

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


def start_what_is_due() -> None:
    busy = Purge.objects.filter(finished_at=None, created_by=audit.SYSTEM).values("project")
    for retention in Retention.objects.exclude(project__in=busy).select_related("project"):
        for days, payloads_only in ((retention.item_days, False), (retention.payload_days, True)):
            if days:
                terms = {"older_than": timezone.now() - timedelta(days=days), "payloads_only": payloads_only}
                if purging.has_work(Purge(project=retention.project, **terms)):
                    purging.start(retention.project, actor=audit.SYSTEM, **terms)
