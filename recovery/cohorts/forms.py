"""The form in which a selection is written, and the values that its fields suggest."""

from __future__ import annotations

from typing import Any

from django import forms
from django.urls import reverse

from papayya.core.terms import TERMS
from papayya.ledger.models import AgentVersion, Project, Shape

_SUGGESTED = 200
_RECENT = 2_000  # items whose tenants are suggested
_SUGGESTING = ("agent", "tenant", "reason", "version")
_PLACEHOLDERS = {"since": "24h, 7d or 2026-08-01T14:30", "until": "now"}
_HELP = {
    "since": "UTC, unless you give a zone.",
    "outcome": "The default is not ok, or any with Where or flagged items.",
}


def term_field(name: str, placeholder: str = "") -> forms.Field:
    term = TERMS[name]
    options: dict[str, Any] = {"label": term.label, "required": False, "help_text": _HELP.get(name, "")}
    if term.kind == "switch":
        return forms.BooleanField(**options)
    if term.kind == "expression":
        attributes = {
            "placeholder": 'output:~"sorry" tag.env:prod',
            "data-completes": reverse("admin:recovery_preview_terms"),
        }
        attributes |= {"autocomplete": "off", "spellcheck": "false", "aria-label": "Search by content"}
        return forms.CharField(widget=forms.TextInput(attributes), **options)
    if term.choices:
        choices = [("", "default"), *((word, word.replace("_", " ")) for word in term.choices)]
        return forms.ChoiceField(choices=choices, **options)
    attributes = {"placeholder": placeholder or _PLACEHOLDERS.get(name, "any")}
    attributes |= {"list": f"{name}-values", "autocomplete": "off"} if name in _SUGGESTING else {}
    return forms.CharField(strip=False, widget=forms.TextInput(attributes), **options)


class PredicateForm(forms.Form):
    """It only draws the fields. `recovery.cohorts.selection.select` reads them, as it does for the API."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields = {name: term_field(name) for name, term in TERMS.items() if term.label}
        self.order_fields(
            ["where", "agent", "tenant", "outcome", "reason", "version", "model", "since", "until", "run", "flagged"]
        )


def suggestions(project: Project) -> dict[str, Any]:
    """What the filters' fields offer."""
    agents = dict(project.agents.order_by("name").values_list("pk", "name"))
    tenants = project.items.order_by("-created_at").values_list("tenant", flat=True)[:_RECENT]
    reasons = Shape.objects.filter(agent__in=list(agents)).exclude(reason="").values_list("reason", flat=True)
    versions = AgentVersion.objects.filter(agent__project=project).order_by("-pk").values_list("name", flat=True)
    return {
        "agent": list(agents.values()),
        "tenant": sorted([*dict.fromkeys(filter(None, tenants))][:_SUGGESTED]),
        "reason": sorted(reasons.distinct()[:_SUGGESTED]),
        "version": list(dict.fromkeys(versions[:_SUGGESTED])),
    }
