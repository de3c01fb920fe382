"""Google's Gemini. Each name has two spellings: the API's, and that of the client library's objects."""

from papayya.core.providers.common import Body, first, has, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm


def read_reply(body: Body) -> Llm | None:
    return read_stream([body])


def read_stream(bodies: list[Body]) -> Llm | None:
    if not any(map(_is_gemini, bodies)):
        return None
    candidates = [candidate for body in bodies for candidate in mappings(body.get("candidates"))[:1]]
    parts = [p for c in candidates for p in mappings(mapping(c.get("content")).get("parts")) if not p.get("thought")]
    functions = mappings([first(part, "functionCall", "function_call") for part in parts])
    media = mappings([first(part, "inlineData", "inline_data") for part in parts])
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


def _is_gemini(body: Body) -> bool:
    if has(body, "usageMetadata", "usage_metadata", "modelVersion", "model_version"):
        return has(body, "candidates", "promptFeedback", "prompt_feedback", "usageMetadata")
    candidate = mapping(next(iter(mappings(body.get("candidates"))), None))
    return has(candidate, "finishReason") or "parts" in mapping(candidate.get("content")) or "promptFeedback" in body
