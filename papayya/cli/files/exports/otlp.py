"""OTLP JSON, from a collector's file exporter, Jaeger, Tempo or Phoenix."""

from __future__ import annotations

from collections.abc import Iterator

from papayya.cli.files.exports.fields import Fields, Score
from papayya.cli.files.exports.phoenix import annotations_of
from papayya.sdk.traces import otlpjson
from papayya.sdk.traces.spans import Span

NAME = "OTLP"


def recognises(fields: Fields) -> bool:
    groups = fields.array(*otlpjson.GROUPS)[:1]
    has_scopes = any(type(group) is dict and group.keys() & set(otlpjson.SCOPES) for group in groups)
    return has_scopes or fields.has("resourceSpans") or _is_span(fields)


def read(fields: Fields) -> Iterator[Span | Score]:
    for span in [otlpjson.read_span(fields.row, {})] if _is_span(fields) else otlpjson.read(fields.row):
        yield span
        yield from annotations_of(span)


def _is_span(fields: Fields) -> bool:
    return fields.has("traceId", "spanId", "startTimeUnixNano")
