"""What the detector is shown of one item: a sample for each of its labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from papayya.core.conditions import Condition, outcomes_of
from papayya.core.facts import Facts
from papayya.core.paths import ABSENT, FILLED, STATES

SHORT, LONG, FEW = MEASURES = ("below_size_floor", "above_size_ceiling", "below_count_floor")
UNMEASURED = -1


class Profile:
    """All but the sizes and counts of an item's steps with one label. Most items share theirs.

    A condition holds for the item when it holds for any of those steps.
    """

    def __init__(self, steps: Sequence[Facts]) -> None:
        self.partial = all(step.partial for step in steps)
        self.failed = all(step.error_type for step in steps)
        self.declared = tuple(dict.fromkeys(path for step in steps for path in step.declared if path))
        self.events = tuple(dict.fromkeys(str(event) for step in steps for event in outcomes_of(step)))
        self.paths = {
            path: max((step.paths.get(path, FILLED if step.partial else ABSENT) for step in steps), key=STATES.index)
            for path in sorted({path for step in steps for path in step.paths if path})
        }
        self.filled = frozenset(path for path, state in self.paths.items() if state == FILLED)
        self.marks: tuple[str, ...] = ()  # what a tally counts of it; filled in by the first


class Sample(NamedTuple):
    sequence: int
    tenant: str
    version: str
    model: str  # the step's own, or else the item's last
    profile: Profile
    steps: Sequence[Facts]
    measures: tuple[int, int, int]  # in the order of MEASURES

    def meets(self, condition: Condition) -> bool:
        return any(condition.holds(step) for step in self.steps)


def measures_of(steps: Sequence[Facts]) -> tuple[int, int, int]:
    if len(steps) == 1:
        size, count = steps[0].size, steps[0].count
        size = UNMEASURED if size is None else size
        return size, size, UNMEASURED if count is None else count
    sizes = [step.size for step in steps if step.size is not None] or [UNMEASURED]
    return min(sizes), max(sizes), min((step.count for step in steps if step.count is not None), default=UNMEASURED)


def crosses(measure: str, value: int, threshold: int) -> bool:
    return value > threshold if measure == LONG else 0 <= value < threshold
