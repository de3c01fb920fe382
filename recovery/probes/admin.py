"""Searching by example saves probes, so it is a POST. Its answer waits in the session, so that Back and Reload work."""

from __future__ import annotations

import uuid
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from papayya.core.errors import Refused
from papayya.core.times import iso
from papayya.ledger.lookup import find_item, items_like
from papayya.ledger.models import Item
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import labelled, when
from papayya.site.admin.links import cohort_url
from papayya.site.admin.views import cleaned, find_row, operation, page, render
from recovery.cohorts.forms import term_field
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import visible_items
from recovery.models import Probe
from recovery.probes.search import search_like

_KEPT = 5
_OFFERED = 25


class ExampleForm(forms.Form):
    like = forms.CharField(label="The id", widget=forms.HiddenInput)
    also_like = forms.CharField(
        label="Also like", required=False, help_text="Ids of more bad items, with commas between."
    )
    unlike = forms.CharField(label="Unlike", required=False, help_text="Ids of good items.")
    since = term_field("since", "60d")
    until = term_field("until")
    all_tenants = forms.BooleanField(label="All tenants", required=False)
    shape_only = forms.BooleanField(label="Shape only", required=False)
    include_triaged = term_field("include_triaged")


@operation("view")
def search(request: HttpRequest) -> HttpResponse:
    options = cleaned(ExampleForm(request.POST))
    typed = options.pop("like")
    try:
        example = find_item(project_of(request), typed)
    except Refused as refusal:
        return _candidates(request, refusal, typed)
    given = {name: value for name, value in options.items() if value}
    for name in given.keys() & {"also_like", "unlike"}:
        given[name] = [find_item(example.project, id.strip()) for id in given[name].split(",") if id.strip()]
    found = search_like(example, actor=actor_of(request), **given)
    answer = {
        "name": uuid.uuid4().hex[:12],
        "example": example.pk,
        "options": options | {"all_tenants": found.all_tenants},
        "window": f"{when(found.since)} to {when(found.until)}",
        "notes": list(map(labelled, found.notes)),
        "refusals": [
            {"label": r.label, "condition": r.condition, "reason": labelled(r.reason)} for r in found.refusals
        ],
        "proposals": [
            {name: getattr(each, name) for name in ("count", "triaged", "share", "nearly_all", "other_tenants")}
            | {
                "probe": str(each.probe),
                "folded_into": str(each.folded_into or ""),
                "url": cohort_url(**each.selection),
            }
            | {"members": [item.pk for item in each.members]}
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
    context["proposals"] = _shown(found["proposals"], example)
    return render(request, "admin/probes/like.html", f"Everything like {example}", **context)


def _shown(saved: list[dict[str, Any]], example: Item) -> list[dict[str, Any]]:
    """The session holds no phrase and no answer, so that a purge leaves none behind."""
    rows = Probe.objects.filter(uuid__in=[each.get("probe") for each in saved]).select_related("agent")
    probes = {str(probe): probe for probe in rows}
    items = Item.objects.in_bulk({pk for each in saved for pk in each.get("members", ())})
    shown: dict[str, dict[str, Any]] = {}
    for each in saved:
        if not (probe := probes.get(each.get("probe", ""))):
            continue
        window = {
            "since": iso(probe.since),
            "until": iso(probe.until),
            "tenant": "" if probe.all_tenants else probe.tenant,
        }
        edit = cohort_url(where=str(probe.expression), agent=probe.agent.name, **window)
        entry = each | {"why": probe.why, "where": str(probe.expression), "edit": edit, "folded": []}
        if each["folded_into"] in shown:
            shown[each["folded_into"]]["folded"].append(entry)
        else:
            members = [items[pk] for pk in each["members"] if pk in items and not each["nearly_all"]]
            shown[each["probe"]] = entry | {"rows": rows_of(example.project, members, probe.label, probe.where)}
    return list(shown.values())


def _candidates(request: HttpRequest, refusal: Refused, typed: str) -> HttpResponse:
    """The items that share the id, or those whose `item_id` is like it."""
    items = visible_items(project := project_of(request)).select_related("agent", "version").order_by("-pk")
    if refusal.code == "ambiguous_item":
        items = items.filter(uuid__in=[each["id"] for each in refusal.details["candidates"]])
    elif refusal.status != 404 or not (items := items.filter(pk__in=items_like(project, typed))[:_OFFERED]):
        raise refusal
    return render(
        request, "admin/probes/candidates.html", "Which one?", rows=rows_of(project, items), **refusal.details
    )
