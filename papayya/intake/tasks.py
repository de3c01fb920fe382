from __future__ import annotations

import time

from django.utils import timezone

from papayya.core import limits
from papayya.intake import refusals
from papayya.intake.models import LoneCall
from papayya.intake.otlp import receiving
from papayya.ledger.models import Project
from papayya.ledger.tasks import SILENCE
from papayya.site.celery import after_commit, periodic

_SWEEP_SECONDS = 10


@periodic(3600)
def forget_old_counts() -> None:
    LoneCall.objects.filter(arrived_at__lt=timezone.now() - SILENCE).delete()
    refusals.forget_old()


@periodic(60)
def settle_silent_traces() -> None:
    deadline = time.monotonic() + _SWEEP_SECONDS
    while rows := list(
        receiving.overdue().order_by("arrived_at").values_list("project", "trace")[: limits.BATCH_ITEMS]
    ):
        if time.monotonic() > deadline:
            after_commit(settle_silent_traces)
            return
        for project in Project.objects.filter(pk__in={project for project, _ in rows}):
            receiving.give_up(project, list(dict.fromkeys(trace.hex for owner, trace in rows if owner == project.pk)))
