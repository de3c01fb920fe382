"""Counting and costing the items of a period. Neither query sorts items, which on SQLite would be most of its time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import Count, FloatField, Q, QuerySet, Sum, Value
from django.db.models.functions import Cast

from papayya.ledger.models import Item
from papayya.ledger.windows import Window
from papayya.site.admin.links import feed_url

_SUMS = {
    "items": Count("*"),
    **{outcome: Count("outcome", filter=Q(outcome=outcome)) for outcome in ("ok", "degraded", "failed")},
    "not_priced": Count("unpriced", filter=Q(unpriced__gt=0)),
    "spent": Sum(Cast("cost", FloatField())),  # an estimate, and whole picodollars could overflow
}


@dataclass
class PeriodTotals:
    terms: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    items: int = 0
    ok: int = 0
    degraded: int = 0
    failed: int = 0
    unpriced: int = 0
    cost: int | None = None

    def add(self, items: int, ok: int, degraded: int, failed: int, unpriced: int, cost: float | None) -> None:
        self.items += items
        self.ok += ok
        self.degraded += degraded
        self.failed += failed
        self.unpriced += unpriced
        if cost is not None:
            self.cost = (self.cost or 0) + round(cost)

    @property
    def not_ok(self) -> int:
        return self.degraded + self.failed

    @property
    def share(self) -> float | None:
        """Of those that have finished, the share that is not ok."""
        return self.not_ok / (self.ok + self.not_ok) if self.ok + self.not_ok else None

    @property
    def url(self) -> str:
        return feed_url(triage="any", **self.terms)


def by_bucket(items: QuerySet[Item], window: Window) -> Iterator[tuple[Any, ...]]:
    """One range of the index on time for each bucket. The statement is built once, as that takes as long as it runs."""
    sums = items.order_by().annotate(one=Value(1)).values("one").annotate(**_SUMS).values_list(*_SUMS)
    sql, parameters = sums.query.sql_with_params()
    with connection.cursor() as cursor:
        for bucket in range(window.buckets):
            ends = [connection.ops.adapt_datetimefield_value(window.start(n)) for n in (bucket, bucket + 1)]
            cursor.execute(f"{sql} AND created_at >= %s AND created_at < %s", [*parameters, *ends])
            yield cursor.fetchone()


def by_agent_and_tenant(items: QuerySet[Item], most: int, skip: int) -> tuple[dict[int, Any], dict[str, Any], int]:
    """Every agent's sums, those of the `most` worst tenants after `skip`, and the number of tenants, in one pass."""
    pairs, parameters = items.order_by().values_list("agent", "tenant").annotate(**_SUMS).query.sql_with_params()
    columns, sums = ", ".join(_SUMS), ", ".join(f"SUM({name})" for name in _SUMS)
    sql = f"""
        WITH pairs (agent, tenant, {columns}) AS ({pairs}),
        tenants (tenant, {columns}) AS (SELECT tenant, {sums} FROM pairs GROUP BY tenant),
        worst AS (SELECT * FROM tenants ORDER BY degraded + failed DESC, items DESC, tenant LIMIT %s OFFSET %s)
        SELECT (SELECT COUNT(*) FROM tenants), agent, NULL, {sums} FROM pairs GROUP BY agent
        UNION ALL SELECT NULL, NULL, worst.* FROM worst
    """
    agents, tenants, total = {}, {}, 0
    with connection.cursor() as cursor:
        cursor.execute(sql, [*parameters, most, skip])
        for count, agent, tenant, *counts, spent in cursor.fetchall():
            if agent is None:
                tenants[tenant] = (*map(int, counts), spent)
            else:
                agents[agent], total = (*map(int, counts), spent), count
    return agents, tenants, total
