"""The earlier turns of a conversation, which an agent may get from a checkpointer or a session, not from its input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from papayya.core.record import Record
from papayya.core.values import plain

_ROLES = {"assistant": "model", "model": "model", "ai": "model", "user": "user", "human": "user", "system": "system"}
_KEPT_BY_THE_PROVIDER = ("previous_response_id", "previous_interaction_id", "conversation")


def lacks_history(original: Record, attempt: Record) -> bool:
    """Whether `original` gave a model earlier turns that came from outside the item, and `attempt` shows none such."""
    before, after = _conversations(original), _conversations(attempt)
    if _private_turns(original) > _private_turns(attempt):
        return True
    if before and _continues(before[0]) and _continues(before[0]) != _continues(after[0] if after else None):
        return not set(_continues(before[0])) <= set(_strings(plain(original.get("input"))))
    earlier = {text for value in before for role, texts in earlier_turns(value) if role == "model" for text in texts}
    # Only in the first request: a later one's earlier questions may be the item's own, worded by the code under test.
    earlier |= {text for value in before[:1] for _, texts in earlier_turns(value) for text in texts}
    if not earlier:
        return False
    answers = [plain(step["llm"].get("answer", step.get("output"))) for step in original["steps"] if "llm" in step]
    given = "\n".join(_strings([plain(original.get("input")), [own for own in answers if not earlier_turns(own)]]))
    sent = {text for value in after for _, texts in _turns(value) for text in texts}
    return any(text not in sent and text not in given for text in earlier)


def earlier_turns(value: Any) -> list[tuple[str, list[str]]]:
    """The exchanges that came before the user's latest turn. What follows that turn is this item's own work."""
    turns = [turn for turn in _turns(value) if turn[0] != "system"]
    latest = max((at for at, (role, texts) in enumerate(turns) if role == "user" and texts), default=0)
    answered = max((at + 1 for at, (role, _) in enumerate(turns[:latest]) if role == "model"), default=0)
    return turns[:answered]


def _conversations(record: Record) -> list[Any]:
    """Each model call's request. A step around a framework's agent may show the turns only in what it returned."""
    calls = [step for step in record["steps"] if "llm" in step]
    held = [step.get("input") for step in calls] + [step.get("output") for step in calls if "wire" not in step]
    return [value for value in map(plain, held) if _continues(value) or any(_turns(value))]


def _private_turns(record: Record) -> int:
    """A request that was kept private leaves a count of its earlier turns."""
    steps: list[Any] = record["steps"]
    first: dict[str, Any] = next((step["wire"] for step in steps if type(step.get("wire")) is dict), {})
    return first["earlier_turns"] if type(first.get("earlier_turns")) is int else 0


def _continues(request: Any) -> list[str]:
    """The ids by which a request names earlier turns that the provider keeps."""
    ids = [request.get(name) for name in _KEPT_BY_THE_PROVIDER] if type(request) is dict else []
    return [found for found in ids if type(found) is str and " " not in found]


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
