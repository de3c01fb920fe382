from __future__ import annotations

from typing import Any

from django.db.models import BigIntegerField, Count, ExpressionWrapper, F, Q, QuerySet, Sum

_SPLIT = 1_000_000


def total_cost(rows: QuerySet[Any], cost: str = "cost", unpriced: str = "unpriced") -> tuple[int | None, int]:
    """The picodollars of `rows`, or None if none was priced, and how many rows hold a call that was not priced."""
    # Summed in two halves, as one sum would overflow SQLite's integers at nine million dollars.
    high = ExpressionWrapper(F(cost) / _SPLIT, BigIntegerField())
    low = ExpressionWrapper(F(cost) - high * _SPLIT, BigIntegerField())
    sums = rows.aggregate(high=Sum(high), low=Sum(low), gaps=Count("pk", filter=Q(**{f"{unpriced}__gt": 0})))
    return (None if sums["high"] is None else int(sums["high"]) * _SPLIT + int(sums["low"])), sums["gaps"]
