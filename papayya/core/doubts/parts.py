"""An answer taken apart by path, in the terms in which healthy answers and new ones are compared."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from papayya.core import paths
from papayya.core.answers import answer_at, nodes_of
from papayya.core.grading import Grade
from papayya.core.marks import path_of
from papayya.core.record import Record, holder

EXACT, BUT_FOR_NUMBERS, OPENING = "exact", "but_for_numbers", "opening"
_OPENING_WORDS = 3


@dataclass
class Part:
    # `type:text`, `is:declines`, `blank`, `absent`, `zero` and `negative`. None of them holds a value.
    words: set[str] = field(default_factory=set)
    values: list[Any] = field(default_factory=list)  # several under a list, and none where it was redacted or cut

    def sizes(self) -> Iterator[tuple[str, int]]:
        for value in self.values:
            if type(value) is str and value.strip():
                yield from (("characters", len(value.strip())), ("words", len(value.split())))
            elif type(value) is list and value:
                yield "elements", len(value)

    def likenesses(self) -> dict[str, str]:
        """The ways in which it may be the same as another item's, each with what would be the same."""
        if not self.values or all(map(paths.is_blank, self.values)):
            return {}
        found = {EXACT: repr(self.values)}
        if len(self.values) == 1 and type(text := self.values[0]) is str:
            found[EXACT] = text = " ".join(text.lower().split())
            found[BUT_FOR_NUMBERS] = without_numbers(text)
            if len(words := text.split(" ", _OPENING_WORDS)) > _OPENING_WORDS:
                found[OPENING] = " ".join(words[:_OPENING_WORDS])
        return found


def without_numbers(text: str) -> str:
    return re.sub(r"\S*\d\S*", "#", text)


def parts_of(record: Record, graded: Grade, label: str) -> dict[str, Part] | None:
    """Of the last step with that label. None if there is none, or its answer is not known."""
    steps = record["steps"]
    at = max((at for at, step in enumerate(steps) if step["label"] == label), default=None)
    if at is None or (facts := graded.steps[at]).size is None or facts.marks is None:
        return None
    parts = {"": Part(set() if facts.size else {paths.BLANK})}
    for path, state in facts.paths.items():
        parts[path] = Part(set() if state == paths.FILLED else {state})
    for mark in facts.marks:
        path = path_of(mark)
        word = mark.removesuffix(f":{path}") if path else mark
        if path or "type:text" in facts.marks or word.startswith("type:") or word == "is:fenced":
            parts.setdefault(path, Part()).words.add(word)
    answer = None if holder(steps, at).get("output_loss") in ("cut", "redacted") else answer_at(steps, at)
    for path, value in nodes_of(answer.value) if answer else ():
        if part := parts.get(path):
            part.values.append(value)
            if type(value) in (int, float, Decimal) and value <= 0:
                part.words.add("negative" if value else "zero")
    return parts
