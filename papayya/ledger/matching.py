"""The SQL form of the conditions that `papayya.core.conditions` defines."""

from __future__ import annotations

from collections.abc import Collection
from functools import singledispatch

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Substr
from django.db.models.lookups import In

from papayya.core import variants
from papayya.core.conditions import KINDS, Condition, FieldCondition, ItemCondition, MarkCondition, Threshold
from papayya.ledger.models import Agent, Item, Layout, Shape, ShapePath, Step


@singledispatch
def sql(condition: Condition) -> Q:
    """A filter on shapes if the kind is `in_shape`, on items if it is an `ItemCondition`, and otherwise on steps."""
    raise NotImplementedError(f"Register the SQL form of {condition.name} in {__name__}.")


@sql.register
def _field(condition: FieldCondition) -> Q:
    listed = ShapePath.objects.filter(shape=OuterRef("pk"), path=condition.key)
    return Q(Exists(listed.filter(state__in=condition.states))) | Q(~Exists(listed), partial=False)


sql.register(Threshold, lambda c: Q((f"{c.measure}__{'gt' if c.ceiling else 'lt'}", c.threshold)))
sql.register(KINDS["truncated"], lambda c: Q(stop_reason="length"))
sql.register(KINDS["verdict"], lambda c: Q(outcome="degraded", reason=c.key))
sql.register(KINDS["error"], lambda c: Q(error_type=c.key))
sql.register(KINDS["error_category"], lambda c: Q(error_category=c.key))
sql.register(MarkCondition, lambda c: Q(marks__has=f"\n{c}\n"))
sql.register(KINDS["step_absent"], lambda c: ~Q(Exists(_runs(c.step))))
sql.register(KINDS["step_runs_over"], lambda c: Q(Exists(_runs(c.step)[c.times :])))
sql.register(KINDS["cost_above"], lambda c: Q(cost__gt=c.picodollars))
sql.register(KINDS["duration_above"], lambda c: Q(duration_ms__gt=c.threshold))

Agents = Agent | int | Collection[int]


def step_matches(agents: Agents, label: str, condition: Condition) -> Q:
    """A filter on steps."""
    shapes = _shapes(agents, label)
    if not condition.in_shape:
        return Q(sql(condition), shape__in=shapes)
    if not isinstance(condition, FieldCondition | MarkCondition):
        return Q(shape__in=shapes.filter(sql(condition)))
    found = Q(shape__in=shapes.filter(sql(condition), layout=None))
    for layout in Layout.objects.filter(agent__in=_listed(agents), label=label):
        found |= _variants_match(layout, shapes.filter(layout=layout), condition)
    return found


def _variants_match(layout: Layout, shapes: QuerySet[Shape], condition: Condition) -> Q:
    """Only the letter of the condition's path matters, so Python decides which letters meet it."""
    path, slots, found = condition.path, layout.slots, Q(pk__in=())
    letter = Substr("variants", list(slots).index(path) + 1, 1) if path in slots else Value("")
    known = dict(zip(variants.LETTERS, slots.get(path, ()), strict=False))
    known |= dict.fromkeys((variants.NO_LETTER, ""), variants.UNLISTED)
    for partial in (False, True):
        letters = [each for each in known if condition.holds(variants.as_facts(path, known[each], partial))]
        found |= Q(In(letter, letters), shape__in=shapes.filter(partial=partial))
    return found


def item_matches(agents: Agents, label: str, condition: Condition) -> Q:
    """A filter on items: the condition holds for at least one of their steps with that label."""
    if isinstance(condition, ItemCondition):
        return sql(condition) & Q(state=Item.State.FINISHED)
    return Q(Exists(Step.objects.filter(step_matches(agents, label, condition), item=OuterRef("pk"))))


def item_is_read(agents: Agents, label: str, condition: Condition) -> Q:
    """A filter on items: where the condition does not hold, it is known not to."""
    finished = Q(state=Item.State.FINISHED)
    if not condition.reads:
        return finished
    if isinstance(condition, ItemCondition):
        return finished & Q((f"{condition.reads}__isnull", False))
    shapes, unread = _shapes(agents, label).filter(error_type=""), Q((f"{condition.reads}__isnull", True))
    steps = Q(shape__in=shapes.filter(unread)) if condition.reads == "marks" else Q(unread, shape__in=shapes)
    return finished & ~Q(Exists(Step.objects.filter(steps, item=OuterRef("pk"))))


def _shapes(agents: Agents, label: str) -> QuerySet[Shape]:
    return Shape.objects.filter(agent__in=_listed(agents), label=label)


def _listed(agents: Agents) -> Collection[Agent | int]:
    return [agents] if isinstance(agents, Agent | int) else agents


def _runs(label: str) -> QuerySet[Step]:
    return Step.objects.filter(item=OuterRef("pk"), shape__label=label)
