"""What model providers return, in the same terms for all. It is read as plain JSON: a client's object is encoded first.

Each module in `PROVIDERS` has `read_reply(body)` and `read_stream(events)`, which give None for another provider's.
"""

from typing import Any

from papayya.core.jsontext import TAG, view
from papayya.core.paths import is_blank
from papayya.core.providers import anthropic, bedrock, gemini, langchain, ollama, openai
from papayya.core.providers.common import first, mapping, mappings, normal_stop_reason, read_usage, reply_of
from papayya.core.record import Llm, Step

__all__ = ["is_unread", "normal_stop_reason", "read_reply", "read_stream", "read_usage"]
PROVIDERS = (openai, langchain, anthropic, gemini, bedrock, ollama)
_DEEPEST = 4  # levels at which a reply is looked for inside something else
_OF_A_REPLY = {"finish_reason", "finishReason", "stop_reason", "stopReason", "generated_text", "generations"}


def is_unread(step: Step) -> bool:
    """Whether a model call gave a reply whose answer cannot be found, so that a bad one passes as ok."""
    llm = step.get("llm")
    if llm is None or "answer" in llm or llm.get("wrapper") or step.get("output_loss") in ("cut", "redacted"):
        return False
    if llm.get("unread") or {"provider", "provider_stop_reason"} <= llm.keys():
        return bool(llm.get("unread"))
    output = step.get("output")
    output = output[-1] if type(output) is list and output else output
    if type(output) is dict and output.get(TAG) == "lossy":
        return True
    body = mapping(view(output))
    inner = [each for value in body.values() if type(value) is list for each in mappings(value[:1])]
    return bool(any(each.keys() & _OF_A_REPLY for each in (body, *inner)) or read_usage(view(body.get("usage"))))


def read_reply(body: Any) -> Llm | None:
    """Model, tokens, stop reason and answer of a provider's reply; None if `body` is not one."""
    if reply := _read(body):
        return reply
    if type(body) is dict and type(body.get("usage")) is dict and (counts := read_usage(body["usage"])):
        # Somebody's own envelope: its counts can be read, but which part is the answer is not known.
        reply = reply_of("", body.get("model"), None, first(body, "stop_reason", "finish_reason"), None, None) | counts
        del reply["answer"]
        return reply
    if (reply := _held(body, _DEEPEST)) and not is_blank(reply["answer"]):
        del reply["answer"]  # what holds the reply is the step's answer, unless there is nothing in the reply
    return reply


def _read(body: Any) -> Llm | None:
    if type(body) is list and len(body) == 1 and "code" in mapping(mapping(body[0]).get("error")):
        return openai.read_error(body[0])  # as Google's servers wrap one
    if type(body) is not dict:
        return None
    return next(filter(None, (provider.read_reply(body) for provider in PROVIDERS)), None)


def _held(holder: Any, levels: int) -> Llm | None:
    """The reply inside a wrapper, such as `{"raw": reply, "parsed": …}`. Of a list of messages, the last one counts."""
    parts = holder.values() if type(holder) is dict else holder[-1:] + holder[:1] if type(holder) is list else ()
    for part in parts if levels else ():
        if type(part) in (dict, list):
            reply = _read(part) or _held(part, levels - 1)
            if reply and ("input_tokens" in reply or "model" in reply or reply.get("provider") == "langchain"):
                return reply
    return None


def read_stream(chunks: list[Any], *, ended: bool = False) -> Llm | None:
    """As `read_reply`, for the chunks of a streamed reply, or for its pieces of text.

    `ended` says that the stream was read until it closed. With no stop reason and no final count, it then broke off.
    """
    events = [chunk for chunk in chunks if type(chunk) is dict]
    for provider in PROVIDERS:
        if reply := provider.read_stream(events):
            if ended and "output_tokens" not in reply and "provider_stop_reason" not in reply:
                reply["stop_reason"] = "error"
            return reply
    if events and (reply := openai.read_error(events[-1])):
        return reply
    if chunks and all(type(chunk) is str or chunk is None for chunk in chunks):
        return {"answer": "".join(filter(None, chunks))}
    return None
