"""The SQL form of the conditions that `papayya.core.conditions` defines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.db.models import Exists, OuterRef, Q

from papayya.core.conditions import Condition
from papayya.core.paths import ABSENT, BLANK
from papayya.ledger.models import Agent, Shape, ShapePath, Step


def _path_is(path: str, *states: str) -> Q:
    listed = ShapePath.objects.filter(shape=OuterRef("pk"), path=path)
    return Q(Exists(listed.filter(state__in=states))) | Q(~Exists(listed), partial=False)


_OF_SHAPE: dict[str, Callable[[Any], Q]] = {
    "verdict": lambda reason: Q(outcome="degraded", reason=reason),
    "error": lambda kind: Q(error_type=kind),
    "error_category": lambda category: Q(error_category=category),
    "field_missing": lambda path: _path_is(path, ABSENT),
    "field_blank": lambda path: _path_is(path, ABSENT, BLANK),
    "truncated": lambda _: Q(stop_reason="length"),
}
_OF_STEP = {"below_size_floor": "size__lt", "above_size_ceiling": "size__gt", "below_count_floor": "count__lt"}


def step_matches(agent: Agent | int, label: str, condition: Condition) -> Q:
    """A filter on steps."""
    shapes = Shape.objects.filter(agent=agent, label=label)
    if condition.name in _OF_STEP:
        return Q(shape__in=shapes, **{_OF_STEP[condition.name]: condition.threshold})
    return Q(shape__in=shapes.filter(_OF_SHAPE[condition.name](condition.key)))


def item_matches(agent: Agent | int, label: str, condition: Condition) -> Q:
    """A filter on items: the condition holds for at least one of their steps with that label."""
    return Q(Exists(Step.objects.filter(step_matches(agent, label, condition), item=OuterRef("pk"))))
