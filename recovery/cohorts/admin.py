"""The list of saved previews, and the page that shows which items a selection holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect
from django.utils.text import capfirst

from papayya.core.errors import Refused
from papayya.core.terms import AT_ANY_OUTCOME, TERMS
from papayya.core.verdicts import Symptom
from papayya.ledger.models import Item, Project
from papayya.ledger.search.queries import Scope
from papayya.ledger.search.vocabulary import completions
from papayya.site.admin.access import actor_of, project_of, projects_of, switch_to
from papayya.site.admin.display import ago, badge, url_of
from papayya.site.admin.links import pull_command
from papayya.site.admin.lists import RecordAdmin, column, link
from papayya.site.admin.views import operation, page, page_of, render
from recovery.cohorts.contrast import in_common
from recovery.cohorts.downloads import MOST_FIXTURES, fixtures_zip
from recovery.cohorts.filters import as_uuids
from recovery.cohorts.forgetting import ERASED
from recovery.cohorts.forms import PredicateForm, suggestions
from recovery.cohorts.previews import save_preview
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import explain, select
from recovery.cohorts.wording import symptom_sentence, terms_in_words
from recovery.models import Preview

_FROZEN = {"probe": "probes", "drift_episode": "episodes", "case": "cases"}  # each with a project's rows of its kind


@admin.register(Preview)
class PreviewAdmin(RecordAdmin):
    intro = "Name the items that went wrong, look at them, and re-drive exactly those."
    change_list_template = "admin/cohorts/recovery.html"
    empty = "A cohort is saved here as a preview when you download its fixtures or go on to release it."
    list_select_related = ("release",)
    list_per_page = 10
    list_display = (
        column("saved preview", lambda preview: str(preview)[:8]),
        "selection",
        column("items", lambda preview: f"{preview.total:,}"),
        "released",
        column("saved", lambda preview: ago(preview.created_at)),
    )

    def selection(self, preview: Preview) -> str:
        symptom = "" if "where" in preview.terms else symptom_sentence(preview.symptom)
        return capfirst(terms_in_words(preview.terms)) + (symptom and f": {symptom}")

    @admin.display(description="release")
    def released(self, preview: Preview) -> str:
        release = getattr(preview, "release", None)
        return link(url_of(release), badge(release.state)) if release else "not released"

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"form": PredicateForm(), "suggestions": suggestions(project_of(request))}


@page("view")
def cohort(request: HttpRequest) -> HttpResponse:
    """Browsing saves nothing."""
    terms = terms_in(request.GET)
    _follow_link(request, terms)
    project = project_of(request)
    context: dict[str, Any] = {"form": PredicateForm(initial=terms), "most_fixtures": MOST_FIXTURES}
    context["frozen"] = {name: terms[name] for name in _FROZEN if name in terms}
    context["suggestions"] = {} if context["frozen"] else suggestions(project)
    try:
        cohort = select(project, terms)
    except Refused as refusal:
        return render(request, "admin/cohorts/cohort.html", "Cohort", refusal=refusal, **context)
    context |= members_context(request, project, cohort.items, cohort.symptom, cohort.terms)
    context |= {"notes": explain(cohort, context["page"].paginator.count), "pull": pull_command(cohort.terms)}
    context["widens"] = terms.keys() & AT_ANY_OUTCOME.keys() and "outcome" not in terms and not context["frozen"]
    return render(request, "admin/cohorts/cohort.html", "Cohort", terms=cohort.terms, **context)


@page("view")
def completed_terms(request: HttpRequest) -> HttpResponse:
    """What the search bar completes."""
    project = project_of(request)
    agents = project.agents.filter(name=name) if (name := request.GET.get("agent")) else project.agents.all()
    return JsonResponse({"terms": completions(Scope(project.pk, list(agents.values_list("pk", flat=True))))})


@operation("view")
def save(request: HttpRequest) -> Any:
    preview = save_preview(select(project_of(request), terms_in(request.GET)), actor=actor_of(request))
    return fixtures_zip(preview, actor=actor_of(request)) if "download" in request.POST else redirect(url_of(preview))


@operation("view", Preview.objects)
def fixtures(request: HttpRequest, preview: Preview) -> Any:
    return fixtures_zip(preview, actor=actor_of(request))


def terms_in(query: QueryDict) -> dict[str, Any]:
    terms = {name: value for name in query if (value := query.get(name, "")).strip() and name != "p"}
    return terms | {name: True for name, term in TERMS.items() if term.kind == "switch" and terms.get(name) == "on"}


def _follow_link(request: HttpRequest, terms: dict[str, Any]) -> None:
    """A colleague's link to a probe or an episode may be into another of this person's projects."""
    for term, rows in _FROZEN.items():
        for id in as_uuids([terms.get(term, "")]).values():
            if project := projects_of(request).filter(**{f"{rows}__uuid": id}).first():
                switch_to(request, project)


def members_context(
    request: HttpRequest, project: Project, items: QuerySet[Item], symptom: Symptom | None, terms: Mapping[str, Any]
) -> dict[str, Any]:
    shown = page_of(request, items.prefetch_related("agent", "version").order_by("-created_at", "-pk"))
    signs, where = (symptom or {}).get("signs", []), terms.get("where") or (symptom or {}).get("where", "")
    where = "" if where == ERASED else where
    return {
        "page": shown,
        "rows": rows_of(project, shown, signs[0]["label"] if signs else "", where),
        "where": where,
        "symptom": symptom_sentence(symptom),
        "in_common": in_common(project, items, terms),
    }
