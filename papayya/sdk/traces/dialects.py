"""Emitters that have attributes of their own. Each function gives the same facts under the conventions' names."""

from __future__ import annotations

from typing import Any

from papayya.core.facts import structure_of
from papayya.core.providers import read_usage
from papayya.core.providers.common import first, mapping, mappings
from papayya.sdk.traces.spans import CHOICE, MESSAGE_EVENTS, Attributes, Span

_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}
_OF_A_MESSAGE = {"role", "content", "tool_calls", "refusal", "annotations"}
_OF_A_BLOCK = {"text", "toolUse", "reasoningContent"}
_LANGFUSE_OPERATIONS = {"generation": "chat", "embedding": "embeddings", "agent": "invoke_agent"}


def translated(span: Span) -> Attributes:
    """The span's attributes, and what they say in a dialect. Those that it has already are kept."""
    attributes = span.attributes
    if span.name.startswith("ai.") and any(name.startswith("ai.") for name in attributes):
        attributes = {"ai.operationId": span.name} | attributes
    for mark, translate in _DIALECTS.items():
        if mark in attributes and not (span.dropped and translate is _openllmetry):
            return {name: value for name, value in translate(attributes).items() if value is not None} | attributes
    return attributes


def usage_attributes(counts: Any) -> Attributes:
    return {name: counts[kind] for kind, name in _USAGE.items() if counts.get(kind) is not None}


def _vercel(attributes: Attributes) -> Attributes:
    """The AI SDK up to version 6, and version 7 with `LegacyOpenTelemetry`."""

    def get(*names: str) -> Any:
        return first(attributes, *(f"ai.{name}" for name in names))

    operation = str(get("operationId"))
    if operation == "ai.toolCall":
        return {
            "papayya.step": get("toolCall.name"),
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.call.arguments": get("toolCall.args", "toolCall.input"),
            "gen_ai.tool.call.result": get("toolCall.result", "toolCall.output"),
        }
    if not operation.startswith(("ai.generate", "ai.stream", "ai.embed")):
        return {}
    is_call, stop = ".do" in operation, get("response.finishReason", "finishReason")
    prompt, text = get("prompt.messages", "prompt"), get("response.text", "response.object", "result.text")
    made = get("usage.outputTokens", "usage.completionTokens")
    # Until version 7, generateText leaves out the text of an empty answer.
    if text is None and prompt and stop not in (None, "tool-calls") and ("generateText" in operation or made == 0):
        text = ""
    calls = mappings(structure_of(str(get("response.toolCalls")))) if is_call or stop == "tool-calls" else []
    parts = [{"type": "tool_call", "name": c.get("toolName"), "arguments": first(c, "input", "args")} for c in calls]
    parts += [] if text is None else [{"type": "text", "content": text}]
    found = {
        "gen_ai.operation.name": "invoke_agent" if not is_call else "embeddings" if "embed" in operation else "chat",
        "gen_ai.input.messages": prompt or get("values", "value"),
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts}] if parts else None,
    }
    if not is_call:
        return found
    counts = {
        "input_tokens": get("usage.inputTokens", "usage.promptTokens", "usage.tokens"),
        "output_tokens": 0 if "embed" in operation else made,
        "cached_tokens": get("usage.cachedInputTokens", "usage.inputTokenDetails.cacheReadTokens"),
        "cache_write_tokens": get("usage.inputTokenDetails.cacheWriteTokens"),
        "reasoning_tokens": get("usage.reasoningTokens"),
    }
    names = {
        "gen_ai.provider.name": str(get("model.provider") or "").partition(".")[0],  # as in `openai.chat`
        "gen_ai.request.model": get("model.id"),
        "llm.finish_reason": stop,
    }
    return found | names | usage_attributes(counts)


def _pydantic_agent(attributes: Attributes) -> Attributes:
    return {"gen_ai.operation.name": "invoke_agent", "output.value": attributes.get("final_result")}


def _pydantic_tool(attributes: Attributes) -> Attributes:
    """The names of Pydantic AI's instrumentation versions 1 and 2."""
    return {
        "papayya.step": attributes.get("gen_ai.tool.name"),
        "gen_ai.tool.call.arguments": attributes["tool_arguments"],
        "gen_ai.tool.call.result": attributes.get("tool_response"),
    }


