"""A saved preview's page, where a person reads the plan and confirms the release."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.core.doubts import allowing
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import url_of
from papayya.site.admin.links import pull_command
from papayya.site.admin.views import cleaned, operation, page, render
from recovery.cohorts.admin import members_context
from recovery.cohorts.selection import find_preview, is_unbounded
from recovery.models import Preview
from replay.releases.admin.releases import LimitsForm
from replay.releases.admission.admit import release_preview
from replay.releases.admission.options import Options
from replay.releases.admission.planning import SKIPS, Plan


class ReleaseForm(LimitsForm):
    # What the page showed. A release that would be anything more is refused.
    up_to = forms.IntegerField(min_value=0, widget=forms.HiddenInput)
    versions = forms.JSONField(required=False, widget=forms.HiddenInput)
    latest = forms.BooleanField(required=False, widget=forms.HiddenInput)
    include_superseded = forms.BooleanField(required=False, widget=forms.HiddenInput)

    canary = forms.IntegerField(
        required=False,
        min_value=0,
        max_value=10_000,
        widget=forms.NumberInput({"placeholder": "none"}),
        help_text="Items to try first.",
    )
    min_recovered = forms.FloatField(
        label="Must recover, in %",
        required=False,
        initial=80,
        min_value=0,
        max_value=100,
        help_text="The release pauses if fewer of the canary's bad items recover.",
    )
    hold = forms.BooleanField(label="Wait for me after the canary", required=False)
    reuse_recorded = forms.BooleanField(
        label="Reuse recorded model calls", required=False, help_text="Unchanged calls are not paid for again."
    )
    defer_effects = forms.BooleanField(
        label="Defer effects", required=False, help_text="Effect steps are left out. Apply the results feed."
    )
    allow_answers = forms.CharField(
        label="Answers that are right",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "N/A"}),
        help_text="One on each line. Otherwise an answer that is unlike the healthy ones waits for review.",
    )
    all = forms.BooleanField(label="Yes, of every agent", required=False)

    @property
    def more_options(self) -> list[forms.BoundField]:
        names = (
            "min_recovered",
            "max_cost",
            "max_failures",
            "hold",
            "reuse_recorded",
            "defer_effects",
            "allow_answers",
        )
        return [self[name] for name in names]

    def clean_allow_answers(self) -> list[str]:
        try:
            return allowing.checked(filter(None, map(str.strip, self.cleaned_data["allow_answers"].splitlines())))
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean_versions(self) -> dict[str, str]:
        versions = self.cleaned_data["versions"] or {}
        if not isinstance(versions, dict):
            raise forms.ValidationError("Reload the page.")
        return versions

    def options(self) -> Options:
        fields = {name: value for name, value in self.cleaned_data.items() if value is not None and name != "up_to"}
        fields["effects"] = "defer" if fields.pop("defer_effects") else "run"
        if "min_recovered" in fields:
            fields["min_recovered"] /= 100
        return Options(**fields)


@page("view", Preview.objects)
def detail(request: HttpRequest, preview: Preview) -> HttpResponse:
    return render(request, "admin/releases/preview.html", row=preview, **_context(request, preview))


def _context(request: HttpRequest, preview: Preview) -> dict[str, Any]:
    latest, superseded = request.GET.get("version") != "original", "superseded" in request.GET
    context = members_context(request, preview.project, preview.items, preview.symptom, preview.terms)
    context |= {"title": f"Preview {str(preview)[:8]}", "latest": latest, "superseded": superseded}
    context["unbounded"] = is_unbounded(preview.terms)
    release = f"papayya release --preview {preview}{' --latest' * latest}{' --include-superseded' * superseded}"
    context |= {"pull": pull_command({"preview": preview}), "command": release + " --all" * context["unbounded"]}
    if hasattr(preview, "release"):
        return context
    try:
        find_preview(preview.project, preview.uuid)
        plan = Plan.of(preview, Options(latest=latest, include_superseded=superseded, all=True)).describe()
    except Refused as refusal:
        return context | {"problem": refusal.message}
    shown = {"up_to": plan["releasable"], "latest": latest, "include_superseded": superseded}
    shown["versions"] = {entry["agent"]: entry["version"] for entry in plan["versions"]}
    return context | {
        "plan": plan,
        "skips": [(items, SKIPS[cause]) for cause, items in plan["skipped"].items() if items],
        "over_quota": plan["quota_remaining"] is not None and plan["releasable"] > plan["quota_remaining"],
        "shown": ReleaseForm(initial=shown).hidden_fields(),
        "form": ReleaseForm(),
    }


@operation("release", Preview.objects)
def release(request: HttpRequest, preview: Preview) -> HttpResponse:
    form = ReleaseForm(request.POST)
    up_to = cleaned(form)["up_to"]
    with transaction.atomic():
        preview = find_preview(preview.project, preview.uuid)
        release, new = release_preview(preview, form.options(), actor=actor_of(request))
        if new and release.released > up_to:
            raise Refused(
                f"You confirmed up to {up_to:,}, but {release.released:,} items can now be released. "
                "Nothing was released. Look again, and confirm the new number."
            )
    if new:
        messages.success(request, f"Released {counted(release.released, 'item')}.")
    else:
        messages.info(request, "This preview had been released already. Nothing was released twice.")
    return redirect(url_of(release))
