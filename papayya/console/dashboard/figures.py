"""The dashboards' numbers. Each carries the address of the items that it counts."""

from __future__ import annotations

from typing import Any

from django.db.models import Count, QuerySet

from papayya.console.dashboard import totals
from papayya.console.dashboard.totals import PeriodTotals
from papayya.core.text import counted
from papayya.core.times import iso
from papayya.ledger.models import Agent, Deployment, Item, Project, Sequence
from papayya.ledger.windows import Window
from papayya.site.admin.charts import Chart, Mark, Part
from papayya.site.admin.display import cost, when
from papayya.site.admin.links import feed_url
from recovery.cohorts.filters import NOT_OK
from recovery.cohorts.selection import UNSEEN, visible_items

_MOST_DEPLOYS = 30


class Figures:
    def __init__(self, project: Project, span: str, agent: Agent | None = None) -> None:
        self.project, self.agent = project, agent
        items = visible_items(project)
        self.window = Window.chosen(span, Item.objects.filter(project=project))
        self.items = items.filter(agent=agent) if agent else items
        self.terms = ({"agent": agent.name} if agent else {}) | self.window.terms

    def over_time(self) -> dict[str, Any]:
        window, total = self.window, PeriodTotals(self.terms)
        starts = [window.start(bucket) for bucket in range(window.buckets + 1)]
        buckets = [
            PeriodTotals(self.terms | {"since": iso(starts[n]), "until": iso(starts[n + 1])}, when(starts[n]))
            for n in range(window.buckets)
        ]
        for bucket, sums in zip(buckets, totals.by_bucket(self.items, window), strict=True):
            bucket.add(*sums)
            total.add(*sums)
        ticks, marks = window.ticks, self._deploys()
        outcomes = Chart([_outcomes(bucket) for bucket in buckets], ticks, "{:,.0f}".format, marks)
        costs = Chart([_cost(bucket) for bucket in buckets], ticks, lambda pico: cost(round(pico), brief=True), marks)
        return {"total": total, "outcomes": outcomes.drawn(), "costs": costs.drawn()}

    def by_agent_and_tenant(
        self, most: int = 0, skip: int = 0
    ) -> tuple[list[tuple[Agent, PeriodTotals]], list[PeriodTotals], int]:
        """Every agent, `most` of the tenants, and how many tenants there are. The most items not ok come first."""
        found = self.project.agents.select_related("current_version").order_by("name")
        if not (agents := {agent.pk: (agent, PeriodTotals(self.terms | {"agent": agent.name})) for agent in found}):
            return [], [], 0
        items = self.window.holding(self._quickest().filter(agent__in=[self.agent.pk] if self.agent else list(agents)))
        of_agents, of_tenants, total = totals.by_agent_and_tenant(items, most, skip)
        for agent, sums in of_agents.items():
            agents[agent][1].add(*sums)
        tenants = [
            PeriodTotals(self.terms | ({"tenant": name} if name else {"no_tenant": 1}), name) for name in of_tenants
        ]
        for tally in tenants:
            tally.add(*of_tenants[tally.name])
        return (
            sorted(agents.values(), key=lambda pair: (-pair[1].not_ok, -pair[1].items)),
            sorted(tenants, key=lambda tally: (-tally.not_ok, -tally.items, tally.name)),
            total,
        )

    def reasons(self, most: int) -> list[dict[str, Any]]:
        # Naming every state lets the database use the index on triage and outcome.
        items: QuerySet[Any] = self.window.holding(self.items.filter(triage__in=Item.Triage.values, outcome__in=NOT_OK))
        rows = list(items.values("outcome", "reason").annotate(items=Count("pk")).order_by("-items", "reason")[:most])
        for row in rows:
            row["url"] = feed_url(triage="any", outcome=row["outcome"], reason=row["reason"], **self.terms)
            row["width"] = f"{row['items'] / rows[0]['items']:.1%}"
        return rows

    def _quickest(self) -> QuerySet[Item]:
        """Naming the project leads to the index on time, and else to that on tenants, which has all of history."""
        stored = Sequence.objects.filter(project=self.project).values_list("last", flat=True).first() or 0
        if self.window.holding(self.project.items.all()).count() * 8 < stored:
            return self.items
        return Item.objects.exclude(state__in=UNSEEN)

    def _deploys(self) -> list[Mark]:
        window = self.window
        deploys = Deployment.objects.filter(version__agent__project=self.project, at__gte=window.since)
        deploys = deploys.filter(version__agent=self.agent) if self.agent else deploys
        rows = deploys.order_by("-at").values_list("at", "version__agent__name", "version__name")[:_MOST_DEPLOYS]
        return [
            Mark((at - window.since) / (window.until - window.since), "", f"{agent} {version} deployed {when(at)}")
            for at, agent, version in rows
        ]


def _outcomes(bucket: PeriodTotals) -> list[Part]:
    counts = (("failed", "bad", bucket.failed), ("degraded", "warn", bucket.degraded), ("ok", "ok", bucket.ok))
    return [
        Part(tone, items, f"{items:,} {outcome} from {bucket.name}", f"{bucket.url}&outcome={outcome}")
        for outcome, tone, items in counts
        if items
    ]


def _cost(bucket: PeriodTotals) -> list[Part]:
    title = f"{cost(bucket.cost)} estimated from {bucket.name}; {counted(bucket.unpriced, 'item')} not priced"
    return [Part("accent", bucket.cost, title, bucket.url)] if bucket.cost else []
