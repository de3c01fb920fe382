"""A release's page: its progress, roll-up and brakes, and each item's diff."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from rest_framework.serializers import ValidationError

from papayya.core import money
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.site.admin.access import actor_of
from papayya.site.admin.base import RecordAdmin, cleaned, operation, page, page_of
from papayya.site.admin.display import url_of
from replay.releases import controls
from replay.releases.admission.planning import SKIPS
from replay.releases.again import preview_again
from replay.releases.api.serializers import parse_dollars, parse_rate
from replay.releases.models import Member, Release
from replay.releases.results import delivery, exports, reports
from replay.releases.states import ENDED
from signals.naming import signals_of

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
        help_text="Of estimated cost.",
    )
    max_failures = forms.IntegerField(
        label="Pause after failures",
        required=False,
        initial=20,
        min_value=0,
        max_value=1_000_000,
        help_text="In a row; 0 is never.",
    )

    def clean_rate(self) -> float | None:
        return _parsed(parse_rate, self.cleaned_data["rate"])

    def clean_max_cost(self) -> int | None:
        return _parsed(parse_dollars, self.cleaned_data["max_cost"])

    def clean_max_failures(self) -> int:
        return 20 if self.cleaned_data["max_failures"] is None else self.cleaned_data["max_failures"]


@admin.register(Release)
class ReleaseAdmin(RecordAdmin):
    sidebar = ("", "Releases", "rocket_launch")
    intro = "Each release re-drives one saved preview, and judges every result against its source."
    change_list_template = "admin/releases/list.html"
    detail_template = "admin/releases/release.html"
    list_filter = ("state",)
    list_per_page = 25
    ordering = ("-pk",)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if context := getattr(response, "context_data", None):
            counts = {release: dict.fromkeys(Member.Verdict.values, 0) for release in context["cl"].result_list}
            found = Member.objects.filter(release__in=list(counts)).values_list("release", "verdict")
            for key, verdict, items in found.annotate(Count("pk")).order_by():
                counts[Release(pk=key)][verdict] = items
            context["releases"] = counts.items()
        return response

    def detail(self, request: HttpRequest, release: Release) -> dict[str, Any]:
        counts, changes = reports.verdict_counts(release), reports.changes_by_path(release)
        verdict = request.GET.get("verdict", "")
        members = release.members.filter(verdict=verdict) if verdict in counts else release.members.all()
        limits = {"rate": _rate(release), "max_cost": money.usd(release.max_cost), "max_failures": release.max_failures}
        return {
            "title": f"Release {str(release)[:8]}",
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

    @page()
    def diff(self, request: HttpRequest, release: Release) -> HttpResponse:
        member = reports.find_member(release, request.GET.get("item", ""))
        purged = member.source.purged_at or member.redrive.purged_at
        record: Any = member.source.record.load() if hasattr(member.source, "record") else {}
        alike = release.members.filter(verdict=member.verdict).select_related("source").order_by("source")
        return self.render(
            request,
            "admin/releases/diff.html",
            str(member.source),
            crumbs=[("Releases", self._list_url), (f"Release {str(release)[:8]}", url_of(release))],
            release=release,
            member=member,
            input=[record["input"]] if "input" in record else [],
            page=page_of(request, [] if purged else reports.step_diff(member), 50),
            signals=signals_of(member.source).exclude(verdict="good").reverse()[:3],
            previous=alike.filter(source__lt=member.source_id).last(),
            next=alike.filter(source__gt=member.source_id).first(),
        )

    @page()
    def export(self, request: HttpRequest, release: Release) -> Any:
        return exports.response(release, "csv" if request.GET.get("as") == "csv" else "jsonl")

    @operation("release")
    def pause(self, request: HttpRequest, release: Release) -> str:
        controls.pause(release, actor=actor_of(request))
        return "Paused. What had started is finishing."

    @operation("release")
    def resume(self, request: HttpRequest, release: Release) -> str:
        if request.POST.get("pauses", str(release.pauses)) != str(release.pauses):
            raise Refused("The release has paused again since you looked, so it was not resumed. See why below.")
        limits = {name: value for name, value in cleaned(LimitsForm(request.POST)).items() if name in request.POST}
        controls.resume(release, actor=actor_of(request), **limits)
        return "Resumed."

    @operation("release")
    def cancel(self, request: HttpRequest, release: Release) -> str:
        controls.cancel(release, actor=actor_of(request))
        return "Cancelled. What had not started is back in triage, and its quota is returned."

    @operation("release")
    def again(self, request: HttpRequest, release: Release) -> HttpResponse:
        return redirect(url_of(preview_again(release, actor=actor_of(request))))

    @operation("release")
    def review(self, request: HttpRequest, release: Release) -> str:
        members = release.members.filter(verdict=Member.Verdict.NEEDS_REVIEW)
        if request.POST.get("select_across") != "1":
            keys = [key for key in request.POST.getlist("_selected_action") if key.isdecimal() and len(key) < 19]
            members = members.filter(pk__in=keys)
        elif request.POST.get("shown") != str(members.count()):
            raise Refused("The items that need review have changed since you looked. Nothing was reviewed.")
        if (decision := request.POST.get("decision")) not in ("accept", "reject"):
            raise Refused("Choose accept or reject.")
        if not (settled := controls.review(release, members, accept=decision == "accept", actor=actor_of(request))):
            raise Refused("None of those items needs review.")
        return f"{counted(settled, 'item')} now {'recovered' if decision == 'accept' else 'still not ok'}."


def _rate(release: Release) -> str:
    if release.rate is None:
        return ""
    amount, unit = (release.rate, "s") if release.rate >= 1 else (release.rate * 60, "m")
    return f"{amount:.6f}".rstrip("0").rstrip(".") + f"/{unit}"
