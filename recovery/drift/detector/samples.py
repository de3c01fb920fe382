"""What the detector is shown of one item: a sample for each of its labels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from papayya.core.conditions import Condition, Threshold, kinds, outcomes_of
from papayya.core.facts import Facts
from papayya.core.paths import ABSENT, FILLED, STATES

MEASURES = {kind.name: kind for kind in kinds(Threshold)}
_VALUES = attrgetter(*(kind.measure for kind in MEASURES.values()))
UNMEASURED = -1
parse = lru_cache(maxsize=4_096)(Condition.parse)


class Profile:
    """The facts of an item's steps with one label, without sizes and counts, so that many items share one profile.

    A condition holds for the item when it holds for any of those steps.
    """

    def __init__(self, steps: Sequence[Facts]) -> None:
        self.partial = all(step.partial for step in steps)
        self.failed = all(step.error_type for step in steps)
        self.declared = tuple(dict.fromkeys(path for step in steps for path in step.declared if path))
        self.events = {str(event): event for step in steps for event in outcomes_of(step)}
        self.paths = {
            path: max((step.paths.get(path, FILLED if step.partial else ABSENT) for step in steps), key=STATES.index)
            for path in sorted({path for step in steps for path in step.paths if path})
        }
        self.filled = frozenset(path for path, state in self.paths.items() if state == FILLED)
        self.marks: tuple[str, ...] = ()  # a cache of what `Counts` counts for it


class Sample(NamedTuple):
    sequence: int
    tenant: str
    version: str
    model: str  # the step's own, or else the item's last
    profile: Profile
    steps: Sequence[Facts]
    measures: Sequence[int]  # in the order of MEASURES

    def meets(self, condition: Condition) -> bool:
        return any(map(condition.holds, self.steps))


def measures_of(steps: Sequence[Facts]) -> list[int]:
    """For each kind of threshold, the value among the steps that comes closest to crossing it."""
    if len(steps) == 1:
        return [UNMEASURED if value is None else value for value in _VALUES(steps[0])]
    return [
        (max if kind.ceiling else min)((value for value in values if value is not None), default=UNMEASURED)
        for kind, values in zip(MEASURES.values(), zip(*map(_VALUES, steps), strict=True), strict=True)
    ]


def accounts_for(family: str, other: str) -> bool:
    """Whether one family of keys makes the other no news, as a blank field does the fields inside it."""
    if family == other or family in MEASURES or other in MEASURES:
        return family == other
    return parse(family).covers(parse(other))


def crosses(measure: str, value: int, threshold: int) -> bool:
    return value > threshold if MEASURES[measure].ceiling else 0 <= value < threshold
