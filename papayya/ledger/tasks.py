from __future__ import annotations

import time
from datetime import timedelta

from django.utils import timezone

from papayya.core import limits
from papayya.core.merging import INCOMPLETE
from papayya.ledger.costs.repricing import reprice_some
from papayya.ledger.models import Item, Project, Repricing
from papayya.ledger.recording.ingest import ingest
from papayya.site.celery import after_commit, periodic

SILENCE = timedelta(hours=1)
_REPRICING_SECONDS = 10


@periodic(60)
def finish_silent_items() -> None:
    """An item that runs in someone else's process and has sent nothing for SILENCE ends as incomplete."""
    silent = Item.objects.filter(
        sequence=None, state=Item.State.RUNNING, origin=Item.Origin.SDK, updated_at__lt=timezone.now() - SILENCE
    )
    error = {"type": INCOMPLETE, "message": "The item stopped reporting before it finished.", "category": "timeout"}
    for project in Project.objects.filter(pk__in=silent.values("project")):
        rows = silent.filter(project=project).values_list("uuid", "agent__name")[: limits.BATCH_ITEMS]
        ingest(project, [{"id": str(id), "agent": agent, "error": error} for id, agent in rows])


@periodic(60)
def reprice() -> None:
    deadline = time.monotonic() + _REPRICING_SECONDS
    while job := Repricing.objects.select_related("project").order_by("pk").first():
        if time.monotonic() > deadline:
            after_commit(reprice)
            return
        reprice_some(job)
