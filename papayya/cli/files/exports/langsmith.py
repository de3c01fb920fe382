"""LangSmith's runs, as its bulk export, its API and its command line give them, and their feedback."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from papayya.cli.files.exports.fields import Fields, Score, as_object, given, metadata_attributes, span_id, trace_id
from papayya.core import jsontext
from papayya.core.providers import read_usage
from papayya.core.providers.common import first
from papayya.sdk.traces.dialects import usage_attributes
from papayya.sdk.traces.spans import Attributes, Span

NAME = "LangSmith"
_KINDS = {"llm": "LLM", "embedding": "EMBEDDING", "chain": "CHAIN", "tool": "TOOL", "retriever": "RETRIEVER"}
_INNER_TAGS = ("seq:", "graph:", "map:", "langsmith:hidden")  # LangChain's own steps, which often return nothing
_RAISED = re.compile(r"([A-Za-z_][\w.]*)(?:\(|: )")


def recognises(fields: Fields) -> bool:
    is_run = fields.has("run_type") and fields.has_any("id", "run_id") and fields.has_any("inputs", "trace_id")
    return (is_run or _is_feedback(fields)) and not fields.has("output")  # which is ours, where LangSmith has outputs


def read(fields: Fields) -> Iterator[Span | Score]:
    if _is_feedback(fields):
        yield _feedback(fields)
        return
    id, parent, kind = fields.name("id", "run_id"), fields.name("parent_run_id"), fields.name("run_type").lower()
    # A run's `dotted_order` starts with the time and the id of its trace's root.
    trace = fields.name("trace_id") or fields.text("dotted_order").partition(".")[0].partition("Z")[2] or parent or id
    extra = fields.mapping("extra")
    metadata = as_object(extra.get("metadata")) or fields.mapping("custom_metadata", "metadata")
    tags, outputs, error = fields.array("tags"), fields.mapping("outputs"), fields.text("error")
    attributes: Attributes = {
        "openinference.span.kind": _KINDS.get(kind, "UNKNOWN"),
        "papayya.item_id": trace,
        "user.id": first(metadata, "user_id", "userId"),
        "session.id": first(metadata, "session_id", "thread_id", "conversation_id"),
    }
    attributes |= _content("input", fields.mapping("inputs")) | _content("output", outputs)
    if not parent:
        attributes |= metadata_attributes(metadata) | {"tag.tags": tags, "gen_ai.workflow.name": fields.text("name")}
        attributes["service.version"] = metadata.get("revision_id")
    elif kind in ("parser", "prompt") or (kind == "chain" and any(str(tag).startswith(_INNER_TAGS) for tag in tags)):
        attributes["papayya.allow_empty"] = True
    if kind in ("llm", "embedding"):
        attributes |= _call(fields, metadata, as_object(extra.get("invocation_params")), outputs)
    if raised := _RAISED.match(error):
        attributes["exception.type"] = raised[1]
    failed = error or fields.get("status") == "error"
    start, end = fields.nanoseconds("start_time"), fields.nanoseconds("end_time")
    ids = trace_id(trace), span_id(id), span_id(parent)
    yield Span(*ids, fields.text("name"), start, end, False, error if failed else None, given(attributes))
    for name, stats in fields.mapping("feedback_stats").items():
        stats = as_object(stats)
        values = list(as_object(stats.get("values"))) if stats.get("avg") is None else [stats["avg"]]
        yield from (Score(ids[0], ids[1], name, value) for value in values)


def _content(side: str, values: dict[str, Any]) -> Attributes:
    """LangSmith stores only objects, and wraps any other result in one."""
    if not values:
        return {}
    value = next(iter(values.values())) if values.keys() in ({"output"}, {"outputs"}) and side == "output" else values
    return {f"{side}.value": jsontext.dumps(value), f"{side}.mime_type": "application/json"}


def _call(fields: Fields, metadata: dict[str, Any], asked: dict[str, Any], outputs: dict[str, Any]) -> Attributes:
    """The reply in the outputs has the exact model. What is given here is for runs whose outputs do not."""
    usage = as_object(outputs.get("usage_metadata") or metadata.get("usage_metadata")) or fields.mapping("token_usage")
    details = as_object(usage.get("input_token_details")) or fields.mapping("prompt_token_details")
    usage = usage or {name: fields.count(name) for name in ("prompt_tokens", "completion_tokens")}
    counts: Any = read_usage(usage | {"input_token_details": details})
    counts["cache_write_tokens"] = details.get("cache_creation")
    return (usage_attributes(counts) if counts.get("input_tokens") else {}) | {
        "gen_ai.request.model": metadata.get("ls_model_name") or first(asked, "model", "model_name"),
        "gen_ai.provider.name": metadata.get("ls_provider"),
    }


def _is_feedback(fields: Fields) -> bool:
    return fields.has("run_id", "key", "score")


def _feedback(fields: Fields) -> Score:
    by_person = fields.mapping("feedback_source").get("type") not in ("model", "auto_eval")
    trace, span = trace_id(fields.name("trace_id")), span_id(fields.name("run_id"))
    score = Score(trace, span, fields.text("key"), fields.get("score", "value"), by_person)
    return score._replace(comment=fields.get("comment"), at=fields.time("created_at"), id=fields.name("id"))
