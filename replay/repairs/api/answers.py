"""The bodies of answers."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from papayya.site.api.documents import Json
from papayya.site.api.schema import PROBLEM
from papayya.site.api.views import OptionalText
from replay.repairs import decisions, evidence
from replay.repairs.api import documents
from replay.repairs.models import Decision, Incident, Integration, Observation, Proposal, Replay


class StoredJson(Json):
    def to_representation(self, value: Any) -> Any:
        return json.loads(value)


def _sentences(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class IntegrationSerializer(serializers.Serializer):
    name = serializers.CharField()
    declared = serializers.SerializerMethodField()
    expected_shape = Json(documents.EXPECTED, source="expected", allow_null=True)
    expected_from = serializers.SerializerMethodField(help_text="`schema`, `observations` or null.")
    healthy = serializers.IntegerField(source="learned_from")
    adapter_version = serializers.CharField(allow_null=True)

    @extend_schema_field(Json(documents.CONTRACT))
    def get_declared(self, integration: Integration) -> dict[str, Any]:
        return asdict(integration.contract)

    def get_expected_from(self, integration: Integration) -> str | None:
        return "schema" if integration.given else "observations" if integration.learned else None


class AdapterFileSerializer(serializers.Serializer):
    name = serializers.CharField()
    version = serializers.CharField()
    text = serializers.CharField()


class ObservationSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    integration = serializers.CharField(source="integration.name")
    shape = StoredJson(documents.SHAPE, source="shape.body")
    accepted = serializers.BooleanField()
    status_code = serializers.IntegerField(allow_null=True)
    object_type = OptionalText()
    approved_by = OptionalText()
    observed_at = serializers.DateTimeField()


class EvidenceSerializer(ObservationSerializer):
    state = serializers.SerializerMethodField(help_text="`missing` or `reconciled`.")
    item = serializers.UUIDField(allow_null=True, default=None)
    reconciled_at = serializers.DateTimeField(allow_null=True, default=None)
    reconciled_by = OptionalText()

    def get_state(self, observation: Observation) -> str:
        return "reconciled" if vars(observation)["reconciled_at"] else "missing"


class ObservedSerializer(serializers.Serializer):
    integration = serializers.CharField()
    incident = OptionalText()
    healthy = serializers.IntegerField()
    failing = serializers.IntegerField()
    matching = serializers.IntegerField(help_text="Sent as failing, but as expected in every way; not kept.")
    duplicates = serializers.IntegerField()
    differences = _sentences(help_text="The first 20.")


class IncidentSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    integration = serializers.CharField()
    agent = OptionalText(source="agent.name")
    step = OptionalText()
    episode = serializers.UUIDField(allow_null=True)
    has_snapshot = serializers.BooleanField()
    state = serializers.CharField(read_only=True, help_text="`open`, `approved` or `reconciled`.")
    missing = serializers.IntegerField(read_only=True)
    unapproved = serializers.IntegerField(read_only=True)
    reconciled = serializers.IntegerField(read_only=True)
    repaired = serializers.IntegerField(
        read_only=True,
        allow_null=True,
        help_text="Of the missing, by the approved adapter. Null until a repair of this incident is approved.",
    )
    choices = StoredJson(documents.CHOICES)
    notes = _sentences()
    opened_by = serializers.CharField()
    created_at = serializers.DateTimeField()

    def to_representation(self, incident: Incident) -> dict[str, Any]:
        return super().to_representation(incident) | evidence.standing(incident)._asdict()


class DatasetSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    digest = serializers.CharField()
    manifest = StoredJson(documents.MANIFEST)
    created_at = serializers.DateTimeField()


class WholeDatasetSerializer(DatasetSerializer):
    content = StoredJson(documents.CONTENT)


class ReplaySerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    proposal = serializers.CharField()
    role = serializers.ChoiceField(Replay.Role.values)
    passed = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class WholeReplaySerializer(ReplaySerializer):
    report = StoredJson(documents.REPORT)


class DecisionSerializer(serializers.Serializer):
    approved = serializers.BooleanField()
    actor = serializers.CharField()
    note = serializers.CharField()
    superseded_by = serializers.CharField(allow_null=True, help_text="The proposal of a later adapter.")
    created_at = serializers.DateTimeField()


class WholeDecisionSerializer(DecisionSerializer):
    adapter = serializers.SerializerMethodField()
    result = StoredJson(documents.RESULT)

    @extend_schema_field(Json((documents.ADAPTER, None)))
    def get_adapter(self, decision: Decision) -> dict[str, Any] | None:
        return decision.file if decision.approved else None


class RepairProposalSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    incident = serializers.CharField()
    integration = serializers.CharField(source="incident.integration")
    dataset = serializers.CharField()
    state = serializers.ChoiceField(Proposal.State.values)
    submitted = serializers.BooleanField()
    operations = Json([documents.OPERATION])
    error_code = OptionalText()
    error = OptionalText()
    attempts = serializers.IntegerField()
    decision = DecisionSerializer(allow_null=True)
    requested_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class WholeRepairSerializer(RepairProposalSerializer):
    decision = WholeDecisionSerializer(allow_null=True)
    manifest = StoredJson(documents.MANIFEST, source="dataset.manifest")
    reports = serializers.SerializerMethodField(help_text="By role: `proposed` and `current`.")
    obstacle = serializers.SerializerMethodField(help_text="Why it cannot be approved, or null.")
    waiting = serializers.SerializerMethodField(help_text="The integration's failing payloads that it was not run on.")

    def get_waiting(self, proposal: Proposal) -> list[str]:
        return evidence.waiting_beside(proposal.incident)

    @extend_schema_field(Json(documents.REPORTS))
    def get_reports(self, proposal: Proposal) -> dict[str, Any]:
        return {replay.role: replay.parsed for replay in proposal.replays.all()}

    @extend_schema_field(Json((PROBLEM, None)))
    def get_obstacle(self, proposal: Proposal) -> dict[str, Any] | None:
        return refusal.as_json() if (refusal := decisions.obstacle(proposal)) else None
