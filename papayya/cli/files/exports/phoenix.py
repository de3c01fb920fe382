"""Phoenix's spans, as its download button, its API and its data frames give them, and their annotations.

The JSON of OpenTelemetry's console exporter for Python has the same form.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from papayya.cli.files import cells
from papayya.cli.files.exports.fields import Fields, Score, as_object, span_id, trace_id
from papayya.sdk.traces.spans import READ_EVENTS, Attributes, Span, add_event

NAME = "Phoenix"
_COLUMN = "attributes."
_ANNOTATION = re.compile(r"((?:trace\.)?annotations\.\d+)\.annotation\.(\w+)")
_CONTENT = re.compile(r"(input|output)(\.value)?$|\.messages$")  # text, whatever it looks like
_COUNT = re.compile(r"llm\.token_count\.(prompt|completion|total|\w+\.\w+)|gen_ai\.usage\.[\w.]+_tokens")
_DEEPEST = 12


def recognises(fields: Fields) -> bool:
    is_span = (
        fields.has("context.span_id", "context.trace_id") or {"span_id", "trace_id"} <= fields.mapping("context").keys()
    )
    return (is_span and fields.has("start_time")) or _is_annotation(fields)


def read(fields: Fields) -> Iterator[Span | Score]:
    if _is_annotation(fields):
        about = {key.removeprefix("result."): fields.get(key) for key in fields.row} | fields.mapping("result")
        about["name"] = fields.text("annotation_name", "name")
        score = _score(trace_id(fields.name("trace_id")), span_id(fields.name("span_id")), about)
        yield score._replace(at=fields.time("created_at"))
        return
    context, status = Fields(fields.mapping("context")), fields.mapping("status")
    attributes = _attributes(fields)
    if (kind := fields.name("span_kind")) not in ("", "UNKNOWN"):
        attributes.setdefault("openinference.span.kind", kind)
    for event in map(as_object, fields.array("events")):
        if event.get("name") in READ_EVENTS:
            add_event(attributes, event["name"], _flat(as_object(event.get("attributes"))))
    failed = "ERROR" in (fields.get("status_code"), status.get("status_code"))
    yield (
        span := Span(
            trace_id(fields.name("context.trace_id") or context.name("trace_id")),
            span_id(fields.name("context.span_id") or context.name("span_id")),
            span_id(fields.name("parent_id")),
            fields.text("name"),
            fields.nanoseconds("start_time"),
            fields.nanoseconds("end_time"),
            False,
            fields.text("status_message") or str(status.get("description") or "") if failed else None,
            attributes,
            _flat(as_object(fields.mapping("resource").get("attributes"))),
        )
    )
    yield from annotations_of(span)


def annotations_of(span: Span) -> Iterator[Score]:
    """Those that a download carries in a span's attributes."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in span.attributes.items():
        if "annotations." in name and (match := _ANNOTATION.fullmatch(name)):
            found[match[1]][match[2]] = value
    return (_score(span.trace, span.id, about) for about in found.values())


def _is_annotation(fields: Fields) -> bool:
    return fields.has("annotator_kind") and fields.has_any("span_id", "trace_id")


def _score(trace: str, span: str, about: dict[str, Any]) -> Score:
    value = about["label"] if cells.is_nothing(about.get("score")) and "label" in about else about.get("score")
    by_person = about.get("annotator_kind", "HUMAN") == "HUMAN"
    name, id = str(about.get("name")), str(about.get("identifier") or "")
    return Score(trace, span, name, value, by_person, about.get("explanation"), id=id and f"{span} {name} {id}")


def _attributes(fields: Fields) -> Attributes:
    """A data frame has a column for each attribute, or for each group of them."""
    found = _flat(fields.mapping("attributes"))
    for column, value in fields.row.items():
        if (name := column.strip().lower()).startswith(_COLUMN) and (
            value != "" if type(value) is str and fields.in_table else not _is_gap(value)
        ):
            name = name.removeprefix(_COLUMN)
            if fields.in_table and not _CONTENT.search(name):
                value = fields.count(column) if _COUNT.fullmatch(name) else cells.payload(value)
            found |= _flat({name: value})
    return found


def _is_gap(value: Any) -> bool:
    return type(value) is not str and cells.is_nothing(value)


def _flat(values: dict[str, Any], prefix: str = "", depth: int = 0) -> Attributes:
    """Undoes Phoenix's nesting of attributes by the points in their names."""
    flat: Attributes = {}
    for key, value in values.items():
        if type(value) is list and any(type(element) is dict for element in value):
            value = dict(enumerate(value))
        if type(value) is not dict:
            flat |= {} if value is None else {f"{prefix}{key}": value}
        elif depth < _DEEPEST:
            flat |= _flat(value, f"{prefix}{key}.", depth + 1)
    return flat
