from __future__ import annotations

import io
from typing import Any

import django_filters
from django.conf import settings
from django.db.models import Prefetch
from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.evidence.audit.checks import POLICIES
from papayya.ledger.lookup import find_item
from papayya.site.admin.display import url_of
from papayya.site.api.bodies import read_body
from papayya.site.api.documents import Json
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from replay.audits import documents, store
from replay.audits.models import Correction, SealedRun


class Terms(Strict):
    policy = serializers.ChoiceField(list(POLICIES), required=False)
    recovers = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="A kept run that this one corrects. It keeps its other links; null removes them all.",
    )


class UploadTerms(Terms):
    name = serializers.CharField(default="upload")


class SealRequest(Terms):
    item = serializers.CharField(trim_whitespace=False, help_text="Our id, a unique prefix of it, or the item_id.")


class CorrectionSerializer(serializers.Serializer):
    run = serializers.UUIDField(source="old.uuid")
    recovered = serializers.BooleanField(allow_null=True, help_text="Null until the audit has judged it.")
    unrelated = serializers.BooleanField()


class SealedRunSerializer(serializers.ModelSerializer):
    id = serializers.UUIDField(source="uuid")
    url = serializers.SerializerMethodField(help_text="Its page in the admin.")
    item = OptionalText(source="item.uuid")
    corrects = CorrectionSerializer(many=True)
    recovers = OptionalText(source="last_link.old.uuid", help_text="The latest of `corrects`.")
    recovered = serializers.BooleanField(source="last_link.recovered", allow_null=True)
    run_id, manifest_digest, boundary, error = OptionalText(), OptionalText(), OptionalText(), OptionalText()

    class Meta:
        model = SealedRun
        fields: tuple[str, ...] = (
            *("id", "url", "name", "origin", "producer", "run_id", "item", "digest", "manifest_digest", "policy"),
            *("state", "boundary", "error", "corrects", "recovers", "recovered", "created_at", "audited_at"),
        )

    def get_url(self, run: SealedRun) -> str:
        return settings.PUBLIC_URL + url_of(run)


class SealedRunDetailSerializer(SealedRunSerializer):
    report = Json(
        documents.REPORT, allow_null=True, help_text="What `papayya audit --json` prints; null before the first audit."
    )
    recovery = Json(
        documents.RECOVERY,
        source="last_link.recovery",
        allow_null=True,
        help_text="The exit criteria and the comparison, for `recovers`.",
    )

    class Meta(SealedRunSerializer.Meta):
        fields = (*SealedRunSerializer.Meta.fields, "report", "recovery")


class SealedRunFilter(django_filters.FilterSet):
    item = django_filters.UUIDFilter("item__uuid")
    recovers = django_filters.UUIDFilter("corrects__old__uuid")

    class Meta:
        model = SealedRun
        fields = ("state", "boundary", "run_id")


_KEPT = {201: SealedRunDetailSerializer, 200: SealedRunDetailSerializer}
_ARCHIVE = "application/octet-stream"


class SealedRunView(mixins.ListModelMixin, ProjectViewSet):
    """Kept runs, newest first."""

    scopes = dict.fromkeys(("list", "retrieve", "archive"), "read")
    scopes |= dict.fromkeys(("create", "seal", "audit"), "operate")
    queryset = (
        SealedRun.objects.select_related("item")
        .defer("report_text")
        .prefetch_related(
            Prefetch(
                "corrects",
                Correction.objects.select_related("old").defer("recovery_text", "old__report_text").order_by("pk"),
            )
        )
    )
    serializer_class = SealedRunSerializer
    filterset_class = SealedRunFilter
    query_serializers = {"create": UploadTerms}

    @extend_schema(request={_ARCHIVE: OpenApiTypes.BINARY}, responses=_KEPT)
    def create(self, request: Request) -> Response:
        """Keep a zip or tar archive of one run, and queue its audit. The same files again answer 200 with the first."""
        terms = self._found(self.query())
        archive = io.BytesIO(read_body(request._request))
        return _kept(*store.upload(self.project, archive, actor=self.actor, **terms))

    @extend_schema(request=SealRequest, responses=_KEPT)
    @action(detail=False, methods=["post"])
    def seal(self, request: Request) -> Response:
        """Seal a finished item, keep the run, and queue its audit."""
        terms = self._found(self.body(SealRequest))
        return _kept(*store.seal(find_item(self.project, terms.pop("item")), actor=self.actor, **terms))

    @extend_schema(responses=SealedRunDetailSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One run, with its latest audit."""
        return _kept(store.find_run(self.project, id))

    @extend_schema(request=Terms, responses=SealedRunDetailSerializer)
    @action(detail=True, methods=["post"])
    def audit(self, request: Request, id: str) -> Response:
        """Queue another audit, under any new policy, or as the correction of another run."""
        run = store.find_run(self.project, id)
        return _kept(store.ask_for_audit(run, actor=self.actor, **self._found(self.body(Terms))))

    @extend_schema(responses={(200, _ARCHIVE): OpenApiTypes.BINARY})
    @action(detail=True)
    def archive(self, request: Request, id: str) -> FileResponse:
        """The archive, as it was kept."""
        response = store.download(store.find_run(self.project, id))
        response["Content-Type"] = _ARCHIVE
        return response

    def _found(self, terms: dict[str, Any]) -> dict[str, Any]:
        if terms.get("recovers"):
            terms["recovers"] = store.find_run(self.project, terms["recovers"])
        return terms


def _kept(run: SealedRun, created: bool = False) -> Response:
    return Response(SealedRunDetailSerializer(run).data, status=201 if created else 200)
