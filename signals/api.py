from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.core.feedback import SOURCES, VERDICTS
from papayya.ledger.lookup import find_item
from papayya.ledger.serializers import AnyJson
from papayya.site.api.documents import Json
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from signals.models import Signal
from signals.naming import signals_of, with_items
from signals.recording import Recorded, record_signal, record_signals


class SignalRequest(serializers.Serializer):
    """Describes the body. `core.feedback.clean_signal` checks it."""

    item_id = serializers.CharField(required=False, help_text="Your own id for the item, or our whole id.")
    agent = serializers.CharField(required=False)
    partition_key = serializers.CharField(required=False, help_text="Without it, only items that have none are named.")
    item = serializers.CharField(required=False, help_text="In place of those three: our id, or a unique prefix of it.")
    verdict = serializers.ChoiceField(VERDICTS, default="bad")
    source = serializers.ChoiceField(SOURCES, default="thumbs")  # type: ignore[assignment]
    reason = serializers.CharField(required=False)
    corrected_output = AnyJson(required=False)
    occurred_at = serializers.DateTimeField(required=False, help_text="The default is now.")
    external_id = serializers.CharField(required=False, help_text="A signal whose external_id is known is not stored.")


class SignalSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    item = OptionalText(source="item.uuid", help_text="Our id of the item that it names now.")
    pinned = serializers.BooleanField(source="pinned_id")
    item_id = OptionalText()
    agent = OptionalText()
    partition_key = OptionalText(source="tenant")
    verdict = serializers.ChoiceField(VERDICTS)
    source = serializers.ChoiceField(SOURCES)  # type: ignore[assignment]
    reason = OptionalText()
    corrected_output = AnyJson(allow_null=True)
    external_id = OptionalText()
    occurred_at = serializers.DateTimeField()
    created_at = serializers.DateTimeField()
    withdrawn_at = serializers.DateTimeField(allow_null=True, help_text="A withdrawn signal counts for nothing.")

    def to_representation(self, signal: Signal) -> Any:
        return super().to_representation(signal) | {"pinned": signal.pinned_id is not None}


class SignalReceipt(SignalSerializer):
    duplicate = serializers.BooleanField(read_only=True)
    note = OptionalText(help_text="Why it names no item, or why it was not stored.")


class SignalBatch(Strict):
    signals = serializers.ListField(child=Json(SignalRequest, allow_null=True))


class SignalProblem(serializers.Serializer):
    index = serializers.IntegerField()
    code = serializers.CharField()
    message = serializers.CharField()


class SignalBatchReceipt(serializers.Serializer):
    stored = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    unmatched = SignalProblem(many=True, help_text="Kept, and naming no item yet.")
    rejected = SignalProblem(many=True)


class SignalQuery(serializers.Serializer):
    item = serializers.CharField(required=False, help_text="Our id, a unique prefix of it, or the user's item_id.")


class SignalView(ProjectViewSet):
    scopes = {"list": "read", "create": "record", "batch": "record"}
    queryset = Signal.objects.all()
    serializer_class = SignalSerializer
    query_serializers = {"list": SignalQuery}

    @extend_schema(parameters=[SignalQuery])
    def list(self, request: Request) -> Response:
        """Signals, newest first, each with the item that it names now."""
        item = self.query().get("item")
        signals = signals_of(find_item(self.project, item)) if item else self.get_queryset()
        page = with_items(self.paginate_queryset(signals) or [])
        return self.get_paginated_response(SignalSerializer(page, many=True).data)

    @extend_schema(request=SignalRequest, responses={201: SignalReceipt, 200: SignalReceipt})
    def create(self, request: Request) -> Response:
        """Record a person's judgement of one item, which need not have arrived yet."""
        result = record_signal(self.project, request.data, actor=self.actor)
        receipt = SignalSerializer(result.signal).data | {"duplicate": not result.created, "note": result.note or None}
        return Response(receipt, status=201 if result.created else 200)

    @extend_schema(request=SignalBatch, responses={200: SignalBatchReceipt})
    @action(detail=False, methods=["post"])
    def batch(self, request: Request) -> Response:
        """Record up to 1,000 signals. One that is rejected does not stop the others."""
        results = record_signals(self.project, self.body(SignalBatch)["signals"], actor=self.actor)
        receipt: dict[str, Any] = {"stored": 0, "duplicates": 0, "unmatched": [], "rejected": []}
        for index, result in enumerate(results):
            _count(receipt, index, result)
        return Response(receipt)


def _count(receipt: dict[str, Any], index: int, result: Recorded | Refused) -> None:
    if isinstance(result, Refused):
        receipt["rejected"].append({"index": index, "code": result.code, "message": result.message})
    elif result.clashed:
        receipt["rejected"].append({"index": index, "code": "external_id_taken", "message": result.note})
    else:
        receipt["stored" if result.created else "duplicates"] += 1
        if result.item is None:
            receipt["unmatched"].append({"index": index, "code": "unmatched", "message": result.note})
