"""OTLP/JSON, as far as Papayya reads it, for the OpenAPI schema. The protocol has more keys, which are allowed."""

from typing import Any

from papayya.site.api.documents import Named


def _message(name: str, fields: dict[str, Any]) -> Named:
    """Protobuf leaves out any field that has its default."""
    return Named(f"Otlp{name}", {f"{key}?": form for key, form in fields.items()} | {"*": Any})


_INTEGER = (str, int)  # 64 bits are written as text, and an enum by its name or number
_VALUE = {"stringValue": str, "bytesValue": str, "boolValue": bool, "intValue": _INTEGER, "doubleValue": (float, str)}
_NESTED = {"arrayValue": {"values?": ["OtlpAnyValue"]}, "kvlistValue": {"values?": ["OtlpKeyValue"]}}
_ATTRIBUTES = {"attributes": [_message("KeyValue", {"key": str, "value": _message("AnyValue", _VALUE | _NESTED)})]}
_SPAN = {
    **dict.fromkeys(("traceId", "spanId", "parentSpanId", "name"), str),
    **dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano", "kind", "flags"), _INTEGER),
    **_ATTRIBUTES,
    "events": [_message("Event", {"name": str, **_ATTRIBUTES})],
    "status": _message("SpanStatus", {"code": _INTEGER, "message": str}),
}
_SCOPE = _message("ScopeSpans", {"spans": [_message("Span", _SPAN)]})
_RESOURCE = _message("ResourceSpans", {"resource": _message("Resource", _ATTRIBUTES), "scopeSpans": [_SCOPE]})

REQUEST = _message("Export", {"resourceSpans": [_RESOURCE]})
RECEIPT = Named("OtlpReceipt", {"partialSuccess?": {"rejectedSpans?": str, "errorMessage?": str}})
STATUS = Named("OtlpStatus", {"code?": int, "message": str})
