"""An export request, in protobuf or JSON, as spans."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.sdk.traces import otlpjson
from papayya.sdk.traces.spans import ERROR, READ_EVENTS, Attributes, Span, add_event, check_count, is_remote, parent_id


def from_json(body: bytes) -> Iterator[Span]:
    return otlpjson.read(jsontext.loads_batch(body or b"{}"))


def from_protobuf(body: bytes) -> Iterator[Span]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        message = "The body is not a protobuf ExportTraceServiceRequest. Check its Content-Type and Content-Encoding."
        raise Refused(message) from None
    check_count(count := sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans))
    if not count:
        request.DiscardUnknownFields()
        if request.ByteSize() < len(body):
            raise Refused("The body is protobuf that holds no span. Send OTLP traces here.", code="no_spans")
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            attributes, status = _attributes(span.attributes), span.status
            for event in span.events:
                if event.name in READ_EVENTS:
                    add_event(attributes, event.name, _attributes(event.attributes))
            yield Span(
                span.trace_id.hex(),
                span.span_id.hex(),
                parent_id(span.parent_span_id.hex()),
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                is_remote(span.flags, span.kind),
                status.message if status.code == ERROR else None,
                attributes,
                resource,
                bool(span.dropped_attributes_count or ("events" in attributes and span.dropped_events_count)),
            )


def _attributes(pairs: Iterable[Any]) -> Attributes:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind in ("int_value", "string_value", "bool_value"):
        return getattr(value, kind)
    if kind == "array_value":
        return [_value(element) for element in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "double_value":
        return jsontext.tag_float(value.double_value)
    return base64.b64encode(value.bytes_value).decode() if kind == "bytes_value" else None
