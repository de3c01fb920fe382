"""The floors and ceilings that a search by example borrows from a baseline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Q

from papayya.ledger.models import Agent
from recovery.drift.detector.limits import NEEDED
from recovery.drift.models import Baseline


@dataclass(frozen=True)
class Borrowed:
    armed: bool
    seen: int  # 0 when there is no baseline yet
    needed: int = NEEDED
    size_floor: int | None = None
    size_ceiling: int | None = None
    count_floor: int | None = None


def borrow(agent: Agent | int, label: str, tenant: str | None) -> Borrowed:
    """A tenant's own baseline, or else the pooled one. `""` is the items that have no tenant.

    For None, all tenants: the lowest floor and the highest ceiling, so that what is normal for anyone lies inside.
    """
    baselines = Baseline.objects.filter(agent=agent, label=label).defer("state", "learned").order_by("pooled")
    found = list(baselines if tenant is None else baselines.filter(Q(pooled=True) | Q(tenant=tenant))[:1])
    seen = max((baseline.seen for baseline in found), default=0)
    armed = [baseline for baseline in found if baseline.armed]
    return Borrowed(
        bool(armed),
        seen,
        size_floor=_outermost(min, (baseline.size_floor for baseline in armed)),
        size_ceiling=_outermost(max, (baseline.size_ceiling for baseline in armed)),
        count_floor=_outermost(min, (baseline.count_floor for baseline in armed)),
    )


def _outermost(pick: Callable[[list[int]], int], values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return pick(known) if known else None
