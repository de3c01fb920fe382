from __future__ import annotations

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.expressions.terms import CONTAINS, EQUALS, STARTS, Value
from papayya.core.expressions.tree import terms_of
from papayya.core.verdicts import Symptom
from papayya.ledger.lookup import find_item
from papayya.ledger.serializers import ItemSerializer
from papayya.site.api.documents import Json
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import find_probe
from recovery.probes.search import MOST_EXAMPLES, Proposal, search_like

_OPERATORS = {CONTAINS: "contains", STARTS: "starts_with", EQUALS: "equals", "<": "under"}


def _examples(help_text: str) -> serializers.ListField:
    ids = serializers.CharField(trim_whitespace=False)
    return serializers.ListField(child=ids, default=list, max_length=MOST_EXAMPLES, help_text=help_text)


class ProposalMemberSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    item_id = OptionalText()
    line = serializers.CharField(help_text="Of its answer, around the match if there is one.")


class SearchRequest(Strict):
    like = serializers.CharField(trim_whitespace=False, help_text="Our id, a unique prefix of it, or your item_id.")
    also_like = _examples("More bad items. Every proposal selects them too.")
    unlike = _examples("Good items. No proposal selects them.")
    since = serializers.CharField(required=False, help_text="A time or a span. The default is 60 days before until.")
    until = serializers.CharField(required=False)
    all_tenants = serializers.BooleanField(default=False)
    shape_only = serializers.BooleanField(default=False, help_text="Read no answer: quicker, and proposes no phrase.")
    include_triaged = serializers.BooleanField(default=False)


class ProposalSerializer(serializers.Serializer):
    probe = serializers.UUIDField(source="probe.uuid")
    label = serializers.CharField(source="probe.label")  # type: ignore[assignment]
    condition = serializers.SerializerMethodField(help_text="Its kind; or contains, starts_with, equals, under, lacks.")
    field_key = serializers.SerializerMethodField(help_text="The path, reason, error type, category or trait.")
    where = serializers.CharField(help_text="An expression that selects the same items among those in scope.")
    threshold = serializers.SerializerMethodField()
    why = serializers.CharField(source="probe.why")
    count = serializers.IntegerField()
    triaged = serializers.IntegerField(help_text="Items that the count leaves out.")
    step_items = serializers.IntegerField()
    share = serializers.FloatField(help_text="count ÷ step_items")
    nearly_all = serializers.BooleanField()
    command = serializers.CharField()
    other_tenants = serializers.IntegerField(help_text="Items of other tenants, which the count leaves out.")
    unsearchable = serializers.IntegerField()
    folded_into = OptionalText(source="folded_into.uuid", help_text="An earlier probe with nearly the same items.")
    members = serializers.SerializerMethodField()

    def get_condition(self, proposal: Proposal) -> str:
        if proposal.condition:
            return proposal.condition.name
        return _OPERATORS[term.operator] if isinstance(term := proposal.probe.expression, Value) else "lacks"

    def get_field_key(self, proposal: Proposal) -> str | None:
        term = next(terms_of(proposal.probe.expression))
        return (term.shape_path if isinstance(term, Value) else proposal.condition and proposal.condition.key) or None

    @extend_schema_field(ProposalMemberSerializer(many=True))
    def get_members(self, proposal: Proposal) -> Any:
        rows = rows_of(
            proposal.probe.project, proposal.members, proposal.probe.label, proposal.probe.where, marked=False
        )
        return ProposalMemberSerializer(
            [{"id": i.uuid, "item_id": i.item_id, "line": line} for i, line, _ in rows], many=True
        ).data

    @extend_schema_field({"type": "integer", "nullable": True})
    def get_threshold(self, proposal: Proposal) -> Any:
        return proposal.condition.threshold if proposal.condition and proposal.condition.takes == "threshold" else None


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
    symptom = Json(Symptom)
    why = serializers.CharField()
    since = serializers.DateTimeField()
    until = serializers.DateTimeField()
    created_at = serializers.DateTimeField()


class ProbeView(ProjectViewSet):
    lookup_value_converter = "uuid"
    scopes = {"create": "read", "retrieve": "read"}

    @extend_schema(request=SearchRequest, responses={201: SearchSerializer})
    def create(self, request: Request) -> Response:
        """Propose the conditions, phrases and values of one item. Each proposal is a probe, for `?probe=`."""
        options = self.body(SearchRequest)
        options |= {name: [find_item(self.project, id) for id in options[name]] for name in ("also_like", "unlike")}
        search = search_like(find_item(self.project, options.pop("like")), actor=self.actor, **options)
        return Response(SearchSerializer(search).data, status=201)

    @extend_schema(responses=ProbeSerializer)
    def retrieve(self, request: Request, id: UUID) -> Response:
        """One probe, with the condition that it froze."""
        return Response(ProbeSerializer(find_probe(self.project, id)).data)
