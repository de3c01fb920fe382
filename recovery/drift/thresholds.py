"""The floors and ceilings that a search by example takes from a baseline."""

from __future__ import annotations

from typing import NamedTuple

from django.db.models import Q

from papayya.ledger.models import Agent
from recovery.drift.detector import stored
from recovery.drift.detector.keys import MEASURES, TIGHT
from recovery.drift.models import Baseline


class Thresholds(NamedTuple):
    armed: bool
    seen: int  # 0 when there is no baseline yet
    by_kind: dict[str, int]


def thresholds_for(agent: Agent | int, label: str, tenant: str | None) -> Thresholds:
    """A tenant's own baseline, or else the pooled one. `""` is the items that have no tenant.

    For None, all tenants: the lowest floor and the highest ceiling, so that what is normal for anyone lies inside.
    """
    baselines = Baseline.objects.filter(agent=agent, label=label).defer("learned").order_by("pooled")
    found = list(baselines if tenant is None else baselines.filter(Q(pooled=True) | Q(tenant=tenant))[:1])
    learned: dict[str, list[int]] = {}
    for baseline in (baseline for baseline in found if baseline.armed):
        for name, levels in stored.loads(baseline.state)["norms"]["levels"].items():
            learned.setdefault(name, []).append(levels[TIGHT])
    by_kind = {name: (max if MEASURES[name].ceiling else min)(values) for name, values in learned.items()}
    return Thresholds(any(one.armed for one in found), max((one.seen for one in found), default=0), by_kind)
