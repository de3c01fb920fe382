"""What model providers return, in the same terms for all: OpenAI chat and Responses, Anthropic, Gemini and Bedrock.

Everything here reads plain JSON. An SDK's object is encoded first, which is why Gemini's names come in two spellings.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from papayya.core import limits
from papayya.core.facts import structure_of
from papayya.core.record import Llm
from papayya.core.text import clip

_STOP_WORDS = {
    "stop": "stop end_turn stop_sequence completed complete eos eos_token",
    "tool_call": "tool_call tool_calls tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filter content_filtered guardrail_intervened safety recitation blocklist spii "
    "prohibited_content image_safety image_prohibited_content image_recitation",
    "refusal": "refusal",
    "error": "error failed cancelled incomplete malformed_function_call unexpected_tool_call malformed_model_output "
    "malformed_tool_use",
}
_STOPS = {word: reason for reason, words in _STOP_WORDS.items() for word in words.split()}
_Body = dict[str, Any]


def normal_stop_reason(word: object) -> str:
    """One of `record.STOP_REASONS` for any provider's word."""
    return _STOPS.get(str(word).strip().rpartition(".")[2].lower().replace("-", "_"), "other")


def read_usage(usage: Any) -> Llm:
    """The token counts in any provider's usage object. Input comes to include the cache, and output the reasoning."""
    usage = _object(usage)
    given = _count(usage, "prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "prompt_token_count")
    made = _count(
        usage, "completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount", "candidates_token_count"
    )
    details = _object(_first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details")) | usage
    cached = _count(
        details,
        *("cached_tokens", "cachedContentTokenCount", "cached_content_token_count"),
        *("prompt_cache_hit_tokens", "cache_read"),
    )
    written = _count(details, "cache_write_tokens")
    # Anthropic and Bedrock count the cache apart from the input. Gateways that speak OpenAI's form have added it.
    read_apart = _count(usage, "cache_read_input_tokens", "cacheReadInputTokens", "cacheReadInputTokenCount")
    written_apart = _count(usage, "cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount")
    if given is not None and "prompt_tokens" not in usage:
        given += (read_apart or 0) + (written_apart or 0)
        given += _count(usage, "toolUsePromptTokenCount", "tool_use_prompt_token_count") or 0
    details = _object(_first(usage, "completion_tokens_details", "output_tokens_details")) | usage
    reasoning = _count(details, "reasoning_tokens", "thinking_tokens")
    if (thoughts := _count(usage, "thoughtsTokenCount", "thoughts_token_count")) is not None:
        made, reasoning = (made or 0) + thoughts, thoughts  # Gemini counts thinking apart from the output
    counts = {
        "input_tokens": given,
        "cached_tokens": read_apart if cached is None else cached,
        "cache_write_tokens": written_apart if written is None else written,
        "output_tokens": made,
        "reasoning_tokens": reasoning,
    }
    found: Any = {kind: min(count, limits.TOKENS_PER_STEP) for kind, count in counts.items() if count is not None}
    return found


def read_reply(body: Any) -> Llm | None:
    """Model, tokens, stop reason and answer of a provider's reply; None if `body` is not one."""
    if type(body) is not dict:
        return None
    if type(body.get("choices")) is list and _has(body, "model", "usage", "object") | _in_first(body, "message"):
        return _chat(body)
    if type(body.get("output")) is list and (body.get("object") == "response" or {"status", "model"} <= body.keys()):
        return _responses(body)
    if type(body.get("content")) is list and (body.get("type") == "message" or "stop_reason" in body):
        return _anthropic(body)
    if _is_gemini(body):
        return _gemini(body)
    if "stopReason" in body and _has(body, "output", "usage"):
        return _bedrock(body)
    if type(body.get("data")) is list and body.get("object") == "list" and "usage" in body:
        vectors = [_object(entry).get("embedding") for entry in body["data"]]
        return _reply("openai", body.get("model"), {"output_tokens": 0} | _object(body["usage"]), None, vectors)
    if type(body.get("usage")) is dict and (counts := read_usage(body["usage"])):
        # Somebody's own envelope: its counts can be read, but which part is the answer is not known.
        reply = _reply("", body.get("model"), None, _first(body, "stop_reason", "finish_reason"), None) | counts
        del reply["answer"]
        return reply
    return None


def read_stream(chunks: list[Any]) -> Llm | None:
    """As `read_reply`, for the chunks of a streamed reply, or for its pieces of text."""
    events = [chunk for chunk in chunks if type(chunk) is dict]
    for belongs, fold in _STREAMS:
        if any(map(belongs, events)):
            return fold(events)
    if chunks and all(type(chunk) is str or chunk is None for chunk in chunks):
        return {"answer": "".join(filter(None, chunks))}
    return None


def _reply(provider: str, model: Any, usage: Any, word: Any, text: Any, calls: Any = (), stop: str = "") -> Llm:
    reply = read_usage(usage)
    if provider:
        reply["provider"] = provider
    if type(model) is str and model.strip():
        reply["model"] = clip(model)
    if type(word) is str and word:
        reply["provider_stop_reason"] = clip(word)
        stop = stop or normal_stop_reason(word)
    if calls and stop in ("", "stop"):
        stop = "tool_call"
    if stop:
        reply["stop_reason"] = stop
    tools = [{"name": name, "arguments": structure_of(a) if type(a) is str else a} for name, a in calls]
    reply["answer"] = tools or text
    return reply


def _chat(body: _Body) -> Llm:
    choice = _object(next(iter(body["choices"]), None))
    message = _object(choice.get("message"))
    text = message.get("content", choice.get("text"))
    if type(text) is list:
        text = _joined(_objects(text), "text")
    functions = [_object(_first(call, "function", "custom")) for call in _objects(message.get("tool_calls"))]
    functions += _objects([message.get("function_call")])
    calls = [(function.get("name"), _first(function, "arguments", "input")) for function in functions]
    text = text or _object(message.get("audio")).get("transcript") or text
    stop = "refusal" if message.get("refusal") else ""
    return _reply("openai", body.get("model"), body.get("usage"), choice.get("finish_reason"), text, calls, stop)


def _responses(body: _Body) -> Llm:
    items = _objects(body.get("output"))
    parts = [part for item in items if item.get("type") == "message" for part in _objects(item.get("content"))]
    text = _joined(parts, "text")
    calls = [
        (item.get("name", item["type"]), _first(item, "arguments", "input", "action"))
        for item in items
        # A tool that the provider ran itself is only the way to the text.
        if item.get("type") in ("function_call", "custom_tool_call") or (not parts and _kind(item).endswith("_call"))
    ]
    stop = "refusal" if any(part.get("type") == "refusal" for part in parts) else ""
    if why := _object(body.get("incomplete_details")).get("reason"):
        stop = normal_stop_reason(why).replace("other", "error")
    if body.get("status") in ("queued", "in_progress") and not text:
        text = body["status"]  # a background request has no answer yet, which is not an empty answer
    return _reply("openai", body.get("model"), body.get("usage"), body.get("status"), text, calls, stop)


def _anthropic(body: _Body) -> Llm:
    blocks = _objects(body.get("content"))
    calls = [(block.get("name"), block.get("input")) for block in blocks if block.get("type") == "tool_use"]
    stop = "tool_call" if body.get("stop_reason") == "pause_turn" else ""
    text = _joined(blocks, "text")
    return _reply("anthropic", body.get("model"), body.get("usage"), body.get("stop_reason"), text, calls, stop)


def _is_gemini(body: _Body) -> bool:
    if _has(body, "usageMetadata", "usage_metadata", "modelVersion", "model_version"):
        return _has(body, "candidates", "promptFeedback", "prompt_feedback", "usageMetadata")
    first = _object(next(iter(_objects(body.get("candidates"))), None))
    return _has(first, "finishReason") or "parts" in _object(first.get("content")) or "promptFeedback" in body


def _gemini(*bodies: _Body) -> Llm:
    candidates = [candidate for body in bodies for candidate in _objects(body.get("candidates"))[:1]]
    parts = [p for c in candidates for p in _objects(_object(c.get("content")).get("parts")) if not p.get("thought")]
    functions = _objects([_first(part, "functionCall", "function_call") for part in parts])
    media = _objects([_first(part, "inlineData", "inline_data") for part in parts])
    blocked = _first(_object(_last(bodies, "promptFeedback", "prompt_feedback")), "blockReason", "block_reason")
    reply = _reply(
        "google",
        _last(bodies, "modelVersion", "model_version"),
        _last(bodies, "usageMetadata", "usage_metadata"),
        blocked or _last(candidates, "finishReason", "finish_reason"),
        _joined(parts, "text") or [_first(part, "mimeType", "mime_type") for part in media] or "",
        [(function.get("name"), function.get("args")) for function in functions],
        "content_filter" if blocked else "",
    )
    if "input_tokens" in reply and "stop_reason" in reply:
        reply.setdefault("output_tokens", 0)  # Gemini leaves out a count of zero
    return reply


def _bedrock(body: _Body) -> Llm:
    blocks = _objects(_object(_object(body.get("output")).get("message")).get("content"))
    calls = [(use.get("name"), use.get("input")) for use in _objects([block.get("toolUse") for block in blocks])]
    return _reply("aws", None, body.get("usage"), body.get("stopReason"), _joined(blocks, "text"), calls)


def _chat_stream(events: list[_Body]) -> Llm:
    choices = [choice for event in events for choice in _objects(event.get("choices")) if not choice.get("index")]
    deltas = [_object(choice.get("delta")) for choice in choices]
    pieces: dict[str, list[_Body]] = {}
    for delta in deltas:
        for call in [*_objects(delta.get("tool_calls")), {"function": delta.get("function_call")}]:
            if function := _object(call.get("function")):
                pieces.setdefault(str(call.get("index")), []).append(function)
    message = {
        "content": _joined(deltas, "content") or _joined(choices, "text"),
        "refusal": _joined(deltas, "refusal"),
        "tool_calls": [{"function": {key: _joined(p, key) for key in ("name", "arguments")}} for p in pieces.values()],
    }
    choice = {"message": message, "finish_reason": _last(choices, "finish_reason")}
    return _chat({"choices": [choice], "model": _last(events, "model"), "usage": _last(events, "usage")})


def _responses_stream(events: list[_Body]) -> Llm:
    response = _object(_last(events, "response"))
    if response.get("status") not in (None, "queued", "in_progress"):
        return _responses(response)
    text = _joined([event for event in events if event.get("type") == "response.output_text.delta"], "delta")
    word = "error" if events[-1].get("type") == "error" else None
    return _reply("openai", response.get("model"), None, word, text)


def _anthropic_stream(events: list[_Body]) -> Llm:
    message = _object(next((event.get("message") for event in events if event.get("type") == "message_start"), None))
    usage = _object(message.get("usage"))
    deltas: dict[str, list[_Body]] = {}
    for event in events:
        deltas.setdefault(str(event.get("index")), []).append(_object(event.get("delta")))
        usage = usage | {name: count for name, count in _object(event.get("usage")).items() if count is not None}
    blocks = []
    for event in events:
        if event.get("type") == "content_block_start":
            own = deltas[str(event.get("index"))]
            filled: _Body = {"text": _joined(own, "text"), "input": _joined(own, "partial_json") or {}}
            blocks.append(_object(event.get("content_block")) | filled)
    word = "error" if events[-1].get("type") == "error" else _last(deltas.get("None", []), "stop_reason")
    return _anthropic({"model": message.get("model"), "usage": usage, "content": blocks, "stop_reason": word})


def _bedrock_stream(events: list[_Body]) -> Llm:
    updates = _objects([event.get("contentBlockDelta") for event in events])
    calls = []
    for start in _objects([event.get("contentBlockStart") for event in events]):
        if use := _object(_object(start.get("start")).get("toolUse")):
            own = [u for u in updates if u.get("contentBlockIndex") == start.get("contentBlockIndex")]
            calls.append(
                (use.get("name"), _joined([_object(_object(u.get("delta")).get("toolUse")) for u in own], "input"))
            )
    text = _joined([_object(update.get("delta")) for update in updates], "text")
    usage, word = (
        _object(_last(events, "metadata")).get("usage"),
        _object(_last(events, "messageStop")).get("stopReason"),
    )
    return _reply("aws", None, usage, word, text, calls)


_STREAMS: list[tuple[Callable[[_Body], bool], Callable[[list[_Body]], Llm]]] = [
    (lambda event: type(event.get("choices")) is list, _chat_stream),
    (lambda event: _kind(event).startswith("response."), _responses_stream),
    (lambda event: _kind(event) == "message_start", _anthropic_stream),
    (lambda event: _has(event, "messageStart", "contentBlockDelta", "messageStop"), _bedrock_stream),
    (_is_gemini, lambda events: _gemini(*events)),
]


def _object(value: Any) -> _Body:
    return value if type(value) is dict else {}


def _objects(value: Any) -> list[_Body]:
    return [entry for entry in value if type(entry) is dict] if type(value) is list else []


def _kind(body: _Body) -> str:
    return str(body.get("type"))


def _has(body: _Body, *names: str) -> bool:
    return any(name in body for name in names)


def _in_first(body: _Body, name: str) -> bool:
    return any(name in choice for choice in _objects(body["choices"])[:1])


def _first(body: _Body, *names: str) -> Any:
    for name in names:
        if (value := body.get(name)) is not None:
            return value
    return None


def _last(bodies: Any, *names: str) -> Any:
    return next((value for body in reversed(bodies) if (value := _first(body, *names))), None)


def _joined(parts: list[_Body], name: str) -> str:
    return "".join(part[name] for part in parts if type(part.get(name)) is str)


def _count(body: _Body, *names: str) -> int | None:
    value = None
    for name in names:  # `_first`, without the call: this runs many times for every reply
        if (value := body.get(name)) is not None:
            break
    if value is None:
        return None
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal() and len(value) < 12):
        value = int(value)
    return value if type(value) is int and value >= 0 else None
