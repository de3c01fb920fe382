"""Stopping a run that has started."""

from __future__ import annotations

from django.db import transaction
from django.db.models import QuerySet

from papayya.core.errors import Refused
from papayya.ledger import audit, claims, locks, quota
from papayya.ledger.models import AgentVersion, Item, Run


@transaction.atomic
def cancel(run: Run, *, actor: str) -> int:
    """Cancel the items that have not started, and give their quota back. Returns how many there were."""
    if run.origin != Item.Origin.RUN or not run.started_at:
        message = f"Run {run} was not started by `papayya run`. To stop a release, use `papayya releases cancel`."
        raise Refused(message, code="conflict", status=409)
    locks.lock_items(run.project)
    # Held, so that an item whose worker dies does not start again. `cancel_returned` then takes it.
    held = run.items.filter(state=Item.State.RUNNING, origin=Item.Origin.RUN, held=False).update(held=True)
    cancelled = _cancel(run, run.items.filter(state=Item.State.QUEUED))
    if cancelled or held:
        audit.note(run.project, actor, "run.cancel", run.uuid, cancelled=cancelled)
    return cancelled


def cancel_returned() -> None:
    """Cancel the items of cancelled runs that a worker had claimed, and did not finish."""
    returned = Item.objects.filter(
        sequence=None,
        state=Item.State.QUEUED,
        version__in=AgentVersion.objects.exclude(home=""),  # with it, the index of open items is used to its depth
        held__in=[True],
        origin=Item.Origin.RUN,
    )
    for run in Run.objects.filter(pk__in=returned.values("run")):
        with transaction.atomic():
            locks.lock_items(run.project)
            _cancel(run, returned.filter(run=run))


def _cancel(run: Run, items: QuerySet[Item]) -> int:
    cancelled = items.update(state=Item.State.CANCELLED, **claims.UNCLAIMED)
    if run.usage:
        quota.give_back(run.usage, cancelled)
    return cancelled
