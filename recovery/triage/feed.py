"""The triage feed: which items an address asks for, as a list or in groups."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from operator import or_
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Count, Max, Min, Q, QuerySet
from django.http import QueryDict

from papayya.core.errors import Refused
from papayya.core.terms import TERMS
from papayya.ledger.lookup import items_like, with_short_id
from papayya.ledger.models import Item, Project
from papayya.ledger.windows import Window
from papayya.site.admin.display import COUNT_CAP, term_value
from papayya.site.admin.links import feed_url
from papayya.site.api.views import refuse_unknown
from recovery.cohorts.forms import PredicateForm
from recovery.cohorts.selection import UNSEEN, select
from recovery.cohorts.where import notes_on

_FILTERS = [name for name, term in TERMS.items() if term.label and name != "include_triaged"]  # the tabs set that one
TABS = {"": "Needs triage", "acknowledged": "Acknowledged", "dismissed": "Dismissed", "replayed": "Replayed"}
TABS["any"] = "All items"
_NARROWING = {"no_tenant": Q(tenant=""), "unpriced": Q(unpriced__gt=0)}
_GROUP = ("agent", "outcome", "reason")


class Feed:
    outcomes = {"not_ok": "Not ok", "degraded": "Degraded", "failed": "Failed", "ok": "Ok", "any": "Every outcome"}
    spans = {"1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}

    def __init__(self, project: Project, query: QueryDict) -> None:
        self.project = project
        self.given = {name: value for name in query if (value := query.get(name, "")).strip() and name != "p"}
        self.search = self.given.get("q", "").strip()
        self.tab = self.given.get("triage", "any" if self.search else "")  # an id is looked for everywhere
        self.grouped = "group" in self.given
        self.terms = {name: self.given[name] for name in _FILTERS if name in self.given}
        self.filters = self.terms | {name: "yes" for name in _NARROWING if name in self.given}
        self.refusal: Refused | None = None
        self.notes: list[str] = []
        self.found, self.is_near = _with_id(project, self.search) if self.search else ([], False)
        try:
            self.items = self._select()
        except Refused as refusal:
            self.items, self.refusal = Item.objects.none(), refusal

    def _select(self) -> QuerySet[Item]:
        refuse_unknown(self.given, (*_FILTERS, *_NARROWING, "q", "triage", "group"), "filter")
        if self.tab not in TABS:
            raise Refused(f"triage must be one of {', '.join(filter(None, TABS))}.")
        wider: dict[str, Any] = {"include_triaged": True} if self.tab else {}
        if self.tab and not self.grouped:  # what is ok and not flagged has no reason to be grouped by
            wider["outcome"] = "any"
        cohort = select(self.project, wider | self.terms, feed=True)
        if "where" in self.terms:
            self.notes = notes_on(self.project, self.terms["where"], cohort.unsearchable_count, cohort.items.exists())
        items = cohort.items.filter(*(test for name, test in _NARROWING.items() if name in self.given))
        if self.tab not in ("", "any"):
            items = items.filter(triage=self.tab)
        elif self.tab and self.grouped:
            items = items.filter(triage__in=Item.Triage.values)  # so that the index on triage and outcome is used
        return items.filter(pk__in=self.found) if self.search else items

    @property
    def found_elsewhere(self) -> int:
        """How many of the items that the search found are left out by the tab or the filters."""
        return len(self.found) - self.items.count() if self.found else 0

    @property
    def carried(self) -> dict[str, str]:
        """What the filters' form has no field for."""
        return {name: value for name, value in self.given.items() if name in ("triage", "group", *_NARROWING)}

    @property
    def search_bar(self) -> Any:
        return PredicateForm(initial=self.terms)["where"]

    @property
    def more_filters(self) -> list[Any]:
        form = PredicateForm(initial=self.terms)
        return [
            field
            for field in form
            if field.name in _FILTERS and field.name not in ("where", "agent", "outcome", "flagged")
        ]

    @property
    def chips(self) -> list[tuple[str, str, str]]:
        """Each filter, with the address that lacks it."""
        return [
            (n.replace("_", " "), term_value(n, value), feed_url(**self.given | {n: None}))
            for n, value in self.filters.items()
        ]

    @property
    def pointless_actions(self) -> tuple[str, ...]:
        return {"": ("reopen",), "acknowledged": ("acknowledge",), "dismissed": ("dismiss",)}.get(self.tab, ())

    def groups(self, number: str | None) -> Page:
        """The largest first. Each has a `trend`: the heights of its bars."""
        groups = self.items.values(*_GROUP).annotate(
            items=Count("pk"),
            tenants=Count("tenant", distinct=True, filter=~Q(tenant="")),
            first=Min("created_at"),
            last=Max("created_at"),
            key=Max("pk"),
        )
        rows = list(groups.order_by("-items", "-last"))
        self.grouped_items = sum(row["items"] for row in rows)
        page = Paginator(rows, 25).get_page(number)
        window = Window.chosen("", Item.objects.filter(project=self.project))
        trends: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * window.buckets)
        counts = self.items.values_list(*_GROUP, window.bucket).annotate(Count("pk")).order_by()
        for *group, bucket, items in (row for row in counts if row[-2] is not None):
            trends[tuple(group)][int(bucket)] = items
        names = dict(self.project.agents.values_list("pk", "name"))
        for row in page:
            trend = trends[tuple(row[name] for name in _GROUP)]
            row |= {"agent": names[row["agent"]], "span": window.name}
            row["trend"] = [f"{items / (max(trend) or 1):.0%}" if items else "" for items in trend]
            terms = {name: row[name] for name in _GROUP} | {"group": None}
            if row["outcome"] == Item.Outcome.OK and "outcome" not in self.terms:
                terms["flagged"] = True
            row["url"] = feed_url(**self.given | terms)
        return page

    def in_groups_of(self, chosen: QuerySet[Item]) -> QuerySet[Item]:
        return self.items.filter(reduce(or_, (Q(**group) for group in chosen.values(*_GROUP)), Q(pk=None)))


def _with_id(project: Project, text: str) -> tuple[list[int], bool]:
    """The items with that `item_id` or short id, or else those whose `item_id` is like it; and whether it was that."""

    def keys(items: QuerySet[Item]) -> list[int]:
        return list(items.exclude(state__in=UNSEEN).order_by("-pk").values_list("pk", flat=True)[: COUNT_CAP + 1])

    named = Item.objects.filter(agent__in=project.agents.all())  # by way of the agent, to use the index on `item_id`
    if exact := {*keys(named.filter(item_id=text)), *keys(with_short_id(project.items.all(), text))}:
        return list(exact), False
    return keys(items_like(project, text)), True
