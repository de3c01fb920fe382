"""OTLP's JSON, as exporters send it and as trace stores save it.

Stores depart from the specification in the ways that protobuf's own JSON allows: keys in snake case, ids in base64 and
enumerations by name. Its parser is of no use here: it takes hex ids for base64, and refuses half a surrogate pair.
"""

from __future__ import annotations

import base64
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip
from papayya.sdk.traces.spans import (
    ERROR,
    KNOWS_REMOTE,
    READ_EVENTS,
    REMOTE,
    Attributes,
    Span,
    add_event,
    check_count,
    is_remote,
    parent_id,
)

GROUPS = ("resourceSpans", "resource_spans", "batches")  # Tempo says `batches`
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_ABOUT = ("resource", "scope", "instrumentationLibrary", "instrumentation_library", "schemaUrl", "schema_url")
_BASE64_ID = re.compile("[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")
_DEEPEST = limits.VALUE_DEPTH // 2


class _TooDeep(Exception):
    pass


def read(request: Any) -> Iterator[Span]:
    if type(request) is not dict:
        raise _malformed("The body", "an object")
    groups = [(group, _listed(group, SCOPES)) for group in _listed(request, GROUPS)]
    scopes = [scope for _, own in groups for scope in own]
    check_count(count := sum(len(_objects(scope, "spans")) for scope in scopes))
    if not count:
        _refuse_other_keys([request], GROUPS)
        _refuse_other_keys([group for group, _ in groups], (*SCOPES, *_ABOUT))
        _refuse_other_keys(scopes, _ABOUT)
    for group, own in groups:
        try:
            resource = _attributes(_field(group, "resource", dict))
        except _TooDeep:
            raise _malformed("A resource's attribute", f"at most {_DEEPEST} levels deep") from None
        for scope in own:
            yield from (read_span(span, resource) for span in _objects(scope, "spans"))


def read_span(span: dict[str, Any], resource: Attributes) -> Span:
    status, unreadable = _field(span, "status", dict), ""
    try:
        attributes = _attributes(span)
        for event in _objects(span, "events"):
            if event.get("name") in READ_EVENTS:
                add_event(attributes, event["name"], _attributes(event))
    except _TooDeep:
        attributes, unreadable = {}, f"An attribute is nested over {_DEEPEST} levels deep. Flatten it."
    return Span(
        _id(span, "traceId"),
        _id(span, "spanId"),
        parent_id(_id(span, "parentSpanId")),
        _field(span, "name", str),
        _integer(span, "startTimeUnixNano"),
        _integer(span, "endTimeUnixNano"),
        is_remote(_integer(span, "flags"), span.get("kind")),
        _field(status, "message", str) if status.get("code") in (ERROR, "STATUS_CODE_ERROR") else None,
        attributes,
        resource,
        bool(
            _integer(span, "droppedAttributesCount")
            or ("events" in attributes and _integer(span, "droppedEventsCount"))
        ),
        unreadable,
    )


def write(spans: Iterable[Span]) -> list[dict[str, Any]]:
    """The `resourceSpans` from which `read` gives these spans back."""
    return [
        {"resource": {"attributes": _pairs(resource)}, "scopeSpans": [{"spans": list(map(_written, own))}]}
        for resource, own in itertools.groupby(spans, lambda span: span.resource)
    ]


def _written(span: Span) -> dict[str, Any]:
    return {
        "traceId": span.trace,
        "spanId": span.id,
        "parentSpanId": span.parent,
        "name": span.name,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "flags": KNOWS_REMOTE | REMOTE * span.remote,
        "status": {} if span.failure is None else {"code": ERROR, "message": span.failure},
        "attributes": _pairs(span.attributes),
        "droppedAttributesCount": int(span.dropped),
    }


def _pairs(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value: Any) -> dict[str, Any]:
    if type(value) is list:
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    if type(value) is dict:
        return {"kvlistValue": {"values": _pairs(value)}}
    if type(value) is int:
        return {"intValue" if abs(value) < 2**63 else "stringValue": str(value)}
    return {} if value is None else {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}


def _refuse_other_keys(holders: list[dict[str, Any]], known: tuple[str, ...]) -> None:
    """A request may be empty. One that has something else in place of spans must not be answered with success."""
    unknown = [key for holder in holders for key, value in holder.items() if value and key not in known]
    if unknown:
        raise Refused(
            f'The body has "{clip(unknown[0], 60)}", and no span in resourceSpans[].scopeSpans[].spans. '
            "Send OTLP traces here. For a file that another tool exported, use `papayya import`.",
            code="no_spans",
        )


def _id(span: dict[str, Any], key: str) -> str:
    text = _field(span, key, str)
    return base64.b64decode(text).hex() if text.endswith("=") and _BASE64_ID.fullmatch(text) else text.lower()


def _attributes(holder: dict[str, Any], key: str = "attributes", depth: int = 0) -> Attributes:
    return {_field(pair, "key", str): _value(_field(pair, "value", dict), depth) for pair in _objects(holder, key)}


def _value(value: dict[str, Any], depth: int) -> Any:
    if depth > _DEEPEST:
        raise _TooDeep
    for kind, held in value.items():
        if held is None:
            continue
        if kind in ("stringValue", "string_value", "bytesValue", "bytes_value"):
            return _field(value, kind, str)
        if kind in ("intValue", "int_value"):
            return _integer(value, kind, least=-(2**63))
        if kind in ("boolValue", "bool_value"):
            return _field(value, kind, bool)
        if kind in ("doubleValue", "double_value"):
            try:
                return jsontext.tag_float(float(jsontext.view(held)))
            except (ValueError, TypeError, OverflowError):
                raise _malformed(kind, "a number") from None
        if kind in ("arrayValue", "array_value"):
            return [_value(element, depth + 1) for element in _objects(_field(value, kind, dict), "values")]
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(_field(value, kind, dict), "values", depth + 1)
    return None


@cache
def _snake(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def _field(holder: dict[str, Any], key: str, kind: type) -> Any:
    value = holder.get(key)
    if type(value) is kind or (value is None and type(value := holder.get(_snake(key))) is kind):
        return value
    if value is None:
        return kind()
    raise _malformed(key, {dict: "an object", list: "a list", str: "text", bool: "true or false"}[kind])


def _listed(holder: dict[str, Any], keys: tuple[str, ...]) -> list[dict[str, Any]]:
    return next((found for key in keys if (found := _objects(holder, key))), [])


def _objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = _field(holder, key, list)
    for entry in found:
        if type(entry) is not dict:
            raise _malformed(key, "a list of objects")
    return found


def _integer(holder: dict[str, Any], key: str, least: int = 0) -> int:
    value = holder.get(key) or holder.get(_snake(key)) or 0
    try:
        number = int(value)
    except (ValueError, TypeError, OverflowError):
        number = None
    if number is None or not least <= number < 2**64 or (type(value) is float and number != value):
        raise _malformed(key, f"a 64-bit whole number, not {clip(str(value), 40)}")
    return number


def _malformed(name: str, wanted: str) -> Refused:
    return Refused(f"This is not OTLP/JSON. {name} must be {wanted}.")
