"""One project's figures for Prometheus. They are read from the database, so every web process gives the same."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from papayya.alerts.models import Delivery
from papayya.ledger import quota
from papayya.ledger.models import Item, Project, Sequence
from papayya.operations.readiness import heartbeat_ages
from recovery.drift.models import Cursor, Episode
from replay.releases.models import Release


class ProjectMetrics:
    def __init__(self, project: Project) -> None:
        self.project = project

    def collect(self) -> Iterator[Metric]:
        project = self.project
        scanned = Cursor.objects.filter(project=project).values_list("sequence", flat=True).first() or 0
        finished = Sequence.objects.filter(project=project).values_list("last", flat=True).first() or 0
        counter = CounterMetricFamily("papayya_items_finished", "Items that have finished.", labels=["project"])
        counter.add_metric([project.name], finished)
        yield counter

        unfinished = project.items.filter(sequence=None)
        yield self._by("items_unfinished", "Items that wait or run.", unfinished, "state", ("queued", "running"))
        due = unfinished.filter(state=Item.State.QUEUED, origin=Item.Origin.RUN)
        oldest = due.aggregate(at=Min("run__started_at"))["at"]
        waited = (timezone.now() - oldest).total_seconds() if oldest else 0
        yield self._gauge("run_wait_seconds", "Age of the oldest run that still has a queued item.", {"": waited})
        untriaged = project.items.filter(triage=Item.Triage.OPEN)
        yield self._by("items_untriaged", "Not ok, and not triaged.", untriaged, "outcome", ("degraded", "failed"))
        yield self._by("releases", "Releases.", project.releases.all(), "state", Release.State.values)
        yield self._by("drift_episodes", "Episodes.", project.episodes.all(), "state", Episode.State.values)
        yield self._gauge("drift_unscanned_items", "Items that no scan has read.", {"": finished - scanned})
        deliveries = Delivery.objects.filter(alert__project=project)
        yield self._by("alert_deliveries", "Alerts that are not sent.", deliveries, "state", ("pending", "failed"))
        if (left := quota.remaining(project)) is not None:
            yield self._gauge("quota_remaining", "Items that may still be executed this month.", {"": left})
        yield self._gauge("heartbeat_age_seconds", "Time since a scheduled task ran.", heartbeat_ages(), "queue")

    def _by(self, name: str, text: str, rows: QuerySet[Any], column: str, values: Iterable[str]) -> Metric:
        counts = dict.fromkeys(values, 0)
        counts |= dict(rows.filter(**{f"{column}__in": list(counts)}).values_list(column).annotate(Count("pk")))
        return self._gauge(name, text, counts, column)

    def _gauge(self, name: str, text: str, values: Mapping[str, float], label: str = "") -> Metric:
        gauge = GaugeMetricFamily(f"papayya_{name}", text, labels=["project", label] if label else ["project"])
        for key, value in values.items():
            gauge.add_metric([self.project.name, key], value)
        return gauge
