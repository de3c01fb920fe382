from __future__ import annotations

from django.utils import timezone

from papayya.operations.models import Heartbeat
from papayya.operations.readiness import HEARTBEAT_SECONDS
from papayya.site.celery import UPKEEP, WORK, periodic


@periodic(HEARTBEAT_SECONDS)
def upkeep_heartbeat() -> None:
    Heartbeat(UPKEEP, timezone.now()).save()


@periodic(HEARTBEAT_SECONDS, queue=WORK)
def work_heartbeat() -> None:
    Heartbeat(WORK, timezone.now()).save()
