from __future__ import annotations

from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, extend_schema
from google.protobuf.json_format import MessageToJson
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.core.text import printable
from papayya.intake import refusals
from papayya.intake.otlp import documents, receiving, wire
from papayya.intake.otlp.importing import import_spans
from papayya.intake.otlp.rules import MOST_NAMES, change_rules, rules_of
from papayya.ledger.api import ReceiptSerializer
from papayya.sdk.traces import otlpjson
from papayya.site.api.bodies import read_body
from papayya.site.api.views import ProjectViewSet, Strict

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_READERS = {JSON: wire.from_json, PROTOBUF: wire.from_protobuf, "application/protobuf": wire.from_protobuf}


_SPAN = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "chat"} | {
    "attributes": [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}]
}


class TraceView(ProjectViewSet):
    """Its answers, errors included, are in OTLP's form and in the request's encoding."""

    scopes = {"export": "record"}

    @extend_schema(
        operation_id="otlp_export",
        tags=["otlp"],
        request={JSON: documents.REQUEST, PROTOBUF: OpenApiTypes.BINARY},
        responses={
            (200, JSON): documents.RECEIPT,
            (200, PROTOBUF): OpenApiTypes.BINARY,
            ("4XX", JSON): documents.STATUS,
            ("4XX", PROTOBUF): OpenApiTypes.BINARY,
        },
        examples=[
            OpenApiExample("One call", {"resourceSpans": [{"scopeSpans": [{"spans": [_SPAN]}]}]}, request_only=True)
        ],
    )
    @action(detail=False, methods=["post"], url_path="traces")
    def export(self, request: Request) -> HttpResponse:
        """Receive an OTLP/HTTP `ExportTraceServiceRequest`. It is safe to send again."""
        if (read := _READERS.get(self._encoding)) is None:
            message = f"Send Content-Type: {PROTOBUF} or {JSON}. OTLP over gRPC is not served."
            raise Refused(message, code="unsupported_media_type", status=415)
        rejected = receiving.receive(self.project, read(read_body(request._request)))
        answer = ExportTraceServiceResponse()
        if rejected.spans:
            answer.partial_success.rejected_spans = rejected.spans
            answer.partial_success.error_message = printable(rejected.message)
        causes = {"rejected_spans": rejected.message, refusals.UNREAD: rejected.unread}
        data = {"rejected": [{"code": code, "message": message} for code, message in causes.items() if message]}
        return self._reply(answer, data)

    def handle_exception(self, exc: Exception) -> Any:
        refusal = super().handle_exception(exc)
        headers = {name: value for name, value in refusal.items() if name != "Content-Type"}
        status = Status(message=printable(refusal.data["error"]["message"]))
        return self._reply(status, refusal.data, status=refusal.status_code, headers=headers)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # whatever Accept says

    @property
    def _encoding(self) -> str:
        return self.request.content_type.partition(";")[0].strip().lower()

    def _reply(self, message: Any, data: Any, **options: Any) -> HttpResponse:
        """`data` is the same answer as the rest of the API would give it, for `count_refusals`."""
        if _READERS.get(self._encoding) is wire.from_protobuf:
            response = HttpResponse(message.SerializeToString(), self._encoding, **options)
        else:
            response = HttpResponse(MessageToJson(message, indent=None), JSON, **options)
        response.data = data  # type: ignore[attr-defined]
        return response


class ImportQuery(serializers.Serializer):
    run = serializers.UUIDField(required=False, help_text="A UUID of your choosing, which the items then share.")


class ImportView(ProjectViewSet):
    scopes = {"load": "record"}
    query_serializers = {"load": ImportQuery}

    @extend_schema(operation_id="otlp_import", request={JSON: documents.REQUEST}, responses=ReceiptSerializer)
    @action(detail=False, methods=["post"], url_path="otlp/import")
    def load(self, request: Request) -> Response:
        """Store up to 1,000 whole traces, given as OTLP JSON, without waiting for more of their spans."""
        run = self.query().get("run")
        return Response(asdict(import_spans(self.project, otlpjson.read(request.data), run and str(run))))


def _names(help_text: str) -> serializers.ListField:
    child = serializers.CharField(max_length=255)
    return serializers.ListField(
        child=child, max_length=MOST_NAMES, allow_null=True, required=False, help_text=help_text
    )


class TraceRules(Strict):
    agent = _names("The attributes to try, in order, when a trace has no `papayya.agent`.")
    agent_version = _names("The same for `papayya.agent_version`.")
    item_id = _names("The same for `papayya.item_id`. The last resort is the trace's id.")
    tenant = _names("The same for `papayya.tenant`.")
    allow_empty = _names("The labels of steps that may be empty by design; `output` is the root's.")
    wait_for_root = serializers.BooleanField(
        allow_null=True, required=False, help_text="False if root spans are filtered out before they reach us."
    )


class TraceStatus(TraceRules):
    traces_awaiting_root = serializers.IntegerField()
    traces_without_llm = serializers.IntegerField(help_text="Held in case a model or agent span is late.")
    dropped_traces = serializers.IntegerField(help_text="No model or agent span came.")
    rejected_spans = serializers.IntegerField()
    last_rejection = serializers.CharField(allow_null=True)


class RulesView(ProjectViewSet):
    scopes = {"show": "read", "change": "operate"}

    @extend_schema(responses=TraceStatus)
    @action(detail=False, url_path="otlp")
    def show(self, request: Request) -> Response:
        """How the project reads OpenTelemetry traces, and what it has held, dropped and rejected."""
        return Response(asdict(rules_of(self.project)) | receiving.status(self.project))

    @extend_schema(request=TraceRules, responses=TraceStatus)
    @show.mapping.patch
    def change(self, request: Request) -> Response:
        """Change the rules that are given, for spans that arrive from now on. Null restores a default."""
        change_rules(self.project, self.body(TraceRules), actor=self.actor)
        return self.show(request)
