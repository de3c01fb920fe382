from __future__ import annotations

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.ledger.lookup import find_item
from papayya.ledger.serializers import ItemSerializer
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from recovery.cohorts.selection import find_probe
from recovery.probes.search import Proposal, search_like


class SearchRequest(Strict):
    like = serializers.CharField(trim_whitespace=False, help_text="Our id, a unique prefix of it, or your item_id.")
    since = serializers.CharField(required=False, help_text="A time or a span. The default is 60 days before until.")
    until = serializers.CharField(required=False)
    all_tenants = serializers.BooleanField(default=False)
    include_triaged = serializers.BooleanField(default=False)


class ProposalSerializer(serializers.Serializer):
    probe = serializers.UUIDField(source="probe.uuid")
    label = serializers.CharField(source="probe.label")  # type: ignore[assignment]
    condition = serializers.CharField(source="condition.name")
    field_key = OptionalText(source="condition.key", help_text="The path, reason, error type or category.")
    threshold = serializers.SerializerMethodField()
    why = serializers.CharField(source="probe.why")
    count = serializers.IntegerField()
    triaged = serializers.IntegerField(help_text="Items that the count leaves out.")
    step_items = serializers.IntegerField()
    share = serializers.FloatField(help_text="count ÷ step_items")
    nearly_all = serializers.BooleanField()
    command = serializers.CharField()

    @extend_schema_field({"type": "integer", "nullable": True})
    def get_threshold(self, proposal: Proposal) -> Any:
        return argument if isinstance(argument := proposal.condition.argument, int) else None


class RefusalSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    condition = serializers.CharField()
    reason = serializers.CharField()


class SearchSerializer(serializers.Serializer):
    example = ItemSerializer()
    all_tenants = serializers.BooleanField()
    since = serializers.DateTimeField()
    until = serializers.DateTimeField()
    proposals = ProposalSerializer(many=True)
    refusals = RefusalSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())


class ProbeSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    example = OptionalText(source="example.uuid")
    agent = serializers.CharField(source="agent.name")
    tenant = OptionalText()
    all_tenants = serializers.BooleanField()
    symptom = serializers.JSONField()
    why = serializers.CharField()
    since = serializers.DateTimeField()
    until = serializers.DateTimeField()
    created_at = serializers.DateTimeField()


class ProbeView(ProjectViewSet):
    lookup_value_converter = "uuid"
    scopes = {"create": "read", "retrieve": "read"}

    @extend_schema(request=SearchRequest, responses={201: SearchSerializer})
    def create(self, request: Request) -> Response:
        """Propose every condition that is true of one item. Each proposal is a probe, for `?probe=`."""
        options = self.body(SearchRequest)
        search = search_like(find_item(self.project, options.pop("like")), actor=self.actor, **options)
        return Response(SearchSerializer(search).data, status=201)

    @extend_schema(responses=ProbeSerializer)
    def retrieve(self, request: Request, id: UUID) -> Response:
        """One probe, with the condition that it froze."""
        return Response(ProbeSerializer(find_probe(self.project, id)).data)
