"""The one pass over facts that counts every proposal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from papayya.core.conditions import Condition
from papayya.core.facts import Facts
from papayya.ledger.models import Item, Shape, Step


@dataclass
class Tally:
    """The items that ran one step, grouped by what no proposed condition can tell apart."""

    groups: list[tuple[list[Facts], bool, int]] = field(default_factory=list)  # facts, triaged, items

    def count(self, condition: Condition | None = None) -> tuple[int, int]:
        """Untriaged and triaged items."""
        found = Counter[bool]()
        for steps, triaged, items in self.groups:
            if condition is None or any(map(condition.holds, steps)):
                found[triaged] += items
        return found[False], found[True]


def tally(scope: QuerySet[Item], agent: int, measures: Mapping[str, Collection[Condition]]) -> dict[str, Tally]:
    """For each label of `measures`, whose values are the size and count conditions that will be asked of it."""
    shapes = {shape.pk: shape for shape in Shape.objects.filter(agent=agent, label__in=list(measures))}
    steps = Step.objects.filter(item__in=scope).order_by("item")
    by_item: dict[Any, list[Facts]] = {}
    for item, triage, shape, size, count in steps.values_list("item", "item__triage", "shape", "size", "count"):
        if shape in shapes:
            by_item.setdefault((item, bool(triage), shapes[shape].label), []).append(shapes[shape].facts(size, count))
    tallies = {label: Tally() for label in measures}
    for (_, triaged, label), facts in by_item.items():
        tallies[label].groups.append((facts, triaged, 1))
    return tallies
