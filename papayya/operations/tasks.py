from __future__ import annotations

import time

from django.utils import timezone

from papayya.operations import purging, retention
from papayya.operations.models import Heartbeat, Purge
from papayya.operations.readiness import HEARTBEAT_SECONDS
from papayya.site.celery import UPKEEP, WORK, after_commit, periodic

_PURGING_SECONDS = 10


@periodic(HEARTBEAT_SECONDS)
def upkeep_heartbeat() -> None:
    Heartbeat(UPKEEP, timezone.now()).save()


@periodic(HEARTBEAT_SECONDS, queue=WORK)
def work_heartbeat() -> None:
    Heartbeat(WORK, timezone.now()).save()


@periodic(60)
def purge() -> None:
    deadline = time.monotonic() + _PURGING_SECONDS
    while job := Purge.objects.filter(finished_at=None).select_related("project").order_by("pk").first():
        if time.monotonic() > deadline:
            after_commit(purge)
            return
        purging.advance(job)


@periodic(3600)
def apply_retention() -> None:
    retention.start_what_is_due()
    after_commit(purge)
