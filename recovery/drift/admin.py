"""Drift: episodes, baselines, changes of model and silences."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from papayya.core.errors import Refused
from papayya.core.expressions.terms import Term
from papayya.core.text import counted
from papayya.ledger.models import Item
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.charts import Chart, Mark, Part
from papayya.site.admin.display import ago, badge, percent, when
from papayya.site.admin.links import cohort_url, pull_command
from papayya.site.admin.lists import RecordAdmin, column, link, values_filter
from papayya.site.admin.views import operation, page, render
from recovery.drift import charts, comparing, episodes, scanning
from recovery.drift.detector.keys import term_of
from recovery.drift.models import PURGED, Baseline, Cursor, Episode, Heartbeat, Notice, Silence
from recovery.drift.silence import expecting
from recovery.drift.silence.api import ExpectationSerializer
from recovery.drift.wording import span

_SCAN_SECONDS = 10
_THRESHOLDS_SHOWN = 12
_STATED = ("every", "schedule", "time_zone", "grace", "learn", "off")
_AGENT = column("agent", lambda row: row.agent.name)


class _DriftAdmin(RecordAdmin):
    change_list_template = "admin/drift/list.html"
    list_select_related = ("agent",)
    sortable_by = ()
    list_filter: Any = (values_filter("agent__name"),)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"title": "Drift", "cursor": Cursor.objects.filter(project=project_of(request)).first()}


@admin.register(Episode)
class EpisodeAdmin(_DriftAdmin):
    empty = f"Nothing has moved. Papayya starts to watch a step after it has seen {Baseline.needed} items."
    list_display = (
        column("what moved", lambda episode: episode.sentence),
        column("state", lambda episode: badge(episode.state)),
        _AGENT,
        "began",
        column("rate", lambda episode: f"{percent(episode.rate_before)} → {percent(episode.rate_after)}"),
        "items",
    )
    list_filter = (*_DriftAdmin.list_filter, "state")
    ordering = (Case(When(state__in=Episode.LIVE, then=0), default=1), "-detected_at")

    def began(self, episode: Episode) -> str:
        changes = "".join(f" · with {change['what']} {change['after']}" for change in episode.changes)
        return format_html("{}{}", ago(episode.onset_at), changes)

    def items(self, episode: Episode) -> str:
        return link(
            cohort_url(drift_episode=episode.uuid, include_triaged=True), counted(episode.count, "item"), "pp-nowrap"
        )


@page("view", Episode.objects)
def detail(request: HttpRequest, episode: Episode) -> HttpResponse:
    normal, moved = comparing.examples_of(episode)
    terms = {"drift_episode": episode.uuid}
    context = _charts(episode) | {
        "live": episode.state in Episode.LIVE,
        "examples": [("Before", normal, _answer(normal, episode)), ("After", moved, _answer(moved, episode))],
        "thresholds": [_threshold(episode, term) for term in episode.terms[:_THRESHOLDS_SHOWN]],
        "in_common": comparing.in_common(episode),
        "cohort": cohort_url(**terms),
        "pull": pull_command(terms),
    }
    return render(request, "admin/drift/episode.html", f"Episode {str(episode)[:8]}", row=episode, **context)


@operation("triage", Episode.objects)
def acknowledge(request: HttpRequest, episode: Episode) -> str:
    episodes.acknowledge(episode, actor=actor_of(request))
    return "Acknowledged. The episode goes on collecting items, and closes when the step is normal again."


@operation("triage", Episode.objects)
def accept(request: HttpRequest, episode: Episode) -> str:
    tenants = request.POST.getlist("tenant") or None
    episodes.accept(episode, actor=actor_of(request), tenants=tenants)
    return f"Accepted as the new normal for {counted(len(tenants), 'tenant') if tenants else 'the agent'}."


@operation("triage")
def scan(request: HttpRequest) -> str:
    done = scanning.scan(project_of(request), seconds=_SCAN_SECONDS)
    rest = f" The scheduled scan will read the other {done.behind:,}." if done.behind else ""
    return f"Scanned {counted(done.items, 'new item')}: {done.opened:,} opened, {done.closed:,} closed.{rest}"


@admin.register(Baseline)
class BaselineAdmin(_DriftAdmin):
    project_path = "agent__project"
    empty = "There is no baseline yet. The first scan after an item arrives starts one for each of its steps."
    list_display = (
        column("step", lambda row: row.label),
        _AGENT,
        "for_tenant",
        "arming",
        "normal_size",
        column("fewest elements", lambda row: row.count_floor or "-"),
        "fields_watched",
    )
    list_display_links = None
    list_filter = (*_DriftAdmin.list_filter, "armed")
    ordering = ("agent__name", "label", "-pooled", "-seen")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Baseline]:
        return super().get_queryset(request).defer("state", "learned")

    @admin.display(description="tenant")
    def for_tenant(self, row: Baseline) -> str:
        if row.pooled or not row.tenant:
            return format_html('<i class="pp-muted">{}</i>', "pooled" if row.pooled else "no tenant")
        return row.tenant

    def arming(self, row: Baseline) -> str:
        if row.relearning:
            return format_html(
                "{} relearning {}: {} of {}", badge("armed"), ", ".join(row.relearning), row.seen, row.needed
            )
        if row.armed:
            return format_html("{} {}", badge("armed"), counted(row.seen, "item"))
        return format_html('<progress value="{0}" max="{1}"></progress> {0} of {1}', row.seen, row.needed)

    def normal_size(self, row: Baseline) -> str:
        return "-" if row.size_ceiling is None else f"{row.size_floor or 0:,} to {row.size_ceiling:,} characters"

    def fields_watched(self, row: Baseline) -> str:
        return f"{row.watched_fields:,}" + (f" ({row.unwatched:,} not watched)" if row.unwatched else "")


@admin.register(Notice)
class NoticeAdmin(_DriftAdmin):
    empty = "No provider has changed the model that answers your calls between two deploys."
    list_display = (
        column("model", lambda row: f"{row.before} → {row.after}"),
        _AGENT,
        "version",
        column("when", lambda row: when(row.at)),
        "items",
    )
    list_display_links = None
    ordering = ("-at",)

    def items(self, row: Notice) -> str:
        return link(cohort_url(agent=row.agent.name, model=row.after, outcome="any"), "See what it served")


@admin.register(Silence)
class SilenceAdmin(_DriftAdmin):
    project_path = "heartbeat__agent__project"
    empty = "No agent or large tenant has gone quiet. Heartbeats shows when each one's next item is due."
    list_display = (
        column("what happened", lambda row: row.sentence),
        column("state", lambda row: badge(row.state)),
        column("since", lambda row: when(row.since)),
        column("noticed", lambda row: when(row.opened_at)),
        column("ended", lambda row: when(row.closed_at) if row.closed_at else "-"),
    )
    list_display_links = None
    list_filter = ()
    list_select_related = ("heartbeat__agent",)
    ordering = (Case(When(closed_at=None, then=0), default=1), "-opened_at")


@admin.register(Heartbeat)
class HeartbeatAdmin(_DriftAdmin):
    project_path = "agent__project"
    empty = "There is no heartbeat yet. The first scan after an item arrives starts one for its agent."
    list_display = (
        _AGENT,
        column("tenant", lambda row: row.tenant or format_html('<i class="pp-muted">{}</i>', "all")),
        column("expected", lambda row: row.expectation),
        column("last item", lambda row: ago(row.last_item_at) if row.last_item_at else "-"),
        column("silent if none by", lambda row: when(row.due_at) if row.due_at else "-"),
    )
    ordering = ("agent__name", "tenant")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Heartbeat]:
        return super().get_queryset(request).defer("counts")


@page("view", Heartbeat.objects, via="agent__project")
def heartbeat(request: HttpRequest, row: Heartbeat) -> HttpResponse:
    spans = {
        name: span(seconds)
        for name, seconds in (("every", row.period_seconds), ("grace", row.grace_seconds))
        if seconds is not None
    }
    return render(request, "admin/drift/heartbeat.html", f"Heartbeat of {row.agent.name}", row=row, **spans)


@operation("triage", Heartbeat.objects, via="agent__project")
def expect(request: HttpRequest, row: Heartbeat) -> str:
    terms = ExpectationSerializer(
        data={"agent": row.agent.name} | {n: v for n, v in request.POST.dict().items() if v and n in _STATED}
    )
    if not terms.is_valid():
        raise Refused(" ".join(f"{name}: {errors[0]}" for name, errors in terms.errors.items()))
    stated = terms.validated_data | {"agent": row.agent, "tenant": row.tenant}
    return f"Saved: {expecting.expect(actor=actor_of(request), **stated).expectation}."


def _threshold(episode: Episode, term: Term) -> tuple[str, str, float]:
    entries = [e for e in episode.entries if e["condition"] != PURGED and term_of(e["label"], e["condition"]) == term]
    tenants = ("pooled tenants" if entry["tenant"] is None else entry["tenant"] or "no tenant" for entry in entries)
    return str(term), ", ".join(tenants), max(entry["normal_share"] for entry in entries)


def _answer(item: Item | None, episode: Episode) -> Any:
    return comparing.shown_of(item, episode) if item and not item.purged_at else None


def _charts(episode: Episode) -> dict[str, Any]:
    data = charts.chart_of(episode)
    if not (points := data.points):
        return {}
    marks = [Mark(data.onset / len(points), "onset", f"Onset: {when(episode.onset_at)}", "onset")]
    marks += [Mark(d.point / len(points), f"{d.what} {d.name}", f"First {d.what} {d.name}") for d in data.deploys]
    form = "%H:%M:%S" if points[0].at.date() == points[-1].at.date() else "%b %d %H:%M"
    ticks = [(n / len(points), points[n].at.strftime(form)) for n in {len(points) * k // 8 for k in (1, 4, 7)}]
    tones = ["ok" if n < data.onset else "bad" for n in range(len(points))]
    titles = [f"of {counted(point.items, 'item')} from {when(point.at)}" for point in points]

    def bars(values: list[float], labels: list[str]) -> list[list[Part]]:
        parts = zip(tones, values, labels, titles, strict=True)
        return [[Part(tone, value or 1e-9, f"{label} {title}")] for tone, value, label, title in parts]  # 0 is drawn

    rates = bars([point.rate * 100 for point in points], [percent(point.rate) for point in points])
    normal = (data.normal_rate * 100, f"normal: {percent(data.normal_rate)}")
    drawn = {"data": data, "rates": Chart(rates, ticks, "{:g}%".format, marks, normal).drawn()}
    if data.measure and data.threshold is not None:
        medians = [point.median or 0 for point in points]
        level = (data.threshold, f"threshold: {data.threshold:,}")
        sizes = bars(medians, [f"Median {median:,.0f}" for median in medians])
        drawn["medians"] = Chart(sizes, ticks, "{:,.0f}".format, marks, level).drawn()
    return drawn
