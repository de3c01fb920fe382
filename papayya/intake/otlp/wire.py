"""An export request, in protobuf or JSON, as plain spans that are the same for both."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip

MOST_SPANS = 100_000
Attributes = dict[str, Any]

_READ_EVENTS = ("exception", "gen_ai.client.inference.operation.details")
_ERROR = 2
_SERVER, _CONSUMER = 2, 5
_KNOWS_REMOTE, _REMOTE = 0x100, 0x200
_IDS = re.compile("(?!0{32})[0-9a-f]{32} (?!0{16})[0-9a-f]{16} ([0-9a-f]{16})?")


@dataclass(slots=True)
class Span:
    trace: str  # ids are lower-case hex
    id: str
    parent: str
    name: str
    start: int  # nanoseconds; 0 when it was not given
    end: int
    remote: bool  # its parent is in another process, which may never report to us
    failure: str | None  # the status message of a span that failed
    attributes: Attributes  # with those of `_READ_EVENTS`
    resource: Attributes

    @property
    def sound(self) -> bool:
        return _IDS.fullmatch(f"{self.trace} {self.id} {self.parent}") is not None


def from_protobuf(body: bytes) -> Iterator[Span]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        message = "The body is not a protobuf ExportTraceServiceRequest. Check its Content-Type and Content-Encoding."
        raise Refused(message) from None
    _check_count(sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans))
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            attributes, status = _attributes(span.attributes), span.status
            for event in span.events:
                if event.name in _READ_EVENTS:
                    attributes |= _attributes(event.attributes)
            yield Span(
                span.trace_id.hex(),
                span.span_id.hex(),
                _parent(span.parent_span_id.hex()),
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                _is_remote(span.flags, span.kind),
                status.message if status.code == _ERROR else None,
                attributes,
                resource,
            )


def from_json(body: bytes) -> Iterator[Span]:
    """Protobuf's own JSON parser would read the ids as base64, and refuse a batch for half a surrogate pair."""
    request = jsontext.loads(body or b"{}")
    if type(request) is not dict:
        raise _malformed("The body", "an object")
    if "resource_spans" in request:
        raise Refused('OTLP/JSON spells its keys in lowerCamelCase. Send "resourceSpans", not "resource_spans".')
    groups = [
        (group, [span for scope in _objects(group, "scopeSpans") for span in _objects(scope, "spans")])
        for group in _objects(request, "resourceSpans")
    ]
    _check_count(sum(len(spans) for _, spans in groups))
    for group, spans in groups:
        resource = _json_attributes(_field(group, "resource", dict))
        for span in spans:
            attributes, status = _json_attributes(span), _field(span, "status", dict)
            for event in _objects(span, "events"):
                if event.get("name") in _READ_EVENTS:
                    attributes |= _json_attributes(event)
            yield Span(
                _field(span, "traceId", str).lower(),
                _field(span, "spanId", str).lower(),
                _parent(_field(span, "parentSpanId", str).lower()),
                _field(span, "name", str),
                _integer(span, "startTimeUnixNano"),
                _integer(span, "endTimeUnixNano"),
                _is_remote(_integer(span, "flags"), span.get("kind")),
                _field(status, "message", str) if status.get("code") in (_ERROR, "STATUS_CODE_ERROR") else None,
                attributes,
                resource,
            )


def _check_count(spans: int) -> None:
    if spans > MOST_SPANS:
        message = f"The request has {spans:,} spans. Send at most {MOST_SPANS:,} at a time."
        raise Refused(message, code="too_large", status=413)


def _parent(id: str) -> str:
    return id if id.strip("0") else ""


def _is_remote(flags: int, kind: Any) -> bool:
    return bool(flags & _REMOTE) if flags & _KNOWS_REMOTE else kind in (_SERVER, _CONSUMER)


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


def _json_attributes(holder: dict[str, Any], key: str = "attributes", depth: int = 0) -> Attributes:
    return {_field(pair, "key", str): _json_value(_field(pair, "value", dict), depth) for pair in _objects(holder, key)}


def _json_value(value: dict[str, Any], depth: int) -> Any:
    if depth > limits.VALUE_DEPTH // 2:
        raise Refused(f"An attribute is nested over {limits.VALUE_DEPTH // 2} levels deep. Flatten it.")
    for kind, held in value.items():
        if held is None:
            continue
        if kind in ("stringValue", "bytesValue"):
            return _field(value, kind, str)
        if kind == "intValue":
            return _integer(value, kind, least=-(2**63))
        if kind == "boolValue":
            return _field(value, kind, bool)
        if kind == "doubleValue":
            try:
                return jsontext.tag_float(float(jsontext.view(held)))
            except (ValueError, TypeError, OverflowError):
                raise _malformed(kind, "a number") from None
        if kind == "arrayValue":
            return [_json_value(element, depth + 1) for element in _objects(_field(value, kind, dict), "values")]
        if kind == "kvlistValue":
            return _json_attributes(_field(value, kind, dict), "values", depth + 1)
    return None


def _field(holder: dict[str, Any], key: str, kind: type) -> Any:
    value = holder.get(key)
    if type(value) is kind:
        return value
    if value is None:
        return kind()
    raise _malformed(key, {dict: "an object", list: "a list", str: "text", bool: "true or false"}[kind])


def _objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = _field(holder, key, list)
    for entry in found:
        if type(entry) is not dict:
            raise _malformed(key, "a list of objects")
    return found


def _integer(holder: dict[str, Any], key: str, least: int = 0) -> int:
    value = holder.get(key) or 0
    try:
        number = int(value)
    except (ValueError, TypeError, OverflowError):
        number = None
    if number is None or not least <= number < 2**64 or (type(value) is float and number != value):
        raise _malformed(key, f"a 64-bit whole number, not {clip(str(value), 40)}")
    return number


def _malformed(name: str, wanted: str) -> Refused:
    return Refused(f"This is not OTLP/JSON. {name} must be {wanted}.")
