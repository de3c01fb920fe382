"""The earlier turns of a conversation, which an agent may get from a checkpointer or a session, not from its input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from papayya.core.record import Record
from papayya.core.values import plain

_ROLES = {"assistant": "model", "model": "model", "ai": "model", "user": "user", "human": "user", "system": "system"}
_KEPT_BY_THE_PROVIDER = {"previous_response_id", "previous_interaction_id", "conversation"}


def lacks_history(original: Record, attempt: Record) -> bool:
    """Whether `original` gave a model earlier answers that came from outside the item, and `attempt` did not."""
    before, after = _requests(original), _requests(attempt)
    if before and after and _continues(before[0]) and not _continues(after[0]):
        return True
    earlier = {text for request in before for text in _earlier_answers(request)}
    if not earlier or not any(next(_turns(request), None) for request in after):
        return False  # an attempt whose requests were not recorded shows nothing either way
    answers = [step.get("llm", {}).get("answer") for step in original["steps"]]
    shown = "\n".join(_strings([plain(original.get("input")), answers, after]))
    return any(text not in shown for text in earlier)


def _requests(record: Record) -> list[Any]:
    return [plain(step["input"]) for step in record["steps"] if "llm" in step and "input" in step]


def _continues(request: Any) -> bool:
    return type(request) is dict and any(type(request.get(key)) is str for key in _KEPT_BY_THE_PROVIDER)


def _earlier_answers(request: Any) -> list[str]:
    """What the model said before the user's latest turn. What follows that turn is this item's own work."""
    turns = list(_turns(request))
    latest = max((at for at, (role, texts) in enumerate(turns) if role == "user" and texts), default=0)
    return [text for role, texts in turns[:latest] if role == "model" for text in texts]


def _turns(value: Any) -> Iterator[tuple[str, list[str]]]:
    if type(value) is dict and (role := _ROLES.get(str(value.get("role") or value.get("type")))):
        content = value.get("content", value.get("parts"))
        parts = content if type(content) is list else [content]
        texts = [
            p.get("text", p.get("content") if p.get("type") == "text" else None) if type(p) is dict else p
            for p in parts
        ]
        yield role, [text for text in texts if type(text) is str and text.strip()]
    elif type(value) in (dict, list):
        for child in value.values() if type(value) is dict else value:
            yield from _turns(child)


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for child in value.values() if type(value) is dict else value:
            yield from _strings(child)
