from __future__ import annotations

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.core.times import parse_bound
from papayya.operations import purging, retention, tasks
from papayya.operations.models import MOST_DAYS, Purge
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from papayya.site.celery import after_commit


class MetricsView(ProjectViewSet):
    scopes = {"show": "read"}

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # a scraper does not accept JSON

    @extend_schema(responses={(200, "text/plain"): str})
    @action(detail=False, url_path="metrics")
    def show(self, request: Request) -> HttpResponse:
        """The project's figures, in Prometheus's text format."""
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        from papayya.operations.metrics import ProjectMetrics

        return HttpResponse(generate_latest(ProjectMetrics(self.project)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class PurgeRequest(Strict):
    terms = ("older_than",)
    older_than = serializers.CharField(required=False, help_text="A time, or a span such as 90d.")
    agent = serializers.CharField(required=False, trim_whitespace=False)
    tenant = serializers.CharField(required=False, trim_whitespace=False)
    item_id = serializers.CharField(required=False, trim_whitespace=False)
    payloads_only = serializers.BooleanField(default=False, help_text="Drop the values, and keep the facts.")

    def validate(self, terms: dict[str, Any]) -> dict[str, Any]:
        for name in terms.keys() & {"agent", "tenant", "item_id"}:
            identifier(terms[name], name)
        return terms

    def validate_older_than(self, text: str) -> datetime:
        try:
            return parse_bound(text, timezone.now())
        except Refused as error:
            raise serializers.ValidationError(error.message) from None


class PurgePlanSerializer(serializers.Serializer):
    older_than = serializers.DateTimeField(allow_null=True)
    agent = OptionalText()
    tenant = OptionalText()
    item_id = OptionalText()
    payloads_only = serializers.BooleanField()
    items = serializers.IntegerField(help_text="Re-drives included.")
    signals = serializers.IntegerField()
    sealed_runs = serializers.IntegerField()
    spared = serializers.IntegerField(help_text="Unfinished, in a live release, or with a deferred result to apply.")


class PurgeSerializer(PurgePlanSerializer):
    id = serializers.UUIDField(source="uuid")
    finished_at = serializers.DateTimeField(allow_null=True)


class PurgeView(ProjectViewSet):
    lookup_value_converter = "uuid"
    scopes = {"plan": "read", "retrieve": "read", "create": "operate"}
    queryset = Purge.objects.all()

    @extend_schema(request=PurgeRequest, responses=PurgePlanSerializer)
    @action(detail=False, methods=["post"])
    def plan(self, request: Request) -> Response:
        """What the same request would delete. Nothing changes."""
        return Response(PurgePlanSerializer(purging.plan(self.project, **self.body(PurgeRequest))).data)

    @extend_schema(request=PurgeRequest, responses={202: PurgeSerializer})
    def create(self, request: Request) -> Response:
        """Delete the items that meet every term, with their re-drives and signals. A worker does it in batches."""
        purge = purging.start(self.project, actor=self.actor, **self.body(PurgeRequest))
        after_commit(tasks.purge)
        return Response(PurgeSerializer(purge).data, status=202)

    @extend_schema(responses=PurgeSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """How far a purge has come."""
        return Response(PurgeSerializer(get_object_or_404(self.get_queryset(), uuid=id)).data)


class RetentionSerializer(Strict):
    payload_days = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=MOST_DAYS)
    item_days = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=MOST_DAYS)


class RetentionView(ProjectViewSet):
    scopes = {"show": "read", "change": "operate"}

    @extend_schema(responses=RetentionSerializer)
    @action(detail=False, url_path="retention")
    def show(self, request: Request) -> Response:
        """For how many days payloads and items are kept. Null is for ever."""
        return Response(RetentionSerializer(retention.of(self.project)).data)

    @extend_schema(request=RetentionSerializer, responses=RetentionSerializer)
    @show.mapping.patch
    def change(self, request: Request) -> Response:
        """What is older is purged within the hour, and every hour from then on."""
        changed = retention.change(self.project, actor=self.actor, **self.body(RetentionSerializer))
        return Response(RetentionSerializer(changed).data)
