"""One span as a step. Its `span` key keeps what `assembly` needs to put the record together again."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from papayya.core import limits
from papayya.core.providers import normal_stop_reason
from papayya.core.text import clip
from papayya.sdk.recording.failures import describe_error, describe_text
from papayya.sdk.traces.content import read_input, read_output
from papayya.sdk.traces.dialects import translated
from papayya.sdk.traces.names import Rules, read_names
from papayya.sdk.traces.spans import Attributes, Span

CALL, AGENT, OTHER = "call", "agent", "other"  # a span's role
SpanStep = dict[str, Any]  # a `core.record.Step`, with `span`

_ROLES = {
    "openinference.span.kind": dict.fromkeys(("llm", "embedding"), CALL) | dict.fromkeys(("agent", "chain"), AGENT),
    "traceloop.span.kind": dict.fromkeys(("agent", "workflow"), AGENT),
    "gen_ai.operation.name": dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), CALL)
    | dict.fromkeys(("invoke_agent", "invoke_workflow"), AGENT),
    "llm.request.type": dict.fromkeys(("chat", "completion", "embedding", "rerank"), CALL),
}
_MODELS = (
    *("gen_ai.response.model", "llm.response.model_name", "llm.model_name", "embedding.model_name"),
    *("gen_ai.request.model", "llm.request.model_name"),
)
_PROVIDERS = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
_STOPS = (
    *("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason"),
    *("llm.response.finish_reason", "llm.response.stop_reason", "anthropic.message.stop_reason"),
)
_OF_A_CALL = (*_MODELS, *_STOPS)
_TOKENS = {
    "input_tokens": ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
    "output_tokens": ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.cache_creation_input_tokens",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "llm.token_count.completion_details.reasoning",
        "gen_ai.usage.reasoning_tokens",
    ),
}
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (UTC; writing a zone takes longer than the rest)
_LONGEST_MS = 1e11


def read_span(span: Span, rules: Rules) -> SpanStep:
    attributes, failure = translated(span), span.failure
    if failure is None and attributes.get("langfuse.observation.level") == "ERROR":
        failure = str(attributes.get("langfuse.observation.status_message") or "")
    role, label = _role(attributes), _label(span.name, attributes)
    about: dict[str, Any] = {"id": span.id, "parent": span.parent, "name": label, "role": role}
    about["start"], about["end"] = span.start, max(span.start, span.end)
    step: SpanStep = {"label": label, "span": about} | read_input(attributes, dropped=span.dropped)
    if failure is not None:
        step["error"] = _error(attributes, failure)
    else:
        step |= read_output(attributes, call=role == CALL, captured="input" in step and not span.dropped)
    if "input" not in step and role != OTHER and (span.dropped or attributes.get("anthropic.content.truncated")):
        step |= {"input": None, "input_loss": "cut"}  # or a later span's input would be taken for the item's
    if role == CALL and type(reply := attributes.get("gen_ai.response.id") or _reply_id(step)) is str:
        about["reply"] = clip(reply)
    # An agent's usage is the sum of its calls', and counts only where they are not reported themselves.
    if role == CALL or (role == AGENT and _first(attributes, _TOKENS["input_tokens"]) is not None):
        step["llm"] = _call(attributes, step.get("llm", {}))
    if contract := _contract(attributes, label in rules.allow_empty):
        step["contract"] = contract
    if span.start:
        step["started_at"], step["duration_ms"] = moment(span.start), milliseconds(span.start, about["end"])
    if span.remote and span.parent:
        about["remote"] = True
    if "papayya.input" in attributes:
        about["submitted"] = True
    about["names"] = read_names(span.resource, rules) | read_names(attributes, rules)
    return step


def moment(nanoseconds: int) -> str:
    return (_EPOCH + timedelta(0, 0, nanoseconds // 1000)).isoformat() + "Z"


def milliseconds(start: int, end: int) -> float:
    return min((end - start) / 1e6, _LONGEST_MS)


def _role(attributes: Attributes) -> str:
    declared = False
    for name, roles in _ROLES.items():
        if name in attributes:
            if role := roles.get(str(attributes[name]).lower()):
                return role
            declared = True
    if not declared and not attributes.keys().isdisjoint(_OF_A_CALL):
        return CALL
    return AGENT if "papayya.input" in attributes else OTHER


def _reply_id(step: SpanStep) -> Any:
    return step["output"].get("id") if type(step.get("output")) is dict else None


def _label(name: str, attributes: Attributes) -> str:
    label = attributes.get("papayya.step") or name
    if label is name:
        operation = attributes.get("gen_ai.operation.name")
        if "traceloop.span.kind" in attributes:
            label = attributes.get("traceloop.entity.name") or label
        elif operation and label == f"{operation} {attributes.get('gen_ai.request.model')}":
            label = operation  # with the model in its label, a step would lose its baseline just when the model changed
        elif operation == "execute_tool":
            label = attributes.get("gen_ai.tool.name") or label
    return clip(str(label).strip()) or "span"


def _call(attributes: Attributes, said: dict[str, Any]) -> dict[str, Any]:
    """Attributes outrank what the output `said`, but for a refusal, which only the output shows."""
    llm = dict(said)
    for key, sources in (("model", _MODELS), ("provider", _PROVIDERS)):
        if type(value := _first(attributes, sources)) is str and value.strip():
            llm[key] = clip(value)
    for kind, names in _TOKENS.items():
        if (count := _count(_first(attributes, names))) is not None:
            llm[kind] = count
    # Older instrumentations of Anthropic count the cache apart from the input, as its API does.
    if (cache := llm.get("cached_tokens", 0) + llm.get("cache_write_tokens", 0)) > llm.get("input_tokens", cache):
        llm["input_tokens"] = min(llm["input_tokens"] + cache, limits.TOKENS_PER_STEP)
    if "stop_reason" not in llm:
        word = llm.get("provider_stop_reason") or _first(attributes, _STOPS)
        if type(word := word[0] if word and type(word) is list else word) is str and word:
            word = word.strip("[]\"' ")  # a store may have turned the value into JSON text
            llm["provider_stop_reason"], llm["stop_reason"] = clip(word), normal_stop_reason(word)
    return llm


def _error(attributes: Attributes, status: str) -> Any:
    code = _count(_first(attributes, ("http.response.status_code", "http.status_code", "error.type")))
    message = str(attributes.get("exception.message") or status)
    if kind := _first(attributes, ("exception.type", "error.type")) or (code and "Error"):
        error = describe_error(str(kind), message, code or 0)
    else:
        error = describe_text(message)
    if type(traceback := attributes.get("exception.stacktrace")) is str:
        error["traceback"] = traceback
    return error


def _contract(attributes: Attributes, allow_empty: bool) -> dict[str, Any]:
    contract: dict[str, Any] = {}
    if (fields := attributes.get("papayya.expect_fields")) is not None:
        contract["expect_fields"] = fields if type(fields) is list else [fields]
    if allow_empty or attributes.get("papayya.allow_empty") is True:
        contract["allow_empty"] = True
    return contract


def _first(attributes: Attributes, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := attributes.get(name)) is not None:
            return value
    return None


def _count(value: Any) -> int | None:
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal() and len(value) < 12):
        value = int(value)
    return value if type(value) is int and 0 <= value <= limits.TOKENS_PER_STEP else None
