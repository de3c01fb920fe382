"""Recovery: from a predicate or an example to a cohort, to a saved preview, to a confirmed release."""

from __future__ import annotations

from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse

from papayya.console import searches
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.core.verdicts import Symptom
from papayya.ledger.lookup import find_item
from papayya.ledger.models import Item, Project
from papayya.site.admin.access import actor_of, project_of, projects_of, switch_to
from papayya.site.admin.base import RecordAdmin, cleaned, operation, page, page_of
from papayya.site.admin.display import url_of
from papayya.site.admin.links import pull_command
from recovery.cohorts.downloads import MOST_FIXTURES, fixtures_zip
from recovery.cohorts.filters import as_uuids
from recovery.cohorts.forms import ExampleForm, PredicateForm, ReleaseForm
from recovery.cohorts.previews import save_preview
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import explain, find_preview, is_unbounded, select
from recovery.models import Preview
from recovery.triage.feed import suggestions
from replay.releases.admission.admit import release_preview
from replay.releases.admission.options import Options
from replay.releases.admission.planning import SKIPS, Plan

_FROZEN = {"probe": "probes", "drift_episode": "episodes"}  # the term, and a project's rows of that kind


@admin.register(Preview)
class RecoveryAdmin(RecordAdmin):
    sidebar = ("", "Recovery", "medical_services")
    intro = "Name the items that went wrong, look at them, and re-drive exactly those."
    change_list_template = "admin/cohorts/recovery.html"
    detail_template = "admin/releases/preview.html"
    list_select_related = ("release",)
    list_per_page = 10
    ordering = ("-pk",)

    def listing(self, request: HttpRequest) -> dict[str, Any]:
        return {"form": PredicateForm(), "suggestions": suggestions(project_of(request))}

    @operation("view", detail=False)
    def search(self, request: HttpRequest) -> HttpResponse:
        options = cleaned(ExampleForm(request.POST))
        try:
            example = find_item(project_of(request), options.pop("like"))
        except Refused as refusal:
            if refusal.code != "ambiguous_item":
                raise
            return self._candidates(request, refusal)
        name = searches.search(request, example, options)
        return redirect(f"{reverse('admin:recovery_preview_like')}?search={name}")

    def _candidates(self, request: HttpRequest, refusal: Refused) -> HttpResponse:
        project, ids = project_of(request), [each["id"] for each in refusal.details["candidates"]]
        rows = rows_of(project, project.items.filter(uuid__in=ids).select_related("agent", "version").order_by("-pk"))
        return self.render(request, "admin/probes/candidates.html", "Which one?", rows=rows, **refusal.details)

    @page(detail=False)
    def like(self, request: HttpRequest) -> HttpResponse:
        found = searches.recall(request, request.GET.get("search", ""))
        example = admin.site.get_model_admin(Item).get_object(request, str(found["example"]))
        assert example
        form = ExampleForm(initial=found["options"] | {"like": example.uuid})
        context = {"found": found, "example": example, "rows": rows_of(example.project, [example]), "form": form}
        return self.render(request, "admin/probes/like.html", f"Everything like {example}", **context)

    @page(detail=False, methods=("GET", "HEAD"))
    def cohort(self, request: HttpRequest) -> HttpResponse:
        """Browsing saves nothing."""
        terms = _terms(request.GET)
        _follow_link(request, terms)
        project = project_of(request)
        context: dict[str, Any] = {"form": PredicateForm(initial=terms), "most_fixtures": MOST_FIXTURES}
        context["frozen"] = {name: terms[name] for name in _FROZEN if name in terms}
        context["suggestions"] = {} if context["frozen"] else suggestions(project)
        try:
            cohort = select(project, terms)
        except Refused as refusal:
            return self.render(request, "admin/cohorts/cohort.html", "Cohort", problem=refusal.message, **context)
        context |= _members(request, project, cohort.items, cohort.symptom)
        context |= {"notes": explain(cohort, context["page"].paginator.count), "pull": pull_command(cohort.terms)}
        context["widens"] = "flagged" in terms and "outcome" not in terms and not context["frozen"]
        return self.render(request, "admin/cohorts/cohort.html", "Cohort", terms=cohort.terms, **context)

    @operation("view", detail=False)
    def save(self, request: HttpRequest) -> Any:
        preview = save_preview(select(project_of(request), _terms(request.GET)), actor=actor_of(request))
        return fixtures_zip(preview) if "download" in request.POST else redirect(url_of(preview))

    @operation("view")
    def fixtures(self, request: HttpRequest, preview: Preview) -> Any:
        return fixtures_zip(preview)

    def detail(self, request: HttpRequest, preview: Preview, form: ReleaseForm | None = None) -> dict[str, Any]:
        latest, superseded = request.GET.get("version") != "original", "superseded" in request.GET
        context = _members(request, preview.project, preview.items, preview.symptom)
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
            "form": form or ReleaseForm(),
        }

    @operation("release")
    def release(self, request: HttpRequest, preview: Preview) -> HttpResponse:
        form = ReleaseForm(request.POST)
        if form.is_valid():
            try:
                return _release(request, preview, form)
            except Refused as refusal:
                form.add_error(None, refusal.message)
        return self.render(request, self.detail_template, row=preview, **self.detail(request, preview, form))


def _release(request: HttpRequest, preview: Preview, form: ReleaseForm) -> HttpResponse:
    up_to = form.cleaned_data["up_to"]
    with transaction.atomic():
        preview = find_preview(preview.project, preview.uuid)
        release, new = release_preview(preview, form.options(), actor=actor_of(request))
        if new and release.released > up_to:
            raise Refused(
                f"You confirmed up to {up_to:,}, and {release.released:,} can be released by now. "
                "Nothing was released. Look again, and confirm the new number."
            )
    if new:
        messages.success(request, f"Released {counted(release.released, 'item')}.")
    else:
        messages.info(request, "This preview had been released already. Nothing was released twice.")
    return redirect(url_of(release))


def _terms(query: QueryDict) -> dict[str, Any]:
    terms = {name: value for name in query if (value := query.get(name, "")).strip() and name != "p"}
    return terms | {name: True for name in ("flagged", "include_triaged") if terms.get(name) == "on"}


def _follow_link(request: HttpRequest, terms: dict[str, Any]) -> None:
    """A colleague's link to a probe or an episode may be into another of this person's projects."""
    for term, rows in _FROZEN.items():
        for id in as_uuids([terms.get(term, "")]).values():
            if project := projects_of(request).filter(**{f"{rows}__uuid": id}).first():
                switch_to(request, project)


def _members(request: HttpRequest, project: Project, items: QuerySet[Item], symptom: Symptom | None) -> dict[str, Any]:
    shown = page_of(request, items.prefetch_related("agent", "version").order_by("-created_at", "-pk"))
    signs = (symptom or {}).get("signs", [])
    return {"page": shown, "rows": rows_of(project, shown, signs[0]["label"] if signs else ""), "signs": signs}
