"""Langfuse's traces, observations and scores, as its tables, its API and its blob storage export give them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from papayya.cli.files.exports.fields import (
    Fields,
    Score,
    as_object,
    given,
    metadata_attributes,
    span_id,
    trace_id,
    unquoted,
)
from papayya.cli.files.formats.header import fold
from papayya.core import jsontext
from papayya.core.providers.common import first
from papayya.sdk.traces.spans import Attributes, Span

NAME = "Langfuse"
_OWN = "langfuse.observation."
_STOPS = ("finish_reason", "stop_reason", "gen_ai.response.finish_reasons", "llm.finish_reason")
_TYPES = "span generation event agent tool chain retriever evaluator embedding guardrail".split()  # noqa: SIM905
# The export of a table has a column for each score, which holds a list. These hold lists too.
_LISTS = set(map(fold, ("tags", "trace_tags", "comments", "input", "output", "observations", "scores", "metadata")))


def recognises(fields: Fields) -> bool:
    return _is_observation(fields) or _is_score(fields) or _is_trace(fields)


def read(fields: Fields) -> Iterator[Span | Score]:
    if _is_score(fields):
        yield _score(fields)
        return
    yield (span := _observation(fields) if _is_observation(fields) else _trace(fields))
    for column in fields.row:
        if fold(column) not in _LISTS and not fold(column).startswith("tool"):
            plain = (value for value in fields.array(column) if type(value) not in (dict, list))
            yield from (Score(span.trace, span.id, column, value) for value in plain)


def _is_observation(fields: Fields) -> bool:
    return fields.has("id", "trace_id", "start_time") and str(unquoted(fields.get("type"))).lower() in _TYPES


def _is_score(fields: Fields) -> bool:
    return fields.has("trace_id", "name", "value") and fields.has_any("data_type", "source")


def _is_trace(fields: Fields) -> bool:
    """Anyone's own log may have an id, a timestamp and a user, so it takes a column that is peculiar to Langfuse."""
    is_peculiar = fields.has_any("bookmarked", "html_path") or fields.has("release", "session_id")
    is_spelt_so = {"name", "userId", "sessionId"} <= fields.row.keys()
    is_ours = fields.has_any("tenant", "error", "steps", "model", "item_id")
    return fields.has("id", "timestamp") and (is_peculiar or is_spelt_so) and not is_ours


def _trace(fields: Fields) -> Span:
    """A trace is the parent of its outermost observations."""
    id, start = fields.name("id"), fields.nanoseconds("timestamp")
    attributes = _about(fields, id, outermost=True) | _content(fields, may_be_empty=True)
    attributes |= given({f"{_OWN}type": "trace", "gen_ai.workflow.name": fields.text("name")})
    return Span(trace_id(id), _own_span(id), "", fields.text("name") or "trace", start, start, False, None, attributes)


def _observation(fields: Fields) -> Span:
    trace, parent, kind = fields.name("trace_id"), fields.name("parent_observation_id"), fields.name("type").lower()
    metadata = fields.mapping("metadata")
    details = {
        f"{_OWN}type": kind,
        f"{_OWN}model.name": fields.text("provided_model_name", "model"),
        f"{_OWN}usage_details": _usage(fields),
        "llm.finish_reason": first(as_object(metadata.get("attributes")) | metadata, *_STOPS),
        "gen_ai.workflow.name": fields.text("trace_name"),
        "papayya.allow_empty": fields.get("level") == "DEBUG" or (kind == "chain" and bool(parent)) or None,
    }
    attributes = _about(fields, trace, outermost=not parent) | given(details)
    attributes |= _content(fields, may_be_empty=kind == "generation" or not parent)
    return Span(
        trace_id(trace),
        span_id(fields.name("id")),
        span_id(parent) or _own_span(trace),
        fields.text("name") or kind,
        fields.nanoseconds("start_time"),
        fields.nanoseconds("end_time"),
        False,
        fields.text("status_message") if fields.get("level") == "ERROR" else None,
        attributes,
    )


def _own_span(trace: str) -> str:
    return span_id(f"trace {trace}")


def _about(fields: Fields, trace: str, *, outermost: bool) -> Attributes:
    about = {
        "papayya.item_id": trace,
        "user.id": fields.text("user_id"),
        "session.id": fields.text("session_id"),
        "langfuse.environment": fields.text("environment"),
        "langfuse.trace.tags": fields.array("tags", "trace_tags"),
        "service.version": fields.text("release") or (fields.text("version") if outermost else ""),
    }
    return given(about) | (metadata_attributes(fields.mapping("metadata")) if outermost else {})


def _content(fields: Fields, *, may_be_empty: bool) -> Attributes:
    """Some exports write an empty text for what was never set. It is an empty answer only beside an input."""
    found: Attributes = {}
    for side in ("input", "output"):
        value = fields.written(side)
        if value is not None and (value != "" or (may_be_empty and found)):
            value = unquoted(unquoted(value) if fields.in_table else value)
            found[_OWN + side] = value if type(value) is str else jsontext.dumps(value)
    return found


def _usage(fields: Fields) -> Any:
    """A table may have only the totals."""
    usage = fields.mapping("usage_details") or fields.mapping("usage")
    usage = usage or {
        "input": fields.count("input_usage", "prompt_tokens"),
        "output": fields.count("output_usage", "completion_tokens"),
    }
    texts = {key: str(count).removesuffix(".0") for key, count in usage.items() if count is not None}
    counts = {key: int(text) if text.isdecimal() else usage[key] for key, text in texts.items()}
    return jsontext.dumps(counts) if any(count and type(count) is int for count in counts.values()) else None


def _score(fields: Fields) -> Score:
    is_label = fields.get("data_type") in ("CATEGORICAL", "TEXT", "CORRECTION")
    value = fields.get("string_value", "value") if is_label else fields.get("value")
    trace, span = trace_id(fields.name("trace_id")), span_id(fields.name("observation_id"))
    score = Score(trace, span, fields.text("name"), value, fields.get("source") != "EVAL")
    return score._replace(comment=fields.get("comment"), at=fields.time("timestamp"), id=fields.name("id"))
