"""What all providers share: the names of token counts and stop reasons, and ways to read JSON of any shape."""

from typing import Any

from papayya.core import limits
from papayya.core.facts import structure_of
from papayya.core.record import Llm
from papayya.core.text import clip

_STOP_WORDS = {
    "stop": "stop end_turn stop_sequence completed complete finish eos eos_token",
    "tool_call": "tool_call tool_calls tool_use function_call requires_action",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded continuation "
    "max_messages token_limit budget_exceeded requires_continuation",
    "content_filter": "content_filter content_filtered guardrail_intervened safety recitation blocklist spii "
    "prohibited_content image_safety image_prohibited_content image_recitation model_armor language escalation "
    "pup_limited_disabled sensitive error_toxic",
    "refusal": "refusal",
    "error": "error failed cancelled incomplete malformed_function_call unexpected_tool_call malformed_model_output "
    "malformed_tool_use malformed_response too_many_tool_calls missing_thought_signature image_other no_image "
    "schema_enforcement_failed server_timeout reasoning_deadline_exceeded steered abort repetition "
    "insufficient_system_resource network_error timeout time_limit error_limit",
    "other": "pause_turn compaction queued in_progress idle finish_reason_unspecified",  # no ending, and no fault
}
STOPS = {word: reason for reason, words in _STOP_WORDS.items() for word in words.split()}
Body = dict[str, Any]


def normal_stop_reason(word: object) -> str:
    """One of `record.STOP_REASONS` for any provider's word."""
    name = str(word).strip().rpartition(".")[2]
    if name == "OTHER":  # Gemini's word for a fault that it does not name; in small letters it is our own word
        return "error"
    return STOPS.get(name.lower().replace("-", "_"), "other")


def read_usage(usage: Any) -> Llm:
    """The token counts in any provider's usage object. Input comes to include the cache, and output the reasoning."""
    usage = mapping(usage)
    given = _count(usage, "prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "prompt_token_count")
    made = _count(
        usage, "completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount", "candidates_token_count"
    )
    details = mapping(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details")) | usage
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
    details = mapping(first(usage, "completion_tokens_details", "output_tokens_details")) | usage
    reasoning = _count(details, "reasoning_tokens", "thinking_tokens")
    total = _count(usage, "total_tokens")
    if (
        reasoning
        and made is not None
        and (reasoning > made if total is None else total == (given or 0) + made + reasoning)
    ):
        made += reasoning  # xAI counts reasoning apart from the output
    if (thoughts := _count(usage, "thoughtsTokenCount", "thoughts_token_count")) is not None:
        made, reasoning = (made or 0) + thoughts, thoughts  # Gemini counts thinking apart from the output
    counts = {
        "input_tokens": given,
        "cached_tokens": read_apart if cached is None else cached,
        "cache_write_tokens": written_apart if written is None else written,
        "cache_write_1h_tokens": _kept_an_hour(usage) if written or written_apart else None,
        "output_tokens": made,
        "reasoning_tokens": reasoning,
    }
    found: Any = {kind: min(count, limits.TOKENS_PER_STEP) for kind, count in counts.items() if count is not None}
    return found


def _kept_an_hour(usage: Body) -> int | None:
    """Cache writes at the dearer rate, as Anthropic, LiteLLM and Bedrock report them."""
    details = mapping(usage.get("prompt_tokens_details")).get("cache_creation_token_details")
    found = _count(mapping(usage.get("cache_creation") or details), "ephemeral_1h_input_tokens")
    parts = [part for part in mappings(usage.get("cacheDetails")) if part.get("ttl") == "1h"]
    return found or sum(_count(part, "inputTokens") or 0 for part in parts) or None


def reply_of(provider: str, model: Any, usage: Any, word: Any, text: Any, calls: Any = (), stop: str = "") -> Llm:
    """`word` is the provider's stop reason, and `stop` overrides it.

    Each of `calls` is a name and its arguments. It is None if the reply's tool calls cannot be known.
    """
    reply = read_usage(usage)
    if provider:
        reply["provider"] = provider
    if type(model) is str and model.strip():
        reply["model"] = clip(model)
    if type(word) is str and word:
        reply["provider_stop_reason"] = clip(word)
        stop = stop or normal_stop_reason(word)
        if STOPS.get(word.lower()) == stop == "tool_call" and not calls and calls is not None:
            stop = "error"  # it says that it calls a tool, and names none
    tools = [{"name": name, "arguments": structure_of(a) if type(a) is str else a} for name, a in calls or ()]
    if calls and stop in ("", "stop", "tool_call"):
        stop = "tool_call" if all(map(_can_be_acted_on, tools)) else "error"
    if stop:
        reply["stop_reason"] = stop
    reply["answer"] = [
        tool | {"arguments": structure_of(str(tool["arguments"]))} if type(tool["arguments"]) is FreeText else tool
        for tool in tools
    ] or text
    return reply


class FreeText(str):
    """The input of a tool that takes text, where others take a JSON object."""


def _can_be_acted_on(call: Body) -> bool:
    arguments = call["arguments"]
    none = arguments is None or (type(arguments) is str and not arguments.strip())
    return bool(type(call["name"]) is str and call["name"].strip()) and (none or type(arguments) in (dict, FreeText))


def mapping(value: Any) -> Body:
    return value if type(value) is dict else {}


def mappings(value: Any) -> list[Body]:
    return [entry for entry in value if type(entry) is dict] if type(value) is list else []


def has(body: Body, *names: str) -> bool:
    return any(name in body for name in names)


def first(body: Body, *names: str) -> Any:
    for name in names:
        if (value := body.get(name)) is not None:
            return value
    return None


def last(bodies: Any, *names: str) -> Any:
    return next((value for body in reversed(bodies) if (value := first(body, *names))), None)


def joined(parts: list[Body], name: str) -> str:
    return "".join(part[name] for part in parts if type(part.get(name)) is str)


def _count(body: Body, *names: str) -> int | None:
    for name in names:  # `first`, without the call: this runs many times for every reply
        if (value := body.get(name)) is not None:
            break
    else:
        return None
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal() and len(value) < 12):
        value = int(value)
    return value if type(value) is int and value >= 0 else None
