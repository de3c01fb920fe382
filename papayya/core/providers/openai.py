"""OpenAI's chat, Responses and embeddings, and so every server that is compatible with them."""

from papayya.core.providers.common import (
    Body,
    FreeText,
    first,
    has,
    joined,
    last,
    mapping,
    mappings,
    normal_stop_reason,
    reply_of,
)
from papayya.core.record import Llm

_USERS_TOOLS = ("function_call", "custom_tool_call", "mcp_approval_request")
_AN_ANSWER = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call", "image_generation_call")
# A gateway may answer 200 with an error in place of the choices.
_BESIDE_AN_ERROR = {"error", "error_type", "type", "id", "request_id", "user_id", "object", "created", "choices"}
_BESIDE_AN_ERROR |= {"model", "usage", "provider", "service_tier", "system_fingerprint"}


def read_error(body: Body) -> Llm | None:
    error = body if body.get("object") == "error" else body.get("error")  # vLLM's has no wrapper
    is_reply = error is body or body.keys() <= _BESIDE_AN_ERROR or ("choices" in body and type(error) is dict)
    if not error or body.get("choices") or not is_reply:
        return None
    if has(mapping(error), "message", "code") or (type(error) is str and not has(body, "type")):
        return reply_of("openai", body.get("model"), body.get("usage"), "error", mapping(error).get("message", error))
    return None


def read_reply(body: Body) -> Llm | None:
    if failure := read_error(body):
        return failure
    if type(choices := body.get("choices")) is list and (
        has(body, "model", "usage", "object") or any("message" in choice for choice in mappings(choices)[:1])
    ):
        return _chat(body)
    if body.get("object") == "chat.completion":
        return _chat(body | {"choices": []})
    if type(body.get("output")) is list and (body.get("object") == "response" or {"status", "model"} <= body.keys()):
        return _responses(body)
    if type(body.get("data")) is list and body.get("object") == "list" and "usage" in body:
        vectors = [mapping(entry).get("embedding") for entry in body["data"]]
        return reply_of("openai", body.get("model"), {"output_tokens": 0} | mapping(body["usage"]), None, vectors)
    return None


def read_stream(events: list[Body]) -> Llm | None:
    events = mappings([event.get("chunk") for event in events if event.get("type") == "chunk"]) or events  # .stream()
    if any(type(event.get("choices")) is list for event in events):
        return _chat_stream(events)
    return _responses_stream(events) if any(str(e.get("type")).startswith("response.") for e in events) else None


def _chat(body: Body) -> Llm:
    choice = mapping(next(iter(body["choices"]), None))
    message = mapping(choice.get("message"))
    text = message.get("content", choice.get("text"))
    if type(text) is list:
        text = joined(mappings(text), "text")
    functions = [mapping(first(call, "function", "custom")) for call in mappings(message.get("tool_calls"))]
    functions += mappings([message.get("function_call")])
    calls = [(function.get("name"), _arguments(function)) for function in functions]
    media = [kind for kind in ("audio", "images") if message.get(kind)]
    text = text or mapping(message.get("audio")).get("transcript") or media or text
    stop = "refusal" if message.get("refusal") else ""
    word = "error" if choice.get("error") else choice.get("finish_reason")
    return reply_of(_vendor(body), body.get("model"), body.get("usage"), word, text, calls, stop)


def _vendor(body: Body) -> str:
    """Servers that speak OpenAI's form charge their own prices, and some can be told by their replies."""
    if body.get("x_groq"):
        return "groq"
    if body.get("system_fingerprint") == "fp_ollama":
        return "ollama"
    return "openrouter" if body.get("provider") and str(body.get("id")).startswith("gen-") else "openai"


def _arguments(call: Body) -> object:
    return FreeText(call["input"]) if type(call.get("input")) is str else first(call, "arguments", "input", "action")


def _responses(body: Body) -> Llm:
    items = mappings(body.get("output"))
    parts = [part for item in items if item.get("type") == "message" for part in mappings(item.get("content"))]
    text = joined(parts, "text")
    calls = [
        (item.get("name", item["type"]), _arguments(item))
        for item in items
        # A tool that the provider ran itself is only the way to the text.
        if item.get("type") in _USERS_TOOLS
        or (not text and item.get("type") in _AN_ANSWER)
        or (not parts and str(item.get("type")).endswith("_call"))
    ]
    stop = "refusal" if any(part.get("type") == "refusal" for part in parts) else ""
    if why := mapping(body.get("incomplete_details")).get("reason"):
        stop = normal_stop_reason(why).replace("other", "error")
    if body.get("status") in ("queued", "in_progress") and not text:
        text = body["status"]  # a background request has no answer yet, which is not an empty answer
    return reply_of("openai", body.get("model"), body.get("usage"), body.get("status"), text, calls, stop)


def _chat_stream(events: list[Body]) -> Llm:
    choices = [choice for event in events for choice in mappings(event.get("choices")) if not choice.get("index")]
    deltas = [mapping(choice.get("delta")) for choice in choices]
    pieces: dict[str, list[Body]] = {}
    ids: dict[str, object] = {}  # some servers give every call the same index, and tell them apart by their ids
    for delta in deltas:
        for call in [*mappings(delta.get("tool_calls")), {"function": delta.get("function_call")}]:
            if function := mapping(call.get("function")):
                index = str(call.get("index"))
                if index not in ids or (call.get("id") and function.get("name")):
                    ids[index] = call.get("id")
                pieces.setdefault(f"{index} {ids[index]}", []).append(function)
    contents = [delta.get("content") for delta in deltas]  # Mistral sends a list of parts
    message = {
        "content": "".join(c if type(c) is str else joined(mappings(c), "text") for c in contents)
        or joined(choices, "text"),
        "refusal": joined(deltas, "refusal"),
        "tool_calls": [{"function": {key: joined(p, key) for key in ("name", "arguments")}} for p in pieces.values()],
    }
    word = "error" if last(events, "error") else last(choices, "finish_reason")
    body = {key: last(events, key) for key in ("id", "model", "usage", "x_groq", "system_fingerprint", "provider")}
    if not word and events[-1].get("choices"):
        body["usage"] = None  # a running count; the final one comes in a chunk of its own
    return _chat(body | {"choices": [{"message": message, "finish_reason": word}]})


def _responses_stream(events: list[Body]) -> Llm:
    response = mapping(last(events, "response"))
    if response.get("status") not in (None, "queued", "in_progress"):
        return _responses(response)
    text = joined([event for event in events if event.get("type") == "response.output_text.delta"], "delta")
    word = "error" if events[-1].get("type") == "error" else None
    return reply_of("openai", response.get("model"), None, word, text)
