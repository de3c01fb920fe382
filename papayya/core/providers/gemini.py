"""Google's Gemini. Each name has two spellings: the API's, and that of the client library's objects."""

from papayya.core.providers.common import STOPS, Body, first, has, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm

_OF_EMBEDDINGS = {"embedding", "embeddings", "metadata", "usageMetadata", "usage_metadata", "sdk_http_response"}
_OF_AN_INTERACTION = {"id", "status", "model", "created", "updated", "role", "steps", "outputs", "output_text", "usage"}


def read_reply(body: Body) -> Llm | None:
    embeddings = mappings(body.get("embeddings") or [body.get("embedding")])
    if embeddings and body.keys() <= _OF_EMBEDDINGS and all(type(each.get("values")) is list for each in embeddings):
        vectors = [each["values"] for each in embeddings]
        return reply_of("google", None, first(body, "usageMetadata", "usage_metadata"), None, vectors)
    return _interaction(body) if _is_interaction(body) else _generated([body])


def read_stream(events: list[Body]) -> Llm | None:
    if interaction := mapping(last(events, "interaction")):
        deltas = [delta for delta in mappings([e.get("delta") for e in events]) if delta.get("type") == "text"]
        reply = _interaction(interaction, joined(deltas, "text"))
        if interaction.get("status") == "in_progress":
            del reply["stop_reason"]
        return reply
    if (found := _generated(events)) and "stop_reason" not in found:
        found.pop("output_tokens", None)  # a running count, not the total
    return found


def _generated(bodies: list[Body]) -> Llm | None:
    if not any(map(_is_gemini, bodies)):
        return None
    candidates = [candidate for body in bodies for candidate in mappings(body.get("candidates"))[:1]]
    parts = [p for c in candidates for p in mappings(mapping(c.get("content")).get("parts")) if not p.get("thought")]
    functions = mappings([first(part, "functionCall", "function_call") for part in parts])
    media = mappings([first(part, "inlineData", "inline_data", "fileData", "file_data") for part in parts])
    blocked = first(mapping(last(bodies, "promptFeedback", "prompt_feedback")), "blockReason", "block_reason")
    reply = reply_of(
        "google",
        last(bodies, "modelVersion", "model_version"),
        last(bodies, "usageMetadata", "usage_metadata"),
        blocked or last(candidates, "finishReason", "finish_reason"),
        joined(parts, "text") or [first(part, "mimeType", "mime_type") for part in media] or "",
        [(function.get("name"), function.get("args")) for function in functions],
        "content_filter" if blocked else "",
    )
    if "input_tokens" in reply and "stop_reason" in reply:
        reply.setdefault("output_tokens", 0)  # Gemini leaves out a count of zero
    return reply


def _interaction(body: Body, text: str = "") -> Llm:
    usage = mapping(body.get("usage"))
    counts = {
        "promptTokenCount": usage.get("total_input_tokens"),
        "cachedContentTokenCount": usage.get("total_cached_tokens"),
        "candidatesTokenCount": usage.get("total_output_tokens"),
        "thoughtsTokenCount": usage.get("total_thought_tokens"),
    }
    steps = mappings(first(body, "steps", "outputs"))
    parts = [part for step in steps if step.get("type") == "model_output" for part in mappings(step.get("content"))]
    text = text or joined([part for part in (*parts, *steps) if part.get("type") == "text"], "text")
    calls = [(step.get("name"), step.get("arguments")) for step in steps if step.get("type") == "function_call"]
    if body.get("status") in ("queued", "in_progress", "requires_action") and not calls:
        return reply_of("google", body.get("model"), counts, None, text or body["status"], stop="other")
    return reply_of("google", body.get("model"), counts, body.get("status"), text, calls)


def _is_interaction(body: Body) -> bool:
    if "status" not in body:
        return False
    if "total_input_tokens" in mapping(body.get("usage")) or body.get("object") == "interaction":
        return True
    ours = body.keys() <= _OF_AN_INTERACTION and STOPS.get(str(body["status"])) is not None
    return ours and str(body.get("model")).startswith(("gemini", "gemma"))


def _is_gemini(body: Body) -> bool:
    if has(body, "usageMetadata", "usage_metadata", "modelVersion", "model_version"):
        return has(body, "candidates", "promptFeedback", "prompt_feedback", "usageMetadata")
    candidate = mapping(next(iter(mappings(body.get("candidates"))), None))
    return has(candidate, "finishReason") or "parts" in mapping(candidate.get("content")) or "promptFeedback" in body