def _langfuse(attributes: Attributes) -> Attributes:
    def get(name: str) -> Any:
        return attributes.get(f"langfuse.observation.{name}")

    kind, stop, output = str(get("type")).lower(), get("metadata.finish_reason"), get("output")
    if output is None and stop and get("input"):  # its OpenAI client leaves out the output of an empty stream
        output = ""
    return usage_attributes(_langfuse_usage(mapping(_parsed(get("usage_details"))))) | {
        "gen_ai.operation.name": _LANGFUSE_OPERATIONS.get(kind, kind),
        "gen_ai.response.model": get("model.name"),
        "llm.finish_reason": stop,
        "input.value": first(attributes, "langfuse.observation.input", "langfuse.trace.input"),
        "output.value": attributes.get("langfuse.trace.output") if output is None else output,
    }


def _langfuse_usage(usage: dict[str, Any]) -> Any:
    """It takes a provider's own object, or buckets such as `input` and `input_cached_tokens` that do not overlap."""
    if "input" not in usage and "output" not in usage:
        return read_usage(usage)
    counts = {name: count for name, count in usage.items() if type(count) is int}

    def total(*words: str) -> int:
        return sum(count for name, count in counts.items() if any(word in name for word in words))

    given, made = counts.get("input", 0), counts.get("output", 0)
    if counts.get("total") != given + made:  # when it is equal, any other bucket is a part of these two
        given, made = total("input"), total("output")
    return {
        "input_tokens": given if any("input" in name for name in counts) else None,
        "output_tokens": made,
        "cached_tokens": total("cached", "cache_read"),
        "cache_write_tokens": total("cache_creation", "cache_write"),
        "reasoning_tokens": total("reasoning"),
    }


def _message_events(attributes: Attributes) -> Attributes:
    """The GenAI convention until 1.36 has an event for each message. With capture off, they come without content."""
    events = [each for each in mappings(_parsed(attributes["events"])) if each.get("event.name") in MESSAGE_EVENTS]
    events = [mapping(_parsed(event.get("gen_ai.event.content"))) | event for event in events]  # as Azure nests it
    asked = [
        {"role": event["event.name"].split(".")[1], "content": _parsed(event.get("content"))}
        | {key: event[key] for key in ("tool_calls", "id") if key in event}
        for event in events
        if event["event.name"] != CHOICE
    ]
    captured = any(message["content"] for message in asked)
    choice = next((event for event in events if event["event.name"] == CHOICE), {})
    parts = _parts(choice.get("message"))
    answered = parts or (captured and "message" in choice)
    return {
        "gen_ai.input.messages": asked if captured else None,
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts}] if answered else None,
        "llm.finish_reason": choice.get("finish_reason"),
    }


def _parts(message: Any) -> list[Any]:
    """Of a message in OpenAI's form, of Bedrock's content blocks, or of plain text."""
    parsed = _parsed(message)
    if type(parsed) is dict and parsed.keys() <= _OF_A_MESSAGE:
        calls = [mapping(call.get("function")) | {"type": "tool_call"} for call in mappings(parsed.get("tool_calls"))]
        return calls or _parts(parsed.get("content"))
    if type(parsed) is list and all(type(b) is dict and b.keys() & _OF_A_BLOCK for b in parsed):
        return list(map(_part, parsed))
    return [{"type": "text", "content": message} if type(message) is str else {"content": message}] if message else []


def _part(block: dict[str, Any]) -> dict[str, Any]:
    if use := mapping(block.get("toolUse")):
        return {"type": "tool_call", "name": use.get("name"), "arguments": use.get("input")}
    if "reasoningContent" in block:
        return block | {"type": "reasoning"}
    return {"type": "text", "content": block["text"]} if "text" in block else block


def _parsed(value: Any) -> Any:
    return structure_of(value) if type(value) is str else value


def _openllmetry(attributes: Attributes) -> Attributes:
    """It captures both sides of a call or neither, and leaves out an answer that has nothing in it."""
    answered = attributes.get("gen_ai.operation.name") == "chat" and "gen_ai.input.messages" in attributes
    return {"gen_ai.output.messages": []} if answered else {}


_DIALECTS = {  # by an attribute that marks the emitter's spans
    "ai.operationId": _vercel,
    "langfuse.observation.type": _langfuse,
    "final_result": _pydantic_agent,
    "tool_arguments": _pydantic_tool,
    "events": _message_events,
    "gen_ai.usage.total_tokens": _openllmetry,
}
