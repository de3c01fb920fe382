"""The items that `run` and `release` may execute, per project and UTC month."""

from __future__ import annotations

from datetime import date

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.ledger import audit, locks
from papayya.ledger.models import Project, Usage


def remaining(project: Project) -> int | None:
    """None when the project has no quota."""
    if project.monthly_quota is None:
        return None
    return max(0, project.monthly_quota - used(project))


def used(project: Project) -> int:
    return Usage.objects.filter(project=project, month=_month()).values_list("used", flat=True).first() or 0


@transaction.atomic
def set_quota(project: Project, items: int | None, *, actor: str) -> None:
    """What is already reserved still runs."""
    Project.objects.filter(pk=project.pk).update(monthly_quota=items)
    audit.note(project, actor, "quota.set", project, items=items)


def reserve(project: Project, items: int) -> Usage:
    """Reserve all of `items` or none, in the transaction that queues them."""
    left = remaining(locks.lock_admission(project))
    if left is not None and items > left:
        raise Refused(
            f"This needs quota for {counted(items, 'item')}, and this month has {left:,} left. Nothing was started. "
            "Select fewer, or raise the project's quota in the admin.",
            code="quota_exceeded",
            status=409,
            needed=items,
            remaining=left,
        )
    usage, _ = Usage.objects.get_or_create(project=project, month=_month())
    Usage.objects.filter(pk=usage.pk).update(used=F("used") + items)
    return usage


def give_back(usage: Usage, items: int) -> None:
    """Return quota to the month in which it was reserved."""
    Usage.objects.filter(pk=usage.pk).update(used=F("used") - items)


def _month() -> date:
    return timezone.now().date().replace(day=1)
