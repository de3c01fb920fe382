"""The dashboards' numbers. Each carries the address of the items that it counts."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, FloatField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from papayya.console.charts import Chart, Mark, Part
from papayya.console.links import feed_url
from papayya.console.windows import Window
from papayya.core.text import counted
from papayya.core.times import iso
from papayya.ledger.models import Agent, Deployment, Item, Project
from papayya.site.display import cost, when
from recovery.cohorts import visible_items
from recovery.filters import NOT_OK

_MOST_DEPLOYS = 30
_SUMS = {
    "items": Count("pk"),
    "ok": Count("pk", filter=Q(outcome="ok")),
    "degraded": Count("pk", filter=Q(outcome="degraded")),
    "failed": Count("pk", filter=Q(outcome="failed")),
    "unpriced_items": Count("pk", filter=Q(unpriced__gt=0)),
    "spent": Sum(Cast("cost", FloatField())),  # an estimate, and whole picodollars could overflow
}


@dataclass
class Tally:
    terms: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    items: int = 0
    ok: int = 0
    degraded: int = 0
    failed: int = 0
    unpriced: int = 0
    cost: int | None = None

    def add(self, row: dict[str, Any]) -> None:
        self.items += row["items"]
        self.ok += row["ok"]
        self.degraded += row["degraded"]
        self.failed += row["failed"]
        self.unpriced += row["unpriced_items"]
        if row["spent"] is not None:
            self.cost = (self.cost or 0) + round(row["spent"])

    @property
    def not_ok(self) -> int:
        return self.degraded + self.failed

    @property
    def share(self) -> float | None:
        """Of those that have finished, the share that is not ok."""
        return self.not_ok / (self.ok + self.not_ok) if self.ok + self.not_ok else None

    @property
    def url(self) -> str:
        return feed_url(triage="any", **self.terms)


class Figures:
    def __init__(self, project: Project, span: str, agent: Agent | None = None) -> None:
        self.project, self.agent = project, agent
        items = visible_items(project)
        self.window = Window.chosen(span, Item.objects.filter(project=project))
        self.items = self.window.holding(items.filter(agent=agent) if agent else items)
        self.terms = ({"agent": agent.name} if agent else {}) | self.window.terms

    def over_time(self) -> dict[str, Any]:
        window, total = self.window, Tally(self.terms)
        starts = [window.start(bucket) for bucket in range(window.buckets + 1)]
        buckets = [
            Tally(self.terms | {"since": iso(starts[n]), "until": iso(starts[n + 1])}, when(starts[n]))
            for n in range(window.buckets)
        ]
        for row in self.items.values(bucket=window.bucket).annotate(**_SUMS).order_by():
            buckets[int(row["bucket"])].add(row)
            total.add(row)
        ticks, marks = window.ticks, self._deploys()
        outcomes = Chart([_outcomes(bucket) for bucket in buckets], ticks, "{:,.0f}".format, marks)
        costs = Chart([_cost(bucket) for bucket in buckets], ticks, lambda pico: cost(round(pico), brief=True), marks)
        return {"total": total, "outcomes": outcomes.drawn(), "costs": costs.drawn()}

    def by_agent_and_tenant(self) -> tuple[list[tuple[Agent, Tally]], list[Tally]]:
        """Those with the most items that are not ok come first."""
        found = self.project.agents.select_related("current_version").order_by("name")
        agents = {agent.pk: (agent, Tally(self.terms | {"agent": agent.name})) for agent in found}
        tenants: dict[str, Tally] = defaultdict(Tally)
        for row in self.items.filter(agent__in=list(agents)).values("agent", "tenant").annotate(**_SUMS).order_by():
            agents[row["agent"]][1].add(row)
            tenants[row["tenant"]].add(row)
        for name, tally in tenants.items():
            tally.name, tally.terms = name, self.terms | ({"tenant": name} if name else {"no_tenant": 1})
        return (
            sorted(agents.values(), key=lambda pair: (-pair[1].not_ok, -pair[1].items)),
            sorted(tenants.values(), key=lambda tally: (-tally.not_ok, -tally.items, tally.name)),
        )

    def reasons(self, most: int) -> list[dict[str, Any]]:
        # Naming every state lets the database use the index on triage and outcome.
        items: QuerySet[Any] = self.items.filter(triage__in=Item.Triage.values, outcome__in=NOT_OK)
        rows = list(items.values("outcome", "reason").annotate(items=Count("pk")).order_by("-items", "reason")[:most])
        for row in rows:
            row["url"] = feed_url(triage="any", outcome=row["outcome"], reason=row["reason"], **self.terms)
            row["width"] = f"{row['items'] / rows[0]['items']:.1%}"
        return rows

    def _deploys(self) -> list[Mark]:
        window = self.window
        deploys = Deployment.objects.filter(version__agent__project=self.project, at__gte=window.since)
        deploys = deploys.filter(version__agent=self.agent) if self.agent else deploys
        rows = deploys.order_by("-at").values_list("at", "version__agent__name", "version__name")[:_MOST_DEPLOYS]
        return [
            Mark((at - window.since) / (window.until - window.since), "", f"{agent} {version} deployed {when(at)}")
            for at, agent, version in rows
        ]


def _outcomes(bucket: Tally) -> list[Part]:
    counts = (("failed", "bad", bucket.failed), ("degraded", "warn", bucket.degraded), ("ok", "ok", bucket.ok))
    return [
        Part(tone, items, f"{items:,} {outcome} from {bucket.name}", f"{bucket.url}&outcome={outcome}")
        for outcome, tone, items in counts
        if items
    ]


def _cost(bucket: Tally) -> list[Part]:
    title = f"{cost(bucket.cost)} estimated from {bucket.name}; {counted(bucket.unpriced, 'item')} not priced"
    return [Part("accent", bucket.cost, title, bucket.url)] if bucket.cost else []
