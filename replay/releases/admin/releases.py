"""A release's page: its progress, roll-up and brakes, and each item's diff."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from rest_framework.serializers import ValidationError

from papayya.core import money
from papayya.core.errors import Refused
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import ago, badge, person, url_of
from papayya.site.admin.lists import RecordAdmin, column
from papayya.site.admin.views import cleaned, operation, page, page_of, render
from replay.releases import controls
from replay.releases.admission.planning import SKIPS
from replay.releases.again import preview_again
from replay.releases.api.serializers import parse_dollars, parse_rate
from replay.releases.models import Member, Release
from replay.releases.results import delivery, exports, reports
from replay.releases.states import ENDED

_PATHS_SHOWN = 10


def _parsed(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text) if text else None
    except ValidationError as error:
        raise forms.ValidationError(error.args[0]) from None


class LimitsForm(forms.Form):
    rate = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "no limit"}), help_text="Such as 5/s or 120/m."
    )
    max_cost = forms.CharField(
        label="Pause at, in $",
        required=False,
        widget=forms.TextInput({"placeholder": "no limit"}),
        help_text="Counted in estimated cost.",
    )
    max_failures = forms.IntegerField(
        label="Pause after failures",
        required=False,
        initial=20,
        min_value=0,
        max_value=1_000_000,
        help_text="Failures in a row. 0 means never pause.",
    )

    def clean_rate(self) -> float | None:
        return _parsed(parse_rate, self.cleaned_data["rate"])

    def clean_max_cost(self) -> int | None:
        return _parsed(parse_dollars, self.cleaned_data["max_cost"])

    def clean_max_failures(self) -> int:
        return 20 if self.cleaned_data["max_failures"] is None else self.cleaned_data["max_failures"]


@admin.register(Release)
class ReleaseAdmin(RecordAdmin):
    intro = "Each release re-drives one saved preview, and judges every result against its source."
    change_list_template = "admin/releases/list.html"
    list_display = (
        column("release", lambda release: f"Release {str(release)[:8]}"),
        column("state", lambda release: badge(release.state)),
        column(
            "version", lambda release: ", ".join("{agent} {version}".format_map(each) for each in release.versions[:3])
        ),
        "progress",
        column("by", lambda release: person(release.created_by)),
        column("started", lambda release: ago(release.created_at)),
    )
    list_filter = ("state",)
    list_per_page = 25

    def annotate_page(self, rows: Any) -> None:
        found = Member.objects.filter(release__in=list(rows)).values_list("release", "verdict").annotate(Count("pk"))
        counts = {(key, verdict): items for key, verdict, items in found.order_by()}
        for release in rows:
            release.counts = {verdict: counts.get((release.pk, verdict), 0) for verdict in Member.Verdict.values}

    def progress(self, release: Any) -> str:
        return render_to_string("admin/releases/_progress.html", {"release": release, "counts": release.counts})


@page("view", Release.objects)
def detail(request: HttpRequest, release: Release) -> HttpResponse:
    counts, changes = reports.verdict_counts(release), reports.changes_by_path(release)
    verdict = request.GET.get("verdict", "")
    members = release.members.filter(verdict=verdict) if verdict in counts else release.members.all()
    limits = {"rate": _rate(release), "max_cost": money.usd(release.max_cost), "max_failures": release.max_failures}
    context = {
        "live": release.state not in ENDED,
        "counts": counts,
        "verdict": verdict if verdict in counts else "",
        "page": page_of(request, members.prefetch_related("source").order_by("source")),
        "costs": reports.costs(release),
        "reuse": reports.reuse(release),
        "feed": delivery.progress(release),
        "no_worker": reports.no_worker(release),
        "changes": changes | {"changes": changes["changes"][:_PATHS_SHOWN]},
        "skips": [(items, SKIPS[cause]) for cause, items in release.skipped.items() if items],
        "limits": limits,
        "form": LimitsForm(initial=limits),
    }
    return render(request, "admin/releases/release.html", f"Release {str(release)[:8]}", row=release, **context)


@page("view", Release.objects)
def export(request: HttpRequest, release: Release) -> Any:
    return exports.response(release, "csv" if request.GET.get("as") == "csv" else "jsonl")


@operation("release", Release.objects)
def pause(request: HttpRequest, release: Release) -> str:
    controls.pause(release, actor=actor_of(request))
    return "Paused. Items that had already started will finish."


@operation("release", Release.objects)
def resume(request: HttpRequest, release: Release) -> str:
    if request.POST.get("pauses", str(release.pauses)) != str(release.pauses):
        raise Refused("The release has paused again since you looked, so it was not resumed. See why below.")
    limits = {name: value for name, value in cleaned(LimitsForm(request.POST)).items() if name in request.POST}
    controls.resume(release, actor=actor_of(request), **limits)
    return "Resumed."


@operation("release", Release.objects)
def cancel(request: HttpRequest, release: Release) -> str:
    controls.cancel(release, actor=actor_of(request))
    return "Cancelled. Items that had not started are back in triage, and their quota is returned."


@operation("release", Release.objects)
def again(request: HttpRequest, release: Release) -> HttpResponse:
    return redirect(url_of(preview_again(release, actor=actor_of(request))))


def _rate(release: Release) -> str:
    if release.rate is None:
        return ""
    amount, unit = (release.rate, "s") if release.rate >= 1 else (release.rate * 60, "m")
    return f"{amount:.6f}".rstrip("0").rstrip(".") + f"/{unit}"
