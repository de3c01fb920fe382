"""Pricing stored calls again, from their token counts alone."""

from __future__ import annotations

from django.db import transaction
from django.db.models import Count, Q, Sum

from papayya.core.record import TOKEN_KINDS
from papayya.ledger import bulk, locks
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Item, Repricing, Step

_AT_ONCE = 1_000


@transaction.atomic
def reprice_some(job: Repricing) -> None:
    """One batch. The job's row holds the place, and is deleted when no call is left."""
    locks.lock_items(job.project)
    row = Repricing.objects.filter(pk=job.pk)
    if (after := row.values_list("after", flat=True).first()) is None:
        return
    # `contains` takes in the model's dated and prefixed names; the pricer decides which line each one gets.
    calls = Step.objects.filter(item__project=job.project, billable=True, model__contains=job.model, pk__gt=after)
    batch = list(calls.order_by("pk").values("id", "item", "model", "seller", "cost", *TOKEN_KINDS)[:_AT_ONCE])
    pricer = Pricer(job.project)
    changed = [(call, cost) for call in batch if (cost := pricer.cost(call)) != call["cost"]]
    bulk.update_rows(Step, [{"id": call["id"], "cost": cost} for call, cost in changed])
    sums = (
        Step.objects.filter(item__in={call["item"] for call, _ in changed})
        .values_list("item")
        .annotate(total=Sum("cost"), gaps=Count("pk", filter=Q(billable=True, cost=None)))
    )
    bulk.update_rows(Item, [{"id": item, "cost": total, "unpriced": gaps} for item, total, gaps in sums])
    if len(batch) < _AT_ONCE:
        row.delete()
    else:
        row.update(after=batch[-1]["id"])
