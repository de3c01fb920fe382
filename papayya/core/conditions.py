"""The vocabulary of conditions: each one's name, its sentence, and its test on facts.

The SQL form is in `papayya.ledger.matching`, and a property test holds the two equal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from papayya.core.errors import Refused
from papayya.core.facts import Facts
from papayya.core.paths import ABSENT, FILLED
from papayya.core.text import clip, suggestion


class _Kind(NamedTuple):
    sentence: str  # follows 'its "summarize" step …'
    test: Callable[[Facts, Any], bool]
    takes: str = "key"  # or "threshold", or nothing


def _state(facts: Facts, path: str) -> str:
    return facts.paths.get(path, FILLED if facts.partial else ABSENT)


KINDS = {
    "verdict": _Kind('was graded "{}"', lambda f, reason: f.outcome == "degraded" and f.reason == reason),
    "error": _Kind("raised {}", lambda f, kind: f.error_type == kind),
    "error_category": _Kind("raised a {} error", lambda f, category: f.error_category == category),
    "field_missing": _Kind('left out "{}"', lambda f, path: _state(f, path) == ABSENT),
    "field_blank": _Kind('gave no value for "{}"', lambda f, path: _state(f, path) != FILLED),
    "truncated": _Kind("was cut off at the token limit", lambda f, _: f.stop_reason == "length", ""),
    "below_size_floor": _Kind(
        "returned fewer than {:,} characters", lambda f, floor: f.size is not None and f.size < floor, "threshold"
    ),
    "above_size_ceiling": _Kind(
        "returned more than {:,} characters", lambda f, top: f.size is not None and f.size > top, "threshold"
    ),
    "below_count_floor": _Kind(
        "returned fewer than {:,} elements", lambda f, floor: f.count is not None and f.count < floor, "threshold"
    ),
}


@dataclass(frozen=True, slots=True, order=True)
class Condition:
    """Written as `field_blank:summary`, `truncated` or `below_size_floor:120`.

    Sizes and counts are whole, so a threshold is too: round a floor up and a ceiling down.
    """

    name: str
    key: str = ""
    threshold: int = 0

    @classmethod
    def parse(cls, text: str) -> Condition:
        name, _, rest = text.partition(":")
        if name not in KINDS:
            raise Refused(f'"{clip(name, 60)}" is not a condition.{suggestion(name, KINDS)}')
        takes = KINDS[name].takes
        if takes == "threshold" and rest.isdecimal() and len(rest) < 10:
            return cls(name, threshold=int(rest))
        if takes != "threshold" and bool(rest) == bool(takes):
            return cls(name, rest)
        raise Refused(f'Write the condition as "{name}:<{takes}>".' if takes else f'Write the condition as "{name}".')

    @property
    def argument(self) -> str | int:
        return self.threshold if KINDS[self.name].takes == "threshold" else self.key

    def holds(self, facts: Facts) -> bool:
        return KINDS[self.name].test(facts, self.argument)

    def sentence(self) -> str:
        return KINDS[self.name].sentence.format(self.argument)

    def __str__(self) -> str:
        return f"{self.name}:{self.argument}" if KINDS[self.name].takes else self.name


def outcomes_of(facts: Facts) -> list[Condition]:
    """The conditions that hold for a step and that name no field and no threshold."""
    keyed = (("verdict", facts.reason), ("error", facts.error_type), ("error_category", facts.error_category))
    possible = [Condition("truncated"), *(Condition(name, key) for name, key in keyed if key)]
    return [condition for condition in possible if condition.holds(facts)]
