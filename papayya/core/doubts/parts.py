"""An answer taken apart by path, in the terms in which healthy answers and new ones are compared."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from papayya.core import paths
from papayya.core.answers import answer_at, nodes_of
from papayya.core.grading import Grade, input_of
from papayya.core.marks import path_of
from papayya.core.record import Record, holder

EXACT, FRAME, OPENING, ENDING = "exact", "frame", "opening", "ending"
READ = "read"  # its value was neither cut nor redacted
_END_WORDS = 3
_SHORTEST_COPY, _SHORTEST_PIECE = 4, 20  # characters of a whole answer, and of the middle of one
_LONGEST_FILLER = 80  # characters of a placeholder, and of a value that is put into a template
_MOST_FILLERS = 50
_DIGIT = re.compile(r"\d")
_TOKEN = re.compile(r"[a-z]{24,}|(?=.*[0-9])[a-z0-9_+/=-]{16,}")


class Given:
    """An item's input, in the form in which answers are compared with it."""

    def __init__(self, record: Record) -> None:
        texts = [_plain(text) for text in input_of(record).texts]
        self.text = " ".join(texts)
        names = [_plain(record.get("item_id") or ""), _plain(record.get("partition_key") or "")]
        fillers = [text for text in names + texts if 2 < len(text) <= _LONGEST_FILLER][:_MOST_FILLERS]
        self._fillers = sorted(fillers, key=len, reverse=True)

    def has(self, text: str) -> bool:
        """All of the text, or all but a label before it and an ellipsis after it."""
        middle = text[len(text) // 6 : -1 - len(text) // 6]
        return len(text) >= _SHORTEST_COPY and (middle if len(middle) >= _SHORTEST_PIECE else text) in self.text

    def frame_of(self, text: str) -> str:
        """The text without what a template would fill in: numbers, the item's names and its input's short values."""
        for filler in self._fillers:
            text = text.replace(filler, "0")
        return " ".join("#" if _DIGIT.search(word) else word for word in text.split(" "))


@dataclass
class Part:
    # `type:text`, `is:declines`, `blank`, `absent`, and those of `_words_of`. None of them holds a value.
    words: set[str] = field(default_factory=set)
    values: list[Any] = field(default_factory=list)  # several under a list, and none where it was redacted or cut

    def sizes(self) -> Iterator[tuple[str, int]]:
        for value in self.values:
            if type(value) is str and value.strip():
                yield from (("characters", len(value.strip())), ("words", len(value.split())))
            elif type(value) is list and value:
                yield "elements", len(value)

    def likenesses(self, given: Given) -> dict[str, str]:
        """The ways in which it may be the same as another item's, each with what would be the same."""
        if not self.values or all(map(paths.is_blank, self.values)):
            return {}
        found = {EXACT: repr(self.values)}
        if len(self.values) == 1 and type(text := self.values[0]) is str:
            found[EXACT] = text = _plain(text)
            found[FRAME] = given.frame_of(text)
            if len(words := text.split(" ")) > _END_WORDS:
                found[OPENING], found[ENDING] = " ".join(words[:_END_WORDS]), " ".join(words[-_END_WORDS:])
        return found


def parts_of(record: Record, graded: Grade, label: str, given: Given) -> dict[str, Part] | None:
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
            part.words.update(_words_of(value, part, given))
    return parts


def _words_of(value: Any, part: Part, given: Given) -> list[str]:
    """What a stand-in for an answer is often like, beyond its traits."""
    found = {READ: True}
    if type(value) in (int, float, Decimal):
        found |= {"zero": value == 0, "negative": value < 0}
    elif type(value) is str and (text := _plain(value)):
        found["copied"] = given.has(text)
        found["wordless"] = not any(sign.isalnum() or unicodedata.category(sign) == "So" for sign in text)  # or emoji
        found["token"] = bool(_TOKEN.fullmatch(text))
        found["filler"] = "is:placeholder" in part.words and len(text) <= _LONGEST_FILLER
    return [word for word, holds in found.items() if holds]


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
