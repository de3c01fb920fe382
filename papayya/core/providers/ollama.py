"""Ollama's own API: chat, generate and embed."""

from papayya.core.providers.common import Body, has, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm


def read_reply(body: Body) -> Llm | None:
    if "model" in body and type(body.get("embeddings")) is list:
        usage = {"input_tokens": body.get("prompt_eval_count"), "output_tokens": 0}
        return reply_of("ollama", body["model"], usage, None, body["embeddings"])
    return read_stream([body])


def read_stream(events: list[Body]) -> Llm | None:
    if not any("model" in event and "done" in event and has(event, "message", "response") for event in events):
        return None
    messages = mappings([event.get("message") for event in events])
    functions = [mapping(call.get("function")) for message in messages for call in mappings(message.get("tool_calls"))]
    usage = {"input_tokens": last(events, "prompt_eval_count"), "output_tokens": last(events, "eval_count")}
    word = "error" if last(events, "error") else last(events, "done_reason") or ("stop" if last(events, "done") else "")
    text = joined(messages, "content") or joined(events, "response")
    calls = [(function.get("name"), function.get("arguments")) for function in functions]
    return reply_of("ollama", last(events, "model"), usage, word, text, calls)
