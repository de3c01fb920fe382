from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import limits
from papayya.core.record import LOSSES
from papayya.ledger.lookup import find_agent
from papayya.ledger.serializers import AnyJson
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from replay.releases.models import Member
from replay.releases.results import delivery, reports


class FeedQuery(serializers.Serializer):
    agent = serializers.CharField(required=False, trim_whitespace=False)
    release = serializers.CharField(required=False, help_text="Its id, or a unique prefix of it.")
    verdict = serializers.ChoiceField(
        delivery.JUDGED, required=False, help_text="The default is recovered and still_ok."
    )


class ResultSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="redrive.uuid", help_text="The re-drive's. Acknowledge the result by it.")
    release = serializers.UUIDField(source="release.uuid")
    source = serializers.UUIDField(source="source.uuid")  # type: ignore[assignment]
    source_created_at = serializers.DateTimeField(source="source.created_at")
    agent = serializers.CharField(source="redrive.agent.name")
    version = serializers.CharField(source="redrive.version.name")
    item_id = OptionalText(source="source.item_id")
    tenant = OptionalText(source="source.tenant")
    verdict = serializers.CharField()
    output = AnyJson(allow_null=True)
    output_problem = serializers.ChoiceField(["none", *LOSSES], allow_null=True, help_text="Why there is no output.")


class Acknowledgement(Strict):
    ids = serializers.ListField(child=serializers.UUIDField(), min_length=1, max_length=limits.BATCH_ITEMS)


class FeedView(ProjectViewSet):
    scopes = dict.fromkeys(("list", "acknowledge"), "work")
    query_serializers = {"list": FeedQuery}
    filter_backends = ()
    page_order = "pk"

    @extend_schema(responses=ResultSerializer(many=True))
    def list(self, request: Request) -> Response:
        """The results of re-drives that have not been acknowledged, oldest first, without superseded ones."""
        terms = self.query()
        if "agent" in terms:
            terms["agent"] = find_agent(self.project, terms["agent"])
        if "release" in terms:
            terms["release"] = reports.find_release(self.project, terms["release"])
        keys: Any = self.paginate_queryset(delivery.waiting(self.project, **terms).only("pk"))
        members = Member.objects.filter(pk__in=[member.pk for member in keys]).order_by("pk")
        page = list(reports.for_listing(members).select_related("release"))
        outputs = delivery.outputs(page)
        for member in page:
            vars(member).update(outputs[member.redrive_id])
        return self.get_paginated_response(ResultSerializer(page, many=True).data)

    @extend_schema(
        request=Acknowledgement,
        responses=inline_serializer("Acknowledged", {"acknowledged": serializers.IntegerField()}),
    )
    @action(detail=False, methods=["post"])
    def acknowledge(self, request: Request) -> Response:
        """Say that results are applied, which takes them out of the results feed. It is safe to send again."""
        ids = self.body(Acknowledgement)["ids"]
        return Response({"acknowledged": delivery.acknowledge(self.project, ids, actor=self.actor)})
