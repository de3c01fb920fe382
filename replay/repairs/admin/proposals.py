"""A proposal is shown on its incident's Repair tab. These are its buttons and its files."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.site.admin.access import actor_of
from papayya.site.admin.base import RecordAdmin, operation, page
from papayya.site.admin.display import url_of
from replay.repairs import decisions
from replay.repairs.models import Decision, Proposal


@admin.register(Proposal)
class ProposalAdmin(RecordAdmin):
    project_path = "incident__project"
    list_display = ("uuid", "state", "requested_by", "created_at")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        proposal = self.get_object(request, object_id)
        return redirect(f"{url_of(proposal.incident)}?tab=repair&proposal={proposal}")

    @operation("release")
    def approve(self, request: HttpRequest, row: Proposal) -> str:
        decisions.decide(row, approve=True, actor=actor_of(request), note=request.POST.get("note", ""))
        return "Approved. Nothing was merged or deployed."

    @operation("release")
    def reject(self, request: HttpRequest, row: Proposal) -> str:
        decisions.decide(row, approve=False, actor=actor_of(request), note=request.POST.get("note", ""))
        return "Rejected."

    @page()
    def adapter(self, request: HttpRequest, row: Proposal) -> HttpResponse:
        return _file(decisions.file_name(row.incident.integration), _decision(row, approved=True).adapter)

    @page()
    def result(self, request: HttpRequest, row: Proposal) -> HttpResponse:
        return _file(f"proposal-{row}.json", _decision(row).result)

    @page()
    def dataset(self, request: HttpRequest, row: Proposal) -> HttpResponse:
        dataset = row.dataset
        text = f'{{"digest":"{dataset.digest}","manifest":{dataset.manifest},"content":{dataset.content}}}'
        return _file(f"dataset-{dataset}.json", text)


def _decision(proposal: Proposal, **terms: bool) -> Decision:
    if decision := Decision.objects.filter(proposal=proposal, **terms).first():
        return decision
    raise Http404


def _file(name: str, text: str) -> HttpResponse:
    return HttpResponse(text, "application/json", headers={"Content-Disposition": f'attachment; filename="{name}"'})
