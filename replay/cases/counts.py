"""How many of a case's items stand where, and what they cost."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import models
from django.db.models import Count, FloatField, Q, Sum, Value, When
from django.db.models.functions import Cast

from papayya.ledger.models import Item
from recovery.standing import OUTSTANDING, Standing, standing
from replay.cases.models import Case
from replay.releases.admission.planning import SKIPS, obstacles

MOST_TENANTS = 100
_SUMS = {
    "items": Count("pk"),
    "spent": Sum(Cast("cost", FloatField())),  # an estimate, and whole picodollars could overflow
    "not_priced": Count("pk", filter=Q(unpriced__gt=0)),
}


@dataclass
class Counts:
    tenant: str = ""
    standings: Counter[str] = field(default_factory=Counter)
    cost: int | None = None  # of the affected items, when they first ran
    redrive_cost: int | None = None
    unpriced: int = 0  # items and re-drives with a call that has no price

    @property
    def affected(self) -> int:
        return self.standings.total()

    @property
    def recovered(self) -> int:
        return self.standings[Standing.RECOVERED]

    @property
    def dismissed(self) -> int:
        return self.standings[Standing.DISMISSED]

    @property
    def outstanding(self) -> int:
        return sum(self.standings[word] for word in OUTSTANDING)

    @property
    def in_release(self) -> int:
        return self.standings[Standing.IN_RELEASE]

    @property
    def in_review(self) -> int:
        return self.standings[Standing.IN_REVIEW]

    @property
    def has_cost(self) -> bool:
        """Whether any model call was recorded, priced or not."""
        return self.cost is not None or self.redrive_cost is not None or self.unpriced > 0

    def spend(self, name: str, group: Mapping[str, Any]) -> None:
        self.unpriced += group["not_priced"]
        if group["spent"] is not None:
            setattr(self, name, (getattr(self, name) or 0) + round(group["spent"]))


def count(case: Case) -> tuple[Counts, list[Counts]]:
    """The totals, and each tenant's, with the most outstanding first."""
    total, tenants = Counts(), defaultdict[str, Counts](Counts)
    for group in with_standing(case).order_by().values("tenant", "standing").annotate(**_SUMS):
        tenants[group["tenant"]].tenant = group["tenant"]
        for counts in (total, tenants[group["tenant"]]):
            counts.standings[group["standing"]] += group["items"]
            counts.spend("cost", group)
    redrives = Item.objects.filter(replayed_from__in=case.items, state=Item.State.FINISHED)
    for group in redrives.order_by().values("tenant").annotate(**_SUMS):
        for counts in (total, tenants[group["tenant"]]):
            counts.spend("redrive_cost", group)
    return total, sorted(tenants.values(), key=lambda each: (-each.outstanding, -each.affected, each.tenant))


def with_standing(case: Case) -> Any:
    return case.items.annotate(standing=standing(case.project, case=case.uuid))


def with_obstacle(case: Case) -> Any:
    """Its items, each with its `standing`, and with the `obstacle` that would make a release skip it, or ""."""
    causes = [When(test, then=Value(cause)) for cause, test in obstacles(case.project).items()]
    settled = When(~Q(standing__in=(Standing.OPEN, Standing.ACKNOWLEDGED)), then=Value(""))
    return with_standing(case).annotate(obstacle=models.Case(settled, *causes, default=Value("")))


def blocked(case: Case) -> list[dict[str, Any]]:
    """The outstanding items that cannot be re-driven, counted by cause."""
    found = dict(with_obstacle(case).order_by().values_list("obstacle").annotate(Count("pk")))
    return [{"cause": cause, "why": why, "items": found[cause]} for cause, why in SKIPS.items() if cause in found]
