from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.ledger.models import Agent
from papayya.site.admin import display
from papayya.site.admin.access import actor_of, allowed, project_of
from papayya.site.admin.display import labelled
from papayya.site.admin.lists import RecordAdmin, column
from papayya.site.admin.views import operation, page, render
from recovery.cohorts.admin import terms_in
from recovery.cohorts.selection import select
from replay.repairs import coverage, evidence, integrations, observations, opening, proposals
from replay.repairs.admin import review
from replay.repairs.models import Incident

TONES = {"open": "bad", "approved": "info", "reconciled": "good"}


class OpenForm(forms.Form):
    step = forms.ChoiceField(label="The payload is", required=False)
    integration = forms.CharField(max_length=255, help_text="A name for its source, new or known.")
    data_keys = forms.CharField(
        label="Objects whose keys are data",
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "pp-mono", "placeholder": "$.seats"}),
        help_text="Keys are kept, unless they look like ids. Name any object keyed by people's names, one path a line.",
    )

    def __init__(self, steps: list[str], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["step"]
        field.choices = [("", "the item's input"), *((step, f'the output of "{step}"') for step in steps)]


def _payloads(row: Incident) -> str:
    if row.agent is None:
        return "observed" if row.has_snapshot else "from the timeline"
    return f'output of "{row.step}" in {row.agent.name}' if row.step else f"input of {row.agent.name}"


def _state(row: Incident) -> str:
    return display.badge(state := evidence.standing(row).state, TONES[state])


@admin.register(Incident)
class IncidentAdmin(RecordAdmin):
    intro = "Payloads that changed shape, and the repairs that were proved on them."
    empty = "No incident yet. Open one from a drift episode or a cohort, or with papayya repair observe."
    buttons_on = {
        "episode": "admin/repairs/from_episode.html",
        "cohort": "admin/repairs/from_cohort.html",
        "preview": "admin/repairs/from_preview.html",
    }
    list_display = (
        column("incident", lambda row: str(row)[:8]),
        column("integration", lambda row: row.integration.name),
        column("payloads", _payloads),
        column("state", _state),
        "links",
        column("opened", lambda row: display.when(row.created_at)),
    )
    list_select_related = ("integration", "agent")
    search_fields = ("integration__name",)
    search_help_text = "Integration"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Incident]:
        return evidence.with_standing(super().get_queryset(request))

    def links(self, row: Incident) -> str:
        standing = evidence.standing(row)
        covered = (
            f" (adapter proved on {standing.repaired:,})" if standing.repaired is not None and standing.missing else ""
        )
        return f"{standing.missing:,} missing{covered}, {standing.reconciled:,} reconciled"


@page("view", evidence.with_standing(Incident.objects.select_related("integration", "agent")))
def detail(request: HttpRequest, row: Incident) -> HttpResponse:
    repair = request.GET.get("tab") == "repair"
    context = {
        "repair": repair,
        "state": _state(row),
        "standing": evidence.standing(row),
        "payloads": _payloads(row),
        "unchecked": (current := row.integration.current) and coverage.unchecked(row, current).count(),
    } | (review.repair_tab if repair else review.evidence_tab)(request, row)
    return render(request, "admin/repairs/incident.html", f"Incident {str(row)[:8]}", row=row, **context)


@page("triage", post=True)
def open_incident(request: HttpRequest) -> HttpResponse:
    if not (terms := terms_in(request.GET)):
        raise Refused("Open an incident from the page of a drift episode or of a cohort.")
    cohort = select(project_of(request), terms)
    agents = Agent.objects.filter(pk__in=cohort.items.values("agent"))
    last = cohort.project.incidents.filter(agent__in=agents).order_by("-pk").first()
    initial = {"integration": last.integration.name, "step": last.step} if last else {"integration": agents.first()}
    form = OpenForm(opening.steps_of(agents), request.POST or None, initial=initial)
    if form.is_valid():
        name, step = form.cleaned_data["integration"], form.cleaned_data["step"]
        keys = [line.strip() for line in form.cleaned_data["data_keys"].splitlines() if line.strip()]
        try:
            if keys and not allowed(request, "release") and cohort.project.integrations.filter(name=name).exists():
                raise Refused("Declaring data keys for a known integration erases evidence, so it needs a releaser.")
            incident = opening.open_on_cohort(cohort, name, step, actor=actor_of(request), data_keys=keys)
            return redirect(display.url_of(incident))
        except Refused as refusal:
            form.add_error(None, labelled(refusal.message))
    return render(request, "admin/repairs/open.html", "Open an incident", form=form, total=cohort.items.count())


@operation("triage", Incident.objects)
def propose(request: HttpRequest, row: Incident) -> HttpResponse:
    return _propose(request, row)


def _propose(request: HttpRequest, row: Incident) -> HttpResponse:
    chosen = zip(request.POST.getlist("path"), request.POST.getlist("source"), strict=False)
    text = request.POST.get("candidate", "").strip()
    try:
        proposals.propose(
            row,
            actor=actor_of(request),
            candidate=jsontext.loads(text) if text else None,
            choices={path: source or None for path, source in chosen},
        )
    except Refused as refusal:
        if not text:
            raise
        messages.error(request, labelled(refusal.message))
        return render(request, "admin/repairs/candidate.html", "Submit a candidate", row=row, typed=text)
    return redirect(f"{display.url_of(row)}?tab=repair")


@operation("release", Incident.objects)
def do_without(request: HttpRequest, row: Incident) -> HttpResponse:
    optional = list(dict.fromkeys([*row.integration.contract.optional, *request.POST.getlist("optional")]))
    row.integration = integrations.declare(
        row.project, row.integration.name, actor=actor_of(request), optional=optional
    )
    return _propose(request, row)


@operation("triage", Incident.objects)
def approve_evidence(request: HttpRequest, row: Incident) -> str:
    count = observations.approve_observations(row.integration, evidence.observations_of(row), actor=actor_of(request))
    return f"Approved {counted(count, 'observation')}."


@operation("release", Incident.objects)
def reconcile(request: HttpRequest, row: Incident) -> str:
    note = request.POST.get("note", "")
    count = evidence.reconcile_by_hand(row, evidence.observations_of(row), note, actor=actor_of(request))
    return f"Reconciled {counted(count, 'link')}."
