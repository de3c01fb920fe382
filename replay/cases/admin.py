"""The list of cases, the form that opens one, and a case's page."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import ago, badge, labelled, person, url_of
from papayya.site.admin.links import pull_command
from papayya.site.admin.lists import RecordAdmin, column
from papayya.site.admin.views import cleaned, operation, page, page_of, render
from recovery.cohorts.admin import terms_in
from recovery.cohorts.rows import rows_of
from recovery.cohorts.wording import symptom_sentence
from recovery.standing import OUTSTANDING, Standing, as_sources
from recovery.triage.actions import triage
from replay.cases import actions, counts, report, versions
from replay.cases.definition import is_closed_list
from replay.cases.models import Case
from replay.cases.summary import Summary
from replay.cases.watching import catch_up

_TONES = {"open": "warn", "regressed": "bad", "resolved": "good"}
_TABS = {"outstanding": OUTSTANDING, "recovered": [Standing.RECOVERED], "dismissed": [Standing.DISMISSED]}


class OwnerForm(forms.Form):
    owner = forms.CharField(max_length=255)


class OpenForm(OwnerForm):
    title = forms.CharField(
        max_length=255, widget=forms.TextInput({"placeholder": "What went wrong", "autofocus": True})
    )
    field_order = ["title"]


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", max_length=actions.MOST_TEXT, widget=forms.Textarea({"rows": 2}))


class ResolveForm(forms.Form):
    version = forms.CharField(
        label="Fixed in version", required=False, max_length=255, help_text="Leave it empty for the current one."
    )
    reason = forms.CharField(
        required=False,
        max_length=actions.MOST_TEXT,
        widget=forms.Textarea({"rows": 2}),
        help_text="Needed while items are outstanding.",
    )


@admin.register(Case)
class CaseAdmin(RecordAdmin):
    intro = "A case follows one fault until every item is right, and then watches for it to come back."
    empty = "There is no case yet. Open one from any cohort, preview or drift episode."
    buttons_on = {name: f"admin/cases/from_{name}.html" for name in ("cohort", "preview", "episode")}
    list_display = (
        column("case", lambda case: case.title),
        column("state", lambda case: badge(case.state, _TONES[case.state])),
        column("affected", lambda case: f"{case.total.affected:,}"),
        column("recovered", lambda case: f"{case.total.recovered:,}"),
        column("outstanding", lambda case: f"{case.total.outstanding:,}"),
        column("owner", lambda case: case.owner),
        column("opened", lambda case: ago(case.created_at)),
    )
    list_filter = ("state",)
    list_select_related = ("project",)
    list_per_page = 25
    search_fields = ("title", "owner")
    search_help_text = "Search by title or owner"

    def annotate_page(self, rows: Any) -> None:
        for case in rows:
            case.total, _ = counts.count(case)


@page("triage", post=True)
def open_case(request: HttpRequest) -> HttpResponse:
    project, terms, actor = project_of(request), terms_in(request.GET), actor_of(request)
    cohort = actions.affected_by(project, terms)
    form = OpenForm(request.POST or None, initial={"owner": person(actor)})
    if form.is_valid():
        try:
            return redirect(url_of(actions.open_case(project, terms, actor=actor, **form.cleaned_data)))
        except Refused as refusal:
            form.add_error(None, labelled(refusal.message))
    context = {"form": form, "cohort": cohort, "total": as_sources(cohort.items).count()}
    context["symptom"] = symptom_sentence(cohort.symptom)
    return render(request, "admin/cases/open.html", "Open a case", **context)


@page("view", Case.objects)
def detail(request: HttpRequest, case: Case) -> HttpResponse:
    with suppress(Refused):  # a search that has not finished goes on at the next scan
        catch_up(case)
    summary, tab = Summary(case), request.GET.get("items", "")
    items = counts.with_obstacle(case)
    if obstacle := next((group for group in summary.blocked if group["cause"] == tab), None):
        items = items.filter(obstacle=tab)
    else:
        tab = tab if tab in _TABS else "outstanding" if summary.total.outstanding else "recovered"
        items = items.filter(standing__in=_TABS[tab])
    shown = page_of(request, items.prefetch_related("agent", "version").order_by("-created_at", "-pk"), 10)
    where = "" if is_closed_list(case) else (case.symptom or {}).get("where", "")
    current = (versions.current(agent) for agent in case.agents.order_by("name"))
    resolving = ResolveForm()
    resolving.fields["version"].widget.attrs["placeholder"] = ", ".join(filter(None, current))
    context = {
        "summary": summary,
        "total": summary.total,
        "tone": _TONES[case.state],
        "regression": case.events.filter(kind="regressed").last() if case.state == Case.State.REGRESSED else None,
        "tab": tab,
        "tabs": [(name, getattr(summary.total, name)) for name in _TABS],
        "obstacle": obstacle,
        "page": shown,
        "rows": rows_of(case.project, shown, where=where),
        "where": where,
        "pull": pull_command({"case": str(case)[:8]}),
        "noting": NoteForm(),
        "assigning": OwnerForm(initial={"owner": case.owner}),
        "resolving": resolving,
    }
    return render(request, "admin/cases/case.html", case.title, row=case, **context)


@page("view", Case.objects)
def download_report(request: HttpRequest, case: Case) -> HttpResponse:
    return report.response(catch_up(case))


@operation("triage", Case.objects)
def note(request: HttpRequest, case: Case) -> str:
    actions.note(case, actor=actor_of(request), **cleaned(NoteForm(request.POST)))
    return "Added the note."


@operation("triage", Case.objects)
def assign(request: HttpRequest, case: Case) -> str:
    actions.assign(case, actor=actor_of(request), **cleaned(OwnerForm(request.POST)))
    return f"The owner is now {case.owner}."


@operation("triage", Case.objects)
def dismiss(request: HttpRequest, case: Case) -> str:
    """The items that one obstacle keeps from being re-driven."""
    items = counts.with_obstacle(case).exclude(obstacle="").filter(obstacle=request.POST.get("cause", ""))
    if request.POST.get("shown") != str(items.count()):
        raise Refused("Those items have changed since you looked. Nothing was dismissed.")
    return f"Dismissed {counted(triage(case.project, items, 'dismiss', actor=actor_of(request)), 'item')}."


@operation("triage", Case.objects)
def resolve(request: HttpRequest, case: Case) -> str:
    actions.resolve(case, actor=actor_of(request), **cleaned(ResolveForm(request.POST)))
    return "Resolved the case."


@operation("triage", Case.objects)
def reopen(request: HttpRequest, case: Case) -> str:
    actions.reopen(case, actor=actor_of(request))
    return "Reopened the case."
