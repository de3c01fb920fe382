"""Counting every proposal at once, exactly.

Items with one outline have the same shapes. So one query groups the items by outline, and one item of each group
answers every condition that shapes decide. A second query counts the conditions on sizes, and a third all the rest.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import BooleanField, Case, Count, ExpressionWrapper, F, Min, Q, QuerySet, Value, When

from papayya.core.conditions import Condition
from papayya.core.facts import Facts
from papayya.ledger.matching import step_matches
from papayya.ledger.models import Item, Shape, Step
from recovery.models import Probe
from recovery.standing import handed_back


class Place(NamedTuple):
    in_scope: bool  # otherwise it is another tenant's
    triaged: bool


class Group(NamedTuple):
    steps: list[Facts]  # with no size or count
    place: Place
    items: int


@dataclass
class ProposalCounts:
    """The items that ran one step."""

    groups: list[Group] = field(default_factory=list)
    measured: dict[Condition, Counter[Place]] = field(default_factory=dict)

    def count(self, condition: Condition | None = None) -> Counter[Place]:
        if condition in self.measured:
            return self.measured[condition]
        found = Counter[Place]()
        for group in self.groups:
            if condition is None or any(map(condition.holds, group.steps)):
                found[group.place] += group.items
        return found


def count_by_label(scope: Probe, wanted: Mapping[str, Collection[Condition]]) -> dict[str, ProposalCounts]:
    """`wanted` has the conditions on steps that will be counted for each label. Those `in_shape` may be left out."""
    counts = {label: ProposalCounts() for label in wanted}
    rows = _shapes_by_outline(scope)
    facts = _facts_of(list({shape for *_, shape in rows}), list(wanted))
    groups: dict[tuple[str, int, Place, int], list[Facts]] = defaultdict(list)
    for one, in_scope, triage, items, shape in rows:
        if shape in facts:
            groups[facts[shape].label, one, Place(bool(in_scope), bool(triage)), items].append(facts[shape])
    for (label, _, place, items), steps in groups.items():
        counts[label].groups.append(Group(steps, place, items))
    asked = [(label, condition) for label in wanted for condition in wanted[label] if not condition.in_shape]
    tests = [step_matches(scope.agent_id, label, condition) for label, condition in asked]
    steps_in_scope = _placed(Step.objects.filter(reduce(operator.or_, tests, Q())), scope, "item__")
    found = _tally(steps_in_scope, [Count("item", distinct=True, filter=test) for test in tests])
    for (label, condition), counter in zip(asked, found, strict=True):
        counts[label].measured[condition] = counter
    return counts


def count_items(scope: Probe, tests: Sequence[Q]) -> list[Counter[Place]]:
    """`tests` are filters on items."""
    return _tally(_placed(Item.objects.all(), scope), [Count("pk", filter=test) for test in tests])


def _placed(rows: QuerySet[Any], scope: Probe, prefix: str = "") -> QuerySet[Any]:
    """Those of every tenant, each with `in_scope`, and with its triage `mark` unless a release has handed it back."""
    lookups = {prefix + name: value for name, value in scope.scope.items() if name != "tenant"}
    own = Q((f"{prefix}agent__isnull", False) if scope.all_tenants else (f"{prefix}tenant", scope.tenant))
    back = Item.objects.filter(handed_back(scope.project), project=scope.project).values_list("pk", flat=True)
    mark = Case(When(Q((f"{prefix}pk__among", list(back))), then=Value("")), default=F(f"{prefix}triage"))
    return rows.filter(**lookups).annotate(in_scope=ExpressionWrapper(own, BooleanField()), mark=mark)


def _tally(rows: QuerySet[Any], counts: list[Count]) -> list[Counter[Place]]:
    found = [Counter[Place]() for _ in counts]
    named = {f"n{at}": count for at, count in enumerate(counts)}
    for in_scope, triaged, *numbers in (
        rows.values_list("in_scope", "mark").annotate(**named).order_by() if counts else ()
    ):
        for counter, number in zip(found, numbers, strict=True):
            counter[Place(bool(in_scope), bool(triaged))] += number
    return found


def _shapes_by_outline(scope: Probe) -> list[tuple[int, bool, str, int, int]]:
    """For each shape of each group: one of its items, whether they are in scope, their triage, their number, and it."""
    groups = _placed(Item.objects.all(), scope).values("outline", "in_scope", "mark")
    select, parameters = groups.annotate(items=Count("*"), one=Min("pk")).order_by().query.sql_with_params()
    with connection.cursor() as cursor:  # the ORM cannot join to an aggregate
        cursor.execute(
            f"SELECT DISTINCT g.one, g.in_scope, g.mark, g.items, s.shape_id FROM ({select}) g "
            f"JOIN {Step._meta.db_table} s ON s.item_id = g.one",
            parameters,
        )
        return cursor.fetchall()


def _facts_of(shapes: list[int], labels: list[str]) -> dict[int, Facts]:
    return {shape.pk: shape.facts() for shape in Shape.objects.filter(pk__among=shapes, label__in=labels)}
