"""Amazon Bedrock's Converse, and the bodies of Titan and Llama."""

from papayya.core.providers.common import Body, has, joined, last, mapping, mappings, reply_of
from papayya.core.record import Llm


def read_reply(body: Body) -> Llm | None:
    if "inputTextTokenCount" in body and "embedding" in body:
        usage = {"input_tokens": body["inputTextTokenCount"], "output_tokens": 0}
        return reply_of("aws", None, usage, None, [body["embedding"]])
    if "inputTextTokenCount" in body and (results := mappings(body.get("results"))):
        usage = {"input_tokens": body["inputTextTokenCount"], "output_tokens": results[0].get("tokenCount")}
        return reply_of("aws", None, usage, results[0].get("completionReason"), results[0].get("outputText"))
    if {"generation", "generation_token_count", "stop_reason"} <= body.keys():
        usage = {"input_tokens": body.get("prompt_token_count"), "output_tokens": body["generation_token_count"]}
        return reply_of("aws", None, usage, body["stop_reason"], body["generation"])
    if "stopReason" not in body or not has(body, "output", "usage"):
        return None
    blocks = mappings(mapping(mapping(body.get("output")).get("message")).get("content"))
    blocks = [part for b in blocks for part in mappings(mapping(b.get("citationsContent")).get("content")) or [b]]
    calls = [(use.get("name"), use.get("input")) for use in mappings([block.get("toolUse") for block in blocks])]
    text = joined(blocks, "text") or [kind for b in blocks for kind in ("image", "video", "audio") if b.get(kind)] or ""
    return reply_of("aws", None, body.get("usage"), body.get("stopReason"), text, calls)


def read_stream(events: list[Body]) -> Llm | None:
    if not any(has(event, "messageStart", "contentBlockDelta", "messageStop") for event in events):
        return None
    updates = mappings([event.get("contentBlockDelta") for event in events])
    calls = []
    for start in mappings([event.get("contentBlockStart") for event in events]):
        if use := mapping(mapping(start.get("start")).get("toolUse")):
            own = [u for u in updates if u.get("contentBlockIndex") == start.get("contentBlockIndex")]
            calls.append(
                (use.get("name"), joined([mapping(mapping(u.get("delta")).get("toolUse")) for u in own], "input"))
            )
    text = joined([mapping(update.get("delta")) for update in updates], "text")
    word = mapping(last(events, "messageStop")).get("stopReason")
    return reply_of("aws", None, mapping(last(events, "metadata")).get("usage"), word, text, calls)
