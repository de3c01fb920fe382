from __future__ import annotations

import json
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair.contracts import TESTS, read_assertion, read_range
from papayya.core.repair.schemas import outline
from papayya.core.repair.vocabulary import sentence
from papayya.core.text import counted
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import labelled, url_of
from papayya.site.admin.lists import RecordAdmin, column
from papayya.site.admin.views import operation, page, page_of, render
from replay.repairs import integrations, observations
from replay.repairs.models import Integration, with_adapters


def _lines(label: str, help_text: str, rows: int = 3) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "class": "pp-mono"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class DeclareForm(forms.Form):
    status_range = forms.CharField(required=False, help_text="Such as 200-299.")
    object_type = forms.CharField(required=False, help_text="Such as customer.")
    object_type_path = forms.CharField(required=False, help_text="Such as $.object. Its value is kept.")
    require_acceptance = forms.BooleanField(label="A repaired payload must fit the expected shape", required=False)
    assertions = _lines("Assertions", f"One a line, as NAME=PATH:TEST. The tests are {', '.join(TESTS)}.")
    optional = _lines("Fields that your code does without", "One path a line.")
    data_keys = _lines(
        "Objects whose keys are data",
        "One path a line. Their keys are erased for good, with any proposal or adapter that names one.",
    )
    schema = _lines("JSON Schema", "Left empty, the expected shape is learned from healthy payloads.", 8)

    def declared(self) -> dict[str, Any]:
        data = self.cleaned_data
        lists = {
            name: [line.strip() for line in data[name].splitlines() if line.strip()]
            for name in ("assertions", "optional", "data_keys")
        }
        return lists | {
            "assertions": [read_assertion(line) for line in lists["assertions"]],
            "status_range": read_range(data["status_range"]) if data["status_range"] else None,
            "object_type": data["object_type"] or None,
            "object_type_path": data["object_type_path"] or None,
            "require_acceptance": data["require_acceptance"],
            "schema": jsontext.loads(data["schema"]) if data["schema"] else None,
        }


def _expected_shape(row: Integration) -> str:
    return "from JSON Schema" if row.given else f"learned from {counted(row.learned_from, 'healthy payload')}"


@admin.register(Integration)
class IntegrationAdmin(RecordAdmin):
    intro = "Sources of payloads, with the shape that is expected of each."
    empty = "No integration yet. Opening an incident makes one, and so does papayya repair observe."
    list_display = (
        "name",
        column("expected shape", _expected_shape),
        column("adapter", lambda row: row.adapter_version or "none"),
    )
    search_fields = ("name",)
    ordering = ("name",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Integration]:
        return with_adapters(super().get_queryset(request))


@page("view", Integration.objects)
def detail(request: HttpRequest, row: Integration) -> HttpResponse:
    current = row.current
    context = {
        "origin": _expected_shape(row),
        "page": page_of(request, list(outline(row.expected)) if row.expected else [], 100),
        "current": current,
        "operations": [sentence(operation) for operation in current.file["operations"]] if current else [],
        "unapproved": row.observations.filter(approved_by="").count(),
    }
    return render(request, "admin/repairs/integration.html", str(row), row=row, **context)


@page("release", Integration.objects, post=True)
def declare(request: HttpRequest, row: Integration) -> HttpResponse:
    contract = row.contract
    initial = vars(contract) | {
        "status_range": "-".join(map(str, contract.status_range or ())),
        "assertions": "\n".join("{name}={path}:{is}".format_map(rule) for rule in contract.assertions),
        "optional": "\n".join(contract.optional),
        "data_keys": "\n".join(contract.data_keys),
        "schema": row.given and json.dumps(json.loads(row.given), indent=2),
    }
    form = DeclareForm(request.POST or None, initial=initial)
    if form.is_valid():
        try:
            integrations.declare(row.project, row.name, actor=actor_of(request), **form.declared())
            return redirect(url_of(row))
        except Refused as refusal:
            form.add_error(None, labelled(refusal.message))
    return render(request, "admin/repairs/declare.html", f"What {row} declares", form=form, row=row)


@operation("triage", Integration.objects)
def approve_observations(request: HttpRequest, row: Integration) -> str:
    count = observations.approve_observations(row, row.observations.all(), actor=actor_of(request))
    return f"Approved {counted(count, 'observation')}."
