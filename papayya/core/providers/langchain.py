"""LangChain's `AIMessage` and its chunks, which hold any provider's reply."""

from papayya.core.providers.common import Body, first, has, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm

_OF_A_MESSAGE = ("response_metadata", "additional_kwargs", "usage_metadata", "tool_calls")
_CACHE_LIVES = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


def read_reply(body: Body) -> Llm | None:
    return read_stream([body])


def read_stream(events: list[Body]) -> Llm | None:
    messages = [e for e in events if e.get("type") in ("ai", "AIMessageChunk") and has(e, *_OF_A_MESSAGE)]
    if not messages:
        return None
    facts = [mapping(message.get("response_metadata")) for message in messages]
    usages = mappings([message.get("usage_metadata") for message in messages])  # those of chunks add up
    usage: Body = {kind: _sum(usages, kind) for kind in ("input_tokens", "output_tokens")}
    for group, theirs, ours in (
        ("input_token_details", "cache_read", "cached_tokens"),
        ("input_token_details", "cache_creation", "cache_write_tokens"),
        ("output_token_details", "reasoning", "reasoning_tokens"),
    ):
        usage[ours] = _sum(mappings([each.get(group) for each in usages]), theirs)
    details = mappings([each.get("input_token_details") for each in usages])
    if by_life := {name: count for name in _CACHE_LIVES if (count := _sum(details, name))}:
        usage |= {"cache_write_tokens": sum(by_life.values()), "cache_creation": by_life}
    word = mapping(last(facts, "incomplete_details")).get("reason") or last(facts, *_STOP_KEYS)
    refused = any(mapping(message.get("additional_kwargs")).get("refusal") for message in messages)
    provider = "ollama" if last(facts, "done_reason") else last(facts, "model_provider")
    return reply_of(
        provider if type(provider) is str else "langchain",
        last(facts, "model_name", "model", "model_id"),
        usage,
        word,
        "".join(_text(message.get("content")) for message in messages),
        _calls(messages),
        "refusal" if refused else "",
    )


def _sum(counts: list[Body], name: str) -> int | None:
    found = [each[name] for each in counts if type(each.get(name)) is int]
    return sum(found) if found else None


def _text(content: object) -> str:
    parts = content if type(content) is list else [content]
    return "".join(part if type(part) is str else joined(mappings([part]), "text") for part in parts)


def _calls(messages: list[Body]) -> list[tuple[object, object]]:
    pieces: dict[str, list[Body]] = {}
    for message in messages:
        for piece in mappings(message.get("tool_call_chunks")):
            pieces.setdefault(str(first(piece, "index", "id")), []).append(piece)
    if pieces:
        return [(joined(parts, "name"), joined(parts, "args")) for parts in pieces.values()]
    calls = [call for m in messages for key in ("tool_calls", "invalid_tool_calls") for call in mappings(m.get(key))]
    return [(call.get("name"), call.get("args")) for call in calls]
