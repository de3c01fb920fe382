"""The SQL form of the conditions that `papayya.core.conditions` defines."""

from __future__ import annotations

from functools import singledispatch

from django.db.models import Exists, OuterRef, Q

from papayya.core.conditions import KINDS, Condition, FieldCondition, Threshold
from papayya.ledger.models import Agent, Shape, ShapePath, Step


@singledispatch
def sql(condition: Condition) -> Q:
    """A filter on shapes if the kind is `in_shape`, and otherwise on steps."""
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


def step_matches(agent: Agent | int, label: str, condition: Condition) -> Q:
    """A filter on steps."""
    shapes = Shape.objects.filter(agent=agent, label=label)
    return Q(shape__in=shapes.filter(sql(condition))) if condition.in_shape else Q(sql(condition), shape__in=shapes)


def item_matches(agent: Agent | int, label: str, condition: Condition) -> Q:
    """A filter on items: the condition holds for at least one of their steps with that label."""
    return Q(Exists(Step.objects.filter(step_matches(agent, label, condition), item=OuterRef("pk"))))
