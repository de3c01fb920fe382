"""Runs that have not started. They hold no quota, and no selection sees their items."""

from __future__ import annotations

import contextlib
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from papayya.core import limits
from papayya.core.errors import Refused, not_found
from papayya.ledger.models import Item, Run

LIFE = timedelta(hours=24)


def lock(run: Run) -> Run:
    """Puts staging, starting and discarding in order. Returns the fresh row."""
    if locked := Run.objects.select_for_update(no_key=True).filter(pk=run.pk).first():
        return locked
    raise not_found(f"The draft {run} was deleted. Submit the file again.")


def discard(run: Run) -> None:
    """A batch at a time. What is left at any moment cannot start, as its total no longer matches."""
    while True:
        with transaction.atomic():
            if run.origin != Item.Origin.RUN or lock(run).started_at:
                raise Refused(f"Run {run} has started, and only a draft can be deleted.", code="conflict", status=409)
            batch = list(run.items.filter(state=Item.State.STAGED).values_list("pk", flat=True)[: limits.BATCH_ITEMS])
            if not batch:
                if not run.items.exists():  # a sender may have recorded its own items under the same id
                    Run.objects.filter(pk=run.pk).delete()
                return
            Item.objects.filter(pk__in=batch).delete()


def discard_abandoned() -> None:
    for run in Run.objects.filter(origin=Item.Origin.RUN, started_at=None, created_at__lt=timezone.now() - LIFE):
        with contextlib.suppress(Refused):  # it was started or deleted just now
            discard(run)
