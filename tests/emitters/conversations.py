"""Fifty conversations, and a provider on loopback that holds its side of each, as OpenAI and as Anthropic."""

import json
import re
from dataclasses import dataclass

from tests.sdk.support import Loopback, events

MODELS = {"openai": "gpt-4o-2024-08-06", "anthropic": "claude-haiku-4-5-20251001"}
REASONS = {
    "good": None,
    "blank field": None,
    "empty": "empty_string",
    "cut": "llm_stop_reason:length",
    "refused": "llm_stop_reason:refusal",
}
_ENDINGS = ("good", "empty", "good", "cut", "blank field", "refused", "good")


@dataclass(frozen=True)
class Conversation:
    number: int

    @property
    def id(self):
        return f"c{self.number:02}"

    @property
    def tenant(self):
        return ("acme", "globex")[self.number % 2]

    @property
    def ending(self):
        return _ENDINGS[self.number % len(_ENDINGS)]

    @property
    def uses_tool(self):
        return self.number % 3 == 0

    @property
    def text(self):
        texts = {"empty": "", "refused": "", "cut": "The parcel left on", "blank field": '{"status": ""}'}
        return texts.get(self.ending, f'{{"status": "Parcel {self.number} has shipped."}}')

    def tokens(self, asks_for_tool):
        """Input, the cached part of it, and output."""
        return 2000 + 10 * self.number + 100 * asks_for_tool, 1024 * (self.number % 4 == 0), 5 + self.number

    def as_json(self):
        question = f"Where is parcel {self.number}?"
        return {"id": self.id, "tenant": self.tenant, "question": question, "stream": self.number % 5 in (1, 3)}


CONVERSATIONS = [Conversation(number) for number in range(50)]


class Provider(Loopback):
    def answer(self, path, body):
        conversation = CONVERSATIONS[int(re.search(r"parcel (\d+)\?", json.dumps(body))[1])]
        asks_for_tool = conversation.uses_tool and "in transit" not in json.dumps(body["messages"])
        whole, streamed = (_anthropic, _anthropic_events) if "/messages" in path else (_openai, _openai_events)
        reply = whole(conversation, asks_for_tool, len(self.requests))
        return 200, events(streamed(reply)) if body.get("stream") else reply


def _openai(conversation, asks_for_tool, serial):
    message, finish = {"content": conversation.text}, "length" if conversation.ending == "cut" else "stop"
    if asks_for_tool:
        function = {"name": "track", "arguments": json.dumps({"parcel": conversation.number})}
        message = {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        finish = "tool_calls"
    elif conversation.ending == "refused":
        message = {"content": None, "refusal": "I cannot help with that."}
    given, cached, made = conversation.tokens(asks_for_tool)
    usage = {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 1_790_000_000,
        "model": MODELS["openai"],
        "choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}},
    }


def _openai_events(reply):
    head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    [choice] = reply["choices"]
    delta = choice["message"]
    if "tool_calls" in delta:
        delta = delta | {"tool_calls": [call | {"index": 0} for call in delta["tool_calls"]]}
    return [
        head | {"choices": [{"index": 0, "delta": delta}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        head | {"choices": [], "usage": reply["usage"]},
    ]


def _anthropic(conversation, asks_for_tool, serial):
    content = [{"type": "text", "text": conversation.text}] if conversation.text else []
    stop = {"cut": "max_tokens", "refused": "refusal"}.get(conversation.ending, "end_turn")
    if asks_for_tool:
        content = [{"type": "tool_use", "id": "toolu_1", "name": "track", "input": {"parcel": conversation.number}}]
        stop = "tool_use"
    given, cached, made = conversation.tokens(asks_for_tool)
    usage = {"input_tokens": given - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0}
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": MODELS["anthropic"],
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage | {"output_tokens": made},
    }


def _anthropic_events(reply):
    opening = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
