"""A sample that shows the variety of a cohort, rather than its first page."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from papayya.ledger.models import Item

Candidate = tuple[int, str, str, int]  # key, tenant, reason, turn


def spread(items: QuerySet[Item], limit: int) -> list[int]:
    """The keys of up to `limit` items, oldest first. Each pair of tenant and reason gives one item a turn."""
    turns = items.annotate(turn=Window(RowNumber(), partition_by=[F("tenant"), F("reason")], order_by="pk"))
    rows = turns.order_by("turn", "pk").values_list("pk", "tenant", "reason", "turn")
    chosen: list[int] = []
    for _, turn in groupby(rows.iterator(), lambda row: row[3]):
        if len(chosen) == limit:
            break
        chosen += _varied(list(turn), limit - len(chosen))
    return sorted(chosen)


def _varied(candidates: list[Candidate], room: int) -> list[int]:
    """When a turn does not fit, tenants and reasons that it has not yet shown go first."""
    tenants: set[str] = set()
    reasons: set[str] = set()
    chosen: dict[int, None] = {}
    preferences: list[Callable[[str, str], bool]] = [
        lambda tenant, reason: tenant not in tenants and reason not in reasons,
        lambda tenant, reason: reason not in reasons,
        lambda tenant, reason: tenant not in tenants,
        lambda tenant, reason: True,
    ]
    for preferred in preferences:
        for pk, tenant, reason, _ in candidates:
            if len(chosen) < room and preferred(tenant, reason):
                chosen[pk] = None
                tenants.add(tenant)
                reasons.add(reason)
    return list(chosen)
