"""When a case's fault began, and how often its condition held before that."""

from __future__ import annotations

from django.db.models import Max, Min

from replay.cases import rates
from replay.cases.definition import Definition
from replay.cases.models import Case

_BEFORE, _AFTER = 50_000, 150_000  # the most items that are read, either side of the case's first


def measure(case: Case, definition: Definition) -> dict[str, object]:
    """The values of the case's fields `onset_at`, `items_before` and `matches_before`."""
    span = case.items.aggregate(first=Min("created_at"), last=Max("created_at"))
    unmeasured = {"onset_at": span["first"] or case.onset_at, "items_before": 0, "matches_before": 0}
    if definition.faulty is None or not span["first"]:
        return unmeasured
    population = definition.population.filter(agent__in=case.agents.all()).values_list("created_at", "pk")
    rows = list(population.filter(created_at__lt=span["first"]).order_by("-created_at", "-pk")[:_BEFORE])[::-1]
    earlier = len(rows)
    rows += population.filter(created_at__range=(span["first"], span["last"])).order_by("created_at", "pk")[:_AFTER]
    if len(rows) == earlier:
        return unmeasured
    window = {"created_at__range": (rows[0][0], rows[-1][0])}
    faulty = set(definition.faulty.filter(**window).values_list("pk", flat=True))
    faulty.update(case.items.filter(**window).values_list("pk", flat=True))
    matches = [position for position, (_, key) in enumerate(rows) if key in faulty]
    if (first := next((position for position in matches if position >= earlier), None)) is None:
        return unmeasured
    onset = rates.onset(matches, first)
    return {"onset_at": rows[onset][0], "items_before": onset, "matches_before": matches.index(onset)}
