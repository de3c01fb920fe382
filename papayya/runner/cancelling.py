"""Stopping a run that has started."""

from __future__ import annotations

from django.db import transaction

from papayya.core.errors import Refused
from papayya.ledger import audit, locks, quota
from papayya.ledger.models import Item, Run
from papayya.runner import jobs
from papayya.runner.models import Job


@transaction.atomic
def cancel(run: Run, *, actor: str) -> int:
    """Cancel the items that have not started, and give their quota back. Returns how many there were."""
    if run.origin != Item.Origin.RUN or not run.started_at:
        message = f"Run {run} was not started by `papayya run`. To stop a release, use `papayya releases cancel`."
        raise Refused(message, code="conflict", status=409)
    locks.lock_items(run.project)
    # Held, so that an item whose worker dies does not start again. `cancel_returned` then takes it.
    held = run.jobs.filter(lease__isnull=False, held=False).update(held=True)
    cancelled = _cancel_the_unclaimed(run)
    if cancelled or held:
        audit.note(run.project, actor, "run.cancel", run.uuid, cancelled=cancelled)
    return cancelled


def cancel_returned(keys: list[int]) -> None:
    """Of the jobs that a worker has left unfinished, cancel those of cancelled runs. The caller holds the lock."""
    called_off = Job.objects.filter(pk__among=keys, priority=Job.Priority.RUN, held=True)
    for run in Run.objects.filter(pk__in=set(called_off.values_list("run", flat=True))):
        _cancel_the_unclaimed(run)


def _cancel_the_unclaimed(run: Run) -> int:
    cancelled = jobs.cancel(run.jobs.filter(lease=None))
    if run.usage:
        quota.give_back(run.usage, cancelled)
    return cancelled
