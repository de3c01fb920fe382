"""What an episode's page shows beside its numbers: the move over time."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, QuerySet, Subquery

from papayya.core.conditions import Threshold
from papayya.ledger.models import Step
from recovery.drift.models import Episode
from recovery.drift.selecting import crossed, judged_items

_BEFORE, _AFTER, _POINTS = 1_000, 3_000, 60


class Point(NamedTuple):
    at: datetime  # of its first item
    items: int
    rate: float  # the share of them that crossed the threshold
    median: float | None  # of their `measure`


class Deploy(NamedTuple):
    point: int
    what: str  # "version" or "model"
    name: str


@dataclass(frozen=True)
class Chart:
    points: list[Point]  # runs of consecutive items, oldest first
    onset: int  # the index of the first point from the onset on
    measure: str | None  # "size" or "count", when the first condition has a threshold
    threshold: int | None
    normal_rate: float
    deploys: list[Deploy]
    cut: bool  # later items exist than those drawn


def chart_of(episode: Episode) -> Chart:
    first = episode.first_condition
    measure, sign = (first.measure, "-" * first.ceiling) if isinstance(first, Threshold) else (None, "")
    column = measure or "size"
    values = _steps(episode).order_by(sign + column).exclude(**{column: None}).values(column)
    items = judged_items(episode).annotate(
        hit=ExpressionWrapper(crossed(episode), output_field=BooleanField()), value=Subquery(values[:1])
    )
    rows = items.values("created_at", "hit", "value", "version__name", "model")
    after = list(rows.filter(sequence__gte=episode.first_sequence).order_by("sequence")[: _AFTER + 1])
    cut, after = len(after) > _AFTER, after[:_AFTER]
    lead = min(_BEFORE, max(100, len(after)))
    before = list(rows.filter(sequence__lt=episode.first_sequence).order_by("-sequence")[:lead])
    width = max(5, math.ceil((len(before) + len(after)) / _POINTS))
    earlier = [run[::-1] for run in _runs(before, width)][::-1]
    runs = earlier + _runs(after, width)
    points = [_point(run, bool(measure)) for run in runs]
    return Chart(points, len(earlier), measure, episode.threshold, episode.rate_before, _deploys(runs), cut)


def _steps(episode: Episode) -> QuerySet[Step]:
    return Step.objects.filter(item=OuterRef("pk"), shape__label=episode.entries[0]["label"])


def _runs(rows: list[Any], width: int) -> list[list[Any]]:
    return [rows[start : start + width] for start in range(0, len(rows), width)]


def _point(run: list[Any], measured: bool) -> Point:
    values = [row["value"] for row in run if measured and row["value"] is not None]
    rate = sum(bool(row["hit"]) for row in run) / len(run)
    return Point(run[0]["created_at"], len(run), rate, statistics.median(values) if values else None)


def _deploys(runs: list[list[Any]]) -> list[Deploy]:
    """Where a version or a model appears that the point before lacked."""
    found = []
    for what, column in (("version", "version__name"), ("model", "model")):
        names = [dict.fromkeys(row[column] for row in run if row[column]) for run in runs]
        for point, (old, new) in enumerate(pairwise(names), start=1):
            found += [Deploy(point, what, name) for name in new if name not in old][:1]
    return sorted(found)
