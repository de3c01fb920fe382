from __future__ import annotations

from dataclasses import asdict
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.core.errors import Refused
from papayya.intake import refusals
from papayya.intake.otlp import receiving
from papayya.intake.otlp.rules import change_rules, rules_of
from papayya.site.admin.access import actor_of, allowed, project_of, require
from papayya.site.admin.display import labelled
from papayya.site.admin.views import page, render


class Lines(forms.CharField):
    def __init__(self, label: str, help_text: str, rows: int = 4) -> None:
        widget = forms.Textarea({"rows": rows, "class": "pp-mono", "spellcheck": "false"})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str) or value is None else "\n".join(value)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class RulesForm(forms.Form):
    agent = Lines("Agent", "Attributes to try after papayya.agent. span.name means the name of the agent's span.", 7)
    tenant = Lines("Tenant", "Attributes to try after papayya.tenant.", 7)
    item_id = Lines("Item id", "Attributes to try after papayya.item_id. If none is set, the trace's id is used.")
    agent_version = Lines("Version", "Attributes to try after papayya.agent_version.")
    allow_empty = Lines("Steps that may be empty", "One label a line. The root span has the label output.")
    wait_for_root = forms.BooleanField(
        required=False,
        label="Wait for each trace's root span",
        help_text="Turn it off if a collector filters root spans out.",
    )


@page("view", post=True)
def opentelemetry(request: HttpRequest) -> HttpResponse:
    project = project_of(request)
    form = RulesForm(request.POST if request.method == "POST" else None, initial=asdict(rules_of(project)))
    if form.is_bound:
        require(request, "administer")
        if _save(request, form):
            return redirect(request.path)
    for field in form.fields.values():
        field.disabled = not allowed(request, "administer")
    setup = (
        f"export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={settings.PUBLIC_URL}/v1/traces\n"
        "export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf\n"
        'export OTEL_EXPORTER_OTLP_TRACES_HEADERS="x-api-key=$PAPAYYA_API_KEY"'
    )
    context = receiving.status(project) | {"form": form, "setup": setup}
    return render(request, "admin/intake/otlp.html", "OpenTelemetry", **context)


@page("view")
def refused(request: HttpRequest) -> HttpResponse:
    rows = refusals.recent(project_of(request))
    return render(request, "admin/intake/refused.html", "Refused requests", rows=rows, days=refusals.KEPT.days)


def _save(request: HttpRequest, form: RulesForm) -> bool:
    restoring = "defaults" in request.POST
    if not restoring and not form.is_valid():
        return False
    try:
        changes = dict.fromkeys(form.fields) if restoring else form.cleaned_data
        change_rules(project_of(request), changes, actor=actor_of(request))
    except Refused as refusal:
        form.add_error(None, labelled(refusal.message))
        return False
    messages.success(request, "Saved. Spans that arrive from now on are read this way.")
    return True
