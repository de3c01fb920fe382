from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.site.api.views import ProjectViewSet
from recovery.cohorts.api import PreviewSerializer
from recovery.cohorts.selection import find_preview
from recovery.models import Preview
from replay.releases import controls
from replay.releases.admission.admit import release_preview
from replay.releases.admission.options import Options
from replay.releases.admission.planning import Plan
from replay.releases.again import cancelled_notes, preview_again
from replay.releases.api import serializers as forms
from replay.releases.api.serializers import ReleaseSerializer
from replay.releases.models import Member, Release
from replay.releases.results import exports, reports


class ReleaseView(mixins.ListModelMixin, ProjectViewSet):
    """Releases, newest first."""

    scopes = dict.fromkeys(("list", "retrieve", "progress", "plan", "again"), "read") | dict.fromkeys(
        ("create", "pause", "resume", "cancel", "review"), "operate"
    )
    queryset = Release.objects.select_related("preview", "project")
    serializer_class = ReleaseSerializer

    @extend_schema(request=forms.ReleaseRequest, responses={201: ReleaseSerializer, 200: ReleaseSerializer})
    def create(self, request: Request) -> Response:
        """Re-drive a saved preview, whole or not at all. Sent again, it answers 200 with the first release."""
        release, created = release_preview(*self._request(), actor=self.actor)
        return Response(ReleaseSerializer(release).data, status=201 if created else 200)

    @extend_schema(request=forms.ReleaseRequest, responses=forms.PlanSerializer)
    @action(detail=False, methods=["post"])
    def plan(self, request: Request) -> Response:
        """What the same request would release. Nothing changes."""
        return Response(forms.PlanSerializer(Plan.of(*self._request()).describe()).data)

    @extend_schema(responses=ReleaseSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One release, by its id or a unique prefix of it, with its totals."""
        return Response(ReleaseSerializer(reports.find_release(self.project, id)).data)

    @extend_schema(responses=forms.ProgressSerializer)
    @action(detail=True)
    def progress(self, request: Request, id: str) -> Response:
        """How far a release has come. Poll this one: it counts no items, so its cost does not grow with them."""
        release: Any = reports.find_release(self.project, id)
        release.no_worker = reports.no_worker(release)
        return Response(forms.ProgressSerializer(release).data)

    @extend_schema(request=None, responses=ReleaseSerializer)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, id: str) -> Response:
        """Start nothing more. What has started finishes."""
        return self._control(controls.pause, id)

    @extend_schema(request=forms.Limits, responses=ReleaseSerializer)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, id: str) -> Response:
        """Go on, with any new limits."""
        return self._control(controls.resume, id, **self.body(forms.Limits))

    @extend_schema(request=None, responses=ReleaseSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: str) -> Response:
        """Stop what has not started, give its quota back, and return its sources to triage."""
        return self._control(controls.cancel, id)

    @extend_schema(request=forms.AgainRequest, responses={201: PreviewSerializer})
    @action(detail=True, methods=["post"])
    def again(self, request: Request, id: str) -> Response:
        """Save a preview of the sources that the release has left outstanding."""
        release, body = reports.find_release(self.project, id), self.body(forms.AgainRequest)
        saved = PreviewSerializer(preview_again(release, actor=self.actor, **body)).data
        left_out = [] if body["include_cancelled"] else cancelled_notes(release)
        return Response(saved | {"notes": saved["notes"] + left_out}, status=201)

    @extend_schema(
        request=forms.ReviewRequest, responses=inline_serializer("Reviewed", {"reviewed": serializers.IntegerField()})
    )
    @action(detail=True, methods=["post"])
    def review(self, request: Request, id: str) -> Response:
        """Accept or reject items that need review."""
        release, body = reports.find_release(self.project, id), self.body(forms.ReviewRequest)
        members = release.members.all()
        if not body["all"]:
            members = members.filter(pk__in=[reports.find_member(release, item).pk for item in body["items"]])
        reviewed = controls.review(release, members, accept=body["decision"] == "accept", actor=self.actor)
        return Response({"reviewed": reviewed})

    def _control(self, control: Callable[..., Release], id: str, **limits: object) -> Response:
        release = control(reports.find_release(self.project, id), actor=self.actor, **limits)
        return Response(ReleaseSerializer(release).data)

    def _request(self) -> tuple[Preview, Options]:
        body = self.body(forms.ReleaseRequest)
        return find_preview(self.project, body.pop("preview")), Options(**body)


class VerdictQuery(serializers.Serializer):
    verdict = serializers.ChoiceField(Member.Verdict.values, required=False)


class ExportQuery(serializers.Serializer):
    format = serializers.ChoiceField(["jsonl", "csv"], default="jsonl")


class ResultView(ProjectViewSet):
    scopes = dict.fromkeys(("records", "diff", "changes", "export"), "read")
    query_serializers = {"records": VerdictQuery, "export": ExportQuery}
    paged_actions = ("records",)
    page_order = "pk"

    @extend_schema(operation_id="releases_records_list", responses=forms.MemberSerializer(many=True))
    @action(detail=True)
    def records(self, request: Request, id: str) -> Response:
        """Each item's verdict, and its cost before and after."""
        members = reports.find_release(self.project, id).members.filter(**self.query())
        page = self.paginate_queryset(reports.for_listing(members))
        return self.get_paginated_response(forms.MemberSerializer(page, many=True).data)

    @extend_schema(responses=forms.MemberDiffSerializer)
    @action(detail=True, url_path="records/<path:item>")
    def diff(self, request: Request, id: str, item: str) -> Response:
        """One item's steps, source beside re-drive."""
        member = reports.find_member(reports.find_release(self.project, id), item)
        return Response(forms.MemberDiffSerializer(member).data)

    @extend_schema(responses=forms.RollUpSerializer)
    @action(detail=True)
    def changes(self, request: Request, id: str) -> Response:
        """In how many items each path changed."""
        return Response(reports.changes_by_path(reports.find_release(self.project, id)))

    @extend_schema(responses={(200, "application/x-ndjson"): OpenApiTypes.STR, (200, "text/csv"): OpenApiTypes.STR})
    @action(detail=True)
    def export(self, request: Request, id: str) -> StreamingHttpResponse:
        """The results, with the new outputs."""
        return exports.response(reports.find_release(self.project, id), self.query()["format"])
