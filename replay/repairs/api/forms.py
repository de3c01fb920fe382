"""The bodies of requests."""

from __future__ import annotations

from typing import Any

from rest_framework import serializers

from papayya.core import limits
from papayya.core.repair.contracts import MOST_RULES, TESTS, is_type_name
from papayya.site.api.documents import Json
from papayya.site.api.views import Strict
from recovery.cohorts.terms import Terms
from replay.repairs.api import documents


def _paths(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(), max_length=MOST_RULES, required=False, help_text=help_text
    )


def _ids() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.UUIDField(), max_length=limits.BATCH_ITEMS, required=False, help_text="Left out, it is all."
    )


class Assertion(Strict):
    def get_fields(self) -> dict[str, Any]:
        return {"name": serializers.CharField(), "path": serializers.CharField(), "is": serializers.ChoiceField(TESTS)}


class Declaration(Strict):
    name = serializers.CharField()
    schema = Json(
        documents.JSON_SCHEMA, required=False, allow_null=True, help_text="JSON Schema; null returns to learning."
    )
    status_range = serializers.ListField(
        child=serializers.IntegerField(), min_length=2, max_length=2, required=False, allow_null=True
    )
    require_acceptance = serializers.BooleanField(required=False)
    object_type = serializers.CharField(required=False, allow_null=True)
    object_type_path = serializers.CharField(required=False, allow_null=True)
    assertions = serializers.ListField(child=Assertion(), max_length=MOST_RULES, required=False)
    optional = _paths("Fields that your code does without.")
    data_keys = _paths("Objects whose keys are data. Such keys are erased from what is stored.")
    forget_healthy = serializers.BooleanField(default=False, help_text="Start learning again.")


class NewObservation(Strict):
    id = serializers.UUIDField(required=False, help_text="With one, sending it again adds nothing.")
    shape = Json(documents.SHAPE, help_text="The payload, with the name of its type in place of each value.")
    accepted = serializers.BooleanField(help_text="True for a healthy payload.")
    status_code = serializers.IntegerField(min_value=100, max_value=599, required=False, allow_null=True)
    object_type = serializers.CharField(required=False, allow_null=True)
    observed_at = serializers.DateTimeField(required=False)

    def validate_object_type(self, value: str | None) -> str | None:
        if value is not None and not is_type_name(value):
            raise serializers.ValidationError("Give a short name, such as customer or checkout.session.")
        return value


class ObservationBatch(Strict):
    integration = serializers.CharField()
    observations = serializers.ListField(child=NewObservation(), min_length=1, max_length=limits.BATCH_ITEMS)
    approve = serializers.BooleanField(default=False, help_text="Needs the `operate` scope as well.")
    open_incident = serializers.BooleanField(default=True)


class ObservationApproval(Strict):
    integration = serializers.CharField()
    observations = _ids()


class IncidentRequest(Strict):
    integration = serializers.CharField()
    selection = Terms(required=False, help_text="The items. Left out, the evidence is the integration's timeline.")
    step = serializers.CharField(required=False, help_text="Whose output the payloads are. Left out, the input.")
    since = serializers.DateTimeField(required=False, help_text="Of the timeline.")
    until = serializers.DateTimeField(required=False, help_text="Of the timeline.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if data.keys() & ({"since", "until"} if "selection" in data else {"step"}):
            raise serializers.ValidationError(
                "Give step only with a selection. With one, put since and until inside it."
            )
        return data


class Reconciliation(Strict):
    note = serializers.CharField(max_length=1_000, help_text="How the payloads were recovered.")
    observations = _ids()


class DatasetRequest(Strict):
    choices = Json(documents.NEW_CHOICES, required=False, help_text='Sources by path, as {"$.name": "$.full_name"}.')


class ProposalRequest(DatasetRequest):
    candidate = Json(documents.CANDIDATE, required=False, help_text="Operations. Left out, Papayya derives them.")
    dataset = serializers.CharField(required=False)


class DecisionRequest(Strict):
    note = serializers.CharField(max_length=2_000, allow_blank=True, default="")
