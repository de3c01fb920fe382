"""Editing a project's rate card. Stored items are repriced by a task; a release keeps the figures that it has."""

from __future__ import annotations

from decimal import Decimal

from django.db import transaction

from papayya.core.errors import Refused, not_found
from papayya.core.text import identifier, suggestion
from papayya.ledger import audit, locks
from papayya.ledger.costs.prices import RATE_FIELDS
from papayya.ledger.models import Project, Rate, Repricing
from papayya.ledger.tasks import reprice
from papayya.site.celery import after_commit

MOST_RATES = 1_000


@transaction.atomic
def set_rate(project: Project, model: str, *, actor: str, **prices: Decimal | None) -> Rate:
    """`prices` are RATE_FIELDS, in dollars for a million tokens. The two for the cache may be left out."""
    model = identifier(model, "model")
    prices = dict.fromkeys(RATE_FIELDS) | prices
    if any(price is not None and price < 0 for price in prices.values()):
        raise Refused("A rate cannot be negative. Give dollars for a million tokens, or 0 for a free model.")
    locks.lock_items(project)
    if project.rates.exclude(model=model).count() >= MOST_RATES:
        raise Refused(f"A rate card holds {MOST_RATES:,} models at most. Remove one first.")
    rate, _ = Rate.objects.update_or_create(project=project, model=model, defaults=prices)
    audit.note(project, actor, "rate.set", model, **{name: str(p) for name, p in prices.items() if p is not None})
    _ask_for_repricing(project, model)
    return rate


@transaction.atomic
def remove_rate(project: Project, model: str, *, actor: str) -> None:
    locks.lock_items(project)
    if not project.rates.filter(model=identifier(model, "model")).delete()[0]:
        hint = suggestion(model, project.rates.values_list("model", flat=True))
        raise not_found(f'The rate card has no line for "{model}".{hint or " `papayya rates list` shows it."}')
    audit.note(project, actor, "rate.remove", model)
    _ask_for_repricing(project, model)


def _ask_for_repricing(project: Project, model: str) -> None:
    Repricing.objects.update_or_create(project=project, model=model, defaults={"after": 0})
    after_commit(reprice)
