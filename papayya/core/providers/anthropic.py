"""Anthropic's Messages."""

from papayya.core.providers.common import Body, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm


def read_reply(body: Body) -> Llm | None:
    if type(body.get("content")) is not list or not (body.get("type") == "message" or "stop_reason" in body):
        return None
    blocks = mappings(body.get("content"))
    calls = [(block.get("name"), block.get("input")) for block in blocks if block.get("type") == "tool_use"]
    stop = "tool_call" if body.get("stop_reason") == "pause_turn" else ""
    text = joined(blocks, "text") or joined([b for b in blocks if b.get("type") == "compaction"], "content")
    return reply_of("anthropic", body.get("model"), body.get("usage"), body.get("stop_reason"), text, calls, stop)


def read_stream(events: list[Body]) -> Llm | None:
    if not (starts := [event for event in events if event.get("type") == "message_start"]):
        return None
    message = mapping(starts[0].get("message"))
    usage = mapping(message.get("usage"))
    deltas: dict[str, list[Body]] = {}
    for event in events:
        deltas.setdefault(str(event.get("index")), []).append(mapping(event.get("delta")))
        usage = usage | {name: count for name, count in mapping(event.get("usage")).items() if count is not None}
    blocks = []
    for event in events:
        if event.get("type") == "content_block_start":
            own = deltas[str(event.get("index"))]
            filled: Body = {key: joined(own, key) for key in ("text", "content")}
            filled["input"] = joined(own, "partial_json") or {}
            blocks.append(mapping(event.get("content_block")) | filled)
    word = "error" if events[-1].get("type") == "error" else last(deltas.get("None", []), "stop_reason")
    if not any(event.get("type") in ("message_delta", "message_stop") for event in events):
        usage = usage | {"output_tokens": None}  # the count at the start, not the total
    return read_reply({"model": message.get("model"), "usage": usage, "content": blocks, "stop_reason": word})
