from __future__ import annotations

import time
from datetime import timedelta

from django.utils import timezone

from papayya.core import limits
from papayya.core.merging import INCOMPLETE
from papayya.ledger.costs.repricing import reprice_some
from papayya.ledger.counts import tallies
from papayya.ledger.models import Backfill, Item, Project, Repricing, Scan
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.search.backfill import backfill
from papayya.site.celery import after_commit, periodic

SILENCE = timedelta(hours=1)
_TURN_SECONDS = 10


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
    deadline = time.monotonic() + _TURN_SECONDS
    while job := Repricing.objects.select_related("project").order_by("pk").first():
        if time.monotonic() > deadline:
            after_commit(reprice)
            return
        reprice_some(job)


@periodic(30)
def backfill_documents() -> None:
    deadline, job = time.monotonic() + _TURN_SECONDS, Backfill.objects.first()
    for _ in backfill(job.below) if job else ():
        if time.monotonic() > deadline:
            after_commit(backfill_documents)
            return


@periodic(30)
def tally_blocks() -> None:
    deadline = time.monotonic() + _TURN_SECONDS
    for project, number in tallies.waiting():
        if time.monotonic() > deadline:
            after_commit(tally_blocks)
            return
        tallies.tally(project, number)


@periodic(3600)
def expire_scans() -> None:
    Scan.objects.filter(created_at__lt=timezone.now() - timedelta(days=1)).delete()
