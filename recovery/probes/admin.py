"""Searching by example saves probes, so it is a POST. Its answer waits in the session, so that Back and Reload work."""

from __future__ import annotations

import uuid

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from papayya.core.errors import Refused
from papayya.ledger.lookup import find_item, names_like
from papayya.ledger.models import Item
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import labelled, when
from papayya.site.admin.links import cohort_url
from papayya.site.admin.views import cleaned, find_row, operation, page, render
from recovery.cohorts.forms import term_field
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import visible_items
from recovery.probes.search import search_like

_KEPT = 5
_OFFERED = 25


class ExampleForm(forms.Form):
    like = forms.CharField(label="The id", widget=forms.HiddenInput)
    since = term_field("since", "60d")
    until = term_field("until")
    all_tenants = forms.BooleanField(label="All tenants", required=False)
    include_triaged = term_field("include_triaged")


@operation("view")
def search(request: HttpRequest) -> HttpResponse:
    options = cleaned(ExampleForm(request.POST))
    typed = options.pop("like")
    try:
        example = find_item(project_of(request), typed)
    except Refused as refusal:
        return _candidates(request, refusal, typed)
    found = search_like(example, actor=actor_of(request), **{name: value for name, value in options.items() if value})
    answer = {
        "name": uuid.uuid4().hex[:12],
        "example": example.pk,
        "options": options,
        "window": f"{when(found.since)} to {when(found.until)}",
        "notes": list(map(labelled, found.notes)),
        "refusals": [
            {"label": r.label, "condition": r.condition, "reason": labelled(r.reason)} for r in found.refusals
        ],
        "proposals": [
            {name: getattr(each, name) for name in ("count", "triaged", "share", "nearly_all")}
            | {"why": each.probe.why, "condition": str(each.condition), "url": cohort_url(**each.selection)}
            for each in found.proposals
        ],
    }
    request.session["searches"] = [answer, *request.session.get("searches", [])][:_KEPT]
    return redirect(f"{reverse('admin:recovery_preview_like')}?search={answer['name']}")


@page("view")
def like(request: HttpRequest) -> HttpResponse:
    found = {each["name"]: each for each in request.session.get("searches", [])}.get(request.GET.get("search"))
    if found is None:
        raise Refused("That search has expired, or it was made by someone else. Paste the item's id to search again.")
    example = find_row(request, Item.objects.select_related("project", "agent", "version"), str(found["example"]))
    form = ExampleForm(initial=found["options"] | {"like": example.uuid})
    context = {"found": found, "example": example, "rows": rows_of(example.project, [example]), "form": form}
    return render(request, "admin/probes/like.html", f"Everything like {example}", **context)


def _candidates(request: HttpRequest, refusal: Refused, typed: str) -> HttpResponse:
    """The items that share the id, or those whose `item_id` is like it."""
    items = visible_items(project := project_of(request)).select_related("agent", "version").order_by("-pk")
    if refusal.code == "ambiguous_item":
        items = items.filter(uuid__in=[each["id"] for each in refusal.details["candidates"]])
    elif refusal.status != 404 or not (items := items.filter(item_id__in=names_like(items, typed))[:_OFFERED]):
        raise refusal
    return render(
        request, "admin/probes/candidates.html", "Which one?", rows=rows_of(project, items), **refusal.details
    )
