"""A conversation laid out for a page: alone, or beside that of another attempt."""

from __future__ import annotations

import json
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from django.utils.safestring import SafeString

from papayya.console.conversation.messages import Turn
from papayya.console.conversation.turns import Conversation, conversation_of
from papayya.console.folding import Finder, fold, marked, matches, words_changed
from papayya.ledger.models import Item, Step

TURNS_A_PAGE = 100
_MOST_CHARS = 20_000  # of one turn, unless a match lies further on
_LONG = {"system": 300, "reasoning": 300}  # a longer text starts folded
_LONG_TEXT = 3_000
_LONG_RESULT = 300


@dataclass
class Shown:
    turn: Turn
    fault: Step | None  # the first of its steps that is not ok
    find: Finder | None = None
    compared: SafeString | None = None  # its text, with the words that differ from the other attempt's marked

    @property
    def position(self) -> int | None:
        """Of the step that holds its raw JSON."""
        return self.fault.position if self.fault else self.turn.steps[0] if self.turn.steps else None

    @property
    def is_tool(self) -> bool:
        return self.turn.kind in ("call", "result", "step")

    @property
    def caption(self) -> str:
        return {"call": "Arguments", "result": "Result"}.get(self.turn.kind, "Input")

    @property
    def body(self) -> SafeString:
        return self.compared or self._value(self.turn.content)

    @property
    def result(self) -> SafeString:
        return self._value(self.turn.results[0])

    @property
    def starts_folded(self) -> bool:
        turn = self.turn
        if self.is_tool:
            return _size([turn.content, turn.results]) > _LONG_RESULT and not self.stands_out
        return _size(turn.content) > _LONG.get(turn.kind, _LONG_TEXT) and not (self.compared or self.matches)

    @property
    def matches(self) -> bool:
        return matches(self.find, [self.turn.content, self.turn.results])

    @property
    def stands_out(self) -> bool:
        return bool(self.fault or self.turn.error or self.matches)

    def _value(self, value: Any) -> SafeString:
        if isinstance(value, str) and value.strip():
            return marked(value, self.find, _MOST_CHARS)
        return fold(value, self.find)


def _size(value: Any) -> int:
    return len(value if isinstance(value, str) else json.dumps(value))


def shown_turns(conversation: Conversation, steps: list[Step], find: Finder | None = None) -> list[Shown]:
    """A request's own turns are never at fault: a step is graded by what it gave."""
    faults = {step.position: step for step in steps if step.shape.outcome != Item.Outcome.OK and not step.shape.echo}
    shown = []
    for turn in conversation.turns:
        own = [] if turn.kind in ("system", "user") else [faults[at] for at in turn.steps if at in faults]
        shown.append(Shown(turn, next(iter(own), None), find))
    return shown


def side_by_side(before: Item, after: Item) -> list[tuple[Shown | None, Shown | None, bool]]:
    """Rows of two attempts' turns, and whether they differ. Empty unless both are conversations."""
    sides = []
    for item in (before, after):
        if item.purged_at or not hasattr(item, "record") or not (told := conversation_of(item.record.load())):
            return []
        sides.append(shown_turns(told, list(item.steps.select_related("shape"))))
    keys = [[(each.turn.key, json.dumps(each.turn.results), each.turn.error) for each in side] for side in sides]
    rows: list[tuple[Shown | None, Shown | None, bool]] = []
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, keys[0], keys[1]).get_opcodes():
        for old, new in zip_longest(sides[0][old_from:old_to], sides[1][new_from:new_to]):
            alike = change == "replace" and old and new and old.turn.kind == new.turn.kind
            if alike and (texts := words_changed(old.turn.content, new.turn.content)):
                old.compared, new.compared = texts
            rows.append((old, new, change != "equal"))
    return rows
