"""What model providers return, in the same terms for all. It is read as plain JSON: a client's object is encoded first.

Each module in `PROVIDERS` has `read_reply(body)` and `read_stream(events)`, which give None for another provider's.
"""

from typing import Any

from papayya.core.providers import anthropic, bedrock, gemini, openai
from papayya.core.providers.common import first, normal_stop_reason, read_usage, reply_of
from papayya.core.record import Llm

__all__ = ["normal_stop_reason", "read_reply", "read_stream", "read_usage"]
PROVIDERS = (openai, anthropic, gemini, bedrock)


def read_reply(body: Any) -> Llm | None:
    """Model, tokens, stop reason and answer of a provider's reply; None if `body` is not one."""
    if type(body) is not dict:
        return None
    for provider in PROVIDERS:
        if reply := provider.read_reply(body):
            return reply
    if type(body.get("usage")) is dict and (counts := read_usage(body["usage"])):
        # Somebody's own envelope: its counts can be read, but which part is the answer is not known.
        reply = reply_of("", body.get("model"), None, first(body, "stop_reason", "finish_reason"), None) | counts
        del reply["answer"]
        return reply
    return None


def read_stream(chunks: list[Any]) -> Llm | None:
    """As `read_reply`, for the chunks of a streamed reply, or for its pieces of text."""
    events = [chunk for chunk in chunks if type(chunk) is dict]
    for provider in PROVIDERS:
        if reply := provider.read_stream(events):
            return reply
    if chunks and all(type(chunk) is str or chunk is None for chunk in chunks):
        return {"answer": "".join(filter(None, chunks))}
    return None
