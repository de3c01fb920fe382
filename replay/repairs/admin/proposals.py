"""A proposal is shown on its incident's Repair tab. These are its buttons and its files."""

from __future__ import annotations

from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.site.admin.access import actor_of
from papayya.site.admin.display import url_of
from papayya.site.admin.lists import RecordAdmin
from papayya.site.admin.views import operation, page
from replay.repairs import decisions, evidence
from replay.repairs.models import Decision, Proposal

_VIA = "incident__project"


@admin.register(Proposal)
class ProposalAdmin(RecordAdmin):
    project_path = _VIA
    list_display = ("uuid", "state", "requested_by", "created_at")


@page("view", Proposal.objects, via=_VIA)
def detail(request: HttpRequest, row: Proposal) -> HttpResponse:
    return redirect(f"{url_of(row.incident)}?tab=repair&proposal={row}")


@operation("release", Proposal.objects, via=_VIA)
def approve(request: HttpRequest, row: Proposal) -> str:
    decisions.decide(row, approve=True, actor=actor_of(request), note=request.POST.get("note", ""))
    waiting = "; ".join(evidence.waiting_beside(row.incident))
    return "Approved. Nothing was merged or deployed." + (f" Still waiting: {waiting}." if waiting else "")


@operation("release", Proposal.objects, via=_VIA)
def reject(request: HttpRequest, row: Proposal) -> str:
    decisions.decide(row, approve=False, actor=actor_of(request), note=request.POST.get("note", ""))
    return "Rejected."


@page("view", Proposal.objects, via=_VIA)
def adapter(request: HttpRequest, row: Proposal) -> HttpResponse:
    return _file(decisions.file_name(row.incident.integration), _decision(row, approved=True).adapter)


@page("view", Proposal.objects, via=_VIA)
def result(request: HttpRequest, row: Proposal) -> HttpResponse:
    return _file(f"proposal-{row}.json", _decision(row).result)


@page("view", Proposal.objects, via=_VIA)
def dataset(request: HttpRequest, row: Proposal) -> HttpResponse:
    dataset = row.dataset
    text = f'{{"digest":"{dataset.digest}","manifest":{dataset.manifest},"content":{dataset.content}}}'
    return _file(f"dataset-{dataset}.json", text)


def _decision(proposal: Proposal, **terms: bool) -> Decision:
    if decision := Decision.objects.filter(proposal=proposal, **terms).first():
        return decision
    raise Http404


def _file(name: str, text: str) -> HttpResponse:
    return HttpResponse(text, "application/json", headers={"Content-Disposition": f'attachment; filename="{name}"'})
