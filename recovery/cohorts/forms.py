"""Recovery's forms: a predicate, a search by example, and a release's options."""

from __future__ import annotations

from typing import Any

from django import forms

from replay.releases.admin import LimitsForm
from replay.releases.admission.options import Options

_TIME = "24h, 7d or 2026-08-01T14:30"
_OUTCOMES = [("", "default"), ("not_ok", "not ok"), *((word, word) for word in ("any", "ok", "degraded", "failed"))]


def _text(placeholder: str = "any", suggest: str = "", **options: Any) -> forms.CharField:
    attributes = {"placeholder": placeholder} | (
        {"list": f"{suggest}-values", "autocomplete": "off"} if suggest else {}
    )
    return forms.CharField(required=False, strip=False, widget=forms.TextInput(attributes), **options)


class PredicateForm(forms.Form):
    """It only draws the fields. `recovery.cohorts.selection.select` reads them, as it does for the API."""

    agent = _text(suggest="agent")
    tenant = _text(suggest="tenant")
    outcome = forms.ChoiceField(choices=_OUTCOMES, required=False, help_text="Not ok, or any if flagged.")
    reason = _text(suggest="reason")
    version = _text(suggest="version")
    model = _text()
    since = _text(_TIME, help_text="UTC, unless you give a zone.")
    until = _text("now")
    run = _text(label="Run id")
    flagged = forms.BooleanField(label="Only flagged items", required=False)
    include_triaged = forms.BooleanField(label="Include triaged", required=False)


class ExampleForm(forms.Form):
    like = forms.CharField(label="The id", widget=forms.HiddenInput)
    since = _text("60d", help_text="UTC, unless you give a zone.")
    until = _text("now")
    all_tenants = forms.BooleanField(label="All tenants", required=False)
    include_triaged = forms.BooleanField(label="Include triaged", required=False)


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
        help_text="Of the canary's bad items, or it pauses.",
    )
    hold = forms.BooleanField(label="Wait for me after the canary", required=False)
    reuse_recorded = forms.BooleanField(
        label="Reuse recorded model calls", required=False, help_text="Unchanged calls are not paid for again."
    )
    defer_effects = forms.BooleanField(
        label="Defer effects", required=False, help_text="Effect steps are left out. Apply the results feed."
    )
    all = forms.BooleanField(label="Yes, of every agent", required=False)

    @property
    def more_options(self) -> list[forms.BoundField]:
        names = ("min_recovered", "max_cost", "max_failures", "hold", "reuse_recorded", "defer_effects")
        return [self[name] for name in names]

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
