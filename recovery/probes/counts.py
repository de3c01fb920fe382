"""Counting every proposal at once, from facts.

Items with one outline have the same shapes. So one query groups the items by outline, and one item of each group
answers every condition that shapes decide. A second query counts all the other conditions, such as those on sizes.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Case, Count, F, Min, Q, Value, When

from papayya.core.conditions import Condition
from papayya.core.facts import Facts
from papayya.ledger.matching import step_matches
from papayya.ledger.models import Item, Project, Shape, Step
from recovery.standing import handed_back

Scope = Mapping[str, Any]  # lookups on items


class Group(NamedTuple):
    steps: list[Facts]  # with no size or count
    triaged: bool
    items: int


@dataclass
class ProposalCounts:
    """The items that ran one step."""

    groups: list[Group] = field(default_factory=list)
    measured: dict[Condition, Counter[bool]] = field(default_factory=dict)  # by whether they are triaged

    def count(self, condition: Condition | None = None) -> tuple[int, int]:
        """The untriaged and the triaged items."""
        if condition in self.measured:
            found = self.measured[condition]
        else:
            found = Counter[bool]()
            for group in self.groups:
                if condition is None or any(map(condition.holds, group.steps)):
                    found[group.triaged] += group.items
        return found[False], found[True]


def count_by_label(scope: Scope, agent: int, wanted: Mapping[str, Collection[Condition]]) -> dict[str, ProposalCounts]:
    """`wanted` has the conditions that will be counted for each label. Those that are `in_shape` may be left out."""
    counts = {label: ProposalCounts() for label in wanted}
    project = Project.objects.get(agents=agent)
    back = list(Item.objects.filter(handed_back(project), project=project, agent=agent).values_list("pk", flat=True))
    rows = _shapes_by_outline(scope, back)
    facts = _facts_of(list({shape for *_, shape in rows}), list(wanted))
    groups: dict[tuple[str, int, str, int], list[Facts]] = defaultdict(list)
    for one, triage, items, shape in rows:
        if shape in facts:
            groups[facts[shape].label, one, triage, items].append(facts[shape])
    for (label, _, triage, items), steps in groups.items():
        counts[label].groups.append(Group(steps, bool(triage), items))

    asked = [(label, condition) for label in wanted for condition in wanted[label] if not condition.in_shape]
    for (label, condition), found in zip(asked, _measure(scope, agent, asked, back), strict=True):
        counts[label].measured[condition] = found
    return counts


def _mark(path: str, back: list[int]) -> Any:
    """The triage mark of the item at `path`, or none if a release has handed it `back`."""
    mark = F(f"{path}triage")
    return Case(When(Q(**{f"{path}pk__among": back}), then=Value("")), default=mark) if back else mark


def _shapes_by_outline(scope: Scope, back: list[int]) -> list[tuple[int, str, int, int]]:
    """For each shape of each group: one of its items, their triage, their number, and the shape."""
    groups = (
        Item.objects.filter(**scope)
        .values("outline", mark=_mark("", back))
        .annotate(items=Count("*"), one=Min("pk"))
        .order_by()
    )
    select, parameters = groups.query.sql_with_params()
    with connection.cursor() as cursor:  # the ORM cannot join to an aggregate
        cursor.execute(
            f"SELECT DISTINCT g.one, g.mark, g.items, s.shape_id FROM ({select}) g "
            f"JOIN {Step._meta.db_table} s ON s.item_id = g.one",
            parameters,
        )
        return cursor.fetchall()


def _facts_of(shapes: list[int], labels: list[str]) -> dict[int, Facts]:
    return {shape.pk: shape.facts() for shape in Shape.objects.filter(pk__among=shapes, label__in=labels)}


def _measure(scope: Scope, agent: int, asked: list[tuple[str, Condition]], back: list[int]) -> list[Counter[bool]]:
    found = [Counter[bool]() for _ in asked]
    if tests := [step_matches(agent, label, condition) for label, condition in asked]:
        counts = {f"n{at}": Count("item", distinct=True, filter=test) for at, test in enumerate(tests)}
        steps = Step.objects.filter(
            reduce(operator.or_, tests), **{f"item__{name}": value for name, value in scope.items()}
        )
        for triage, *numbers in steps.values_list(_mark("item__", back)).annotate(**counts).order_by():
            for counter, number in zip(found, numbers, strict=True):
                counter[bool(triage)] += number
    return found
