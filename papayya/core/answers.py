"""A step's answer: for a model call the text or JSON inside the reply, and otherwise the step's output."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from papayya.core.facts import structure_of, without_thinking
from papayya.core.jsontext import TAG, view
from papayya.core.paths import segment
from papayya.core.record import Step, holder

TYPES = {str: "text", int: "number", float: "number", Decimal: "number", bool: "boolean", list: "list", dict: "object"}
_OUR_MARKERS = ("cut", "secret")
_VECTOR = 64  # floats in a list, from which on it is an embedding

Node = tuple[str, Any]  # a path, and what is there


class Answer(NamedTuple):
    value: Any  # text that spells out JSON is read as that JSON
    text: str | None  # as it was written, if it was text


def answer_at(steps: list[Step], position: int) -> Answer | None:
    """None if the step raised, or its content was not captured. A redacted answer is what is left of it."""
    source = holder(steps, position)
    llm = source.get("llm")
    if "error" in steps[position]:
        return None
    if llm is not None and "answer" in llm:
        value = llm["answer"]
    elif "output" in source and source.get("output_loss") != "cut":
        value = source["output"]
    else:
        return None
    if type(text := view(value)) is not str or (type(value) is dict and value[TAG] in ("decimal", *_OUR_MARKERS)):
        return Answer(value, None)
    text = text if llm is None else without_thinking(text)
    return Answer(structure_of(text), text)


def nodes_of(value: Any, name: Callable[[str], str] = segment) -> list[Node]:
    """Every part of a value, outermost first, with `name` spelling the keys. An embedding's numbers are left out."""
    nodes: list[Node] = []
    waiting = [("", value)]
    for path, part in waiting:
        kind = type(part)
        if kind is dict and TAG in part and "value" in part:
            if part[TAG] not in _OUR_MARKERS:
                waiting.append((path, _number(part["value"]) if part[TAG] == "decimal" else part["value"]))
            continue
        nodes.append((path, part))
        if kind is dict:
            waiting += [(f"{path}.{name(key)}" if path else name(key), child) for key, child in part.items()]
        elif kind is list and not is_vector(part):
            waiting += [(path + "[]", child) for child in part]
    return nodes


def is_vector(value: Any) -> bool:
    return type(value) is list and len(value) >= _VECTOR and all(type(number) is float for number in value)


def _number(text: Any) -> Any:
    try:
        return number if (number := Decimal(str(text))).is_finite() and abs(number.adjusted()) < 4_000 else text
    except InvalidOperation:
        return text
