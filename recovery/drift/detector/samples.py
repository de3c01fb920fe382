"""What the detector is shown of one item: a sample for each of its labels."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from papayya.core.conditions import ItemCondition, outcomes_of
from papayya.core.expressions.document import LINE, PATH
from papayya.core.expressions.terms import Meets, Term, Value
from papayya.core.facts import Facts, ItemFacts
from papayya.core.paths import ABSENT, FILLED, STATES
from recovery.drift.detector.content.answers import Answers
from recovery.drift.detector.content.effort import Effort
from recovery.drift.detector.keys import MEASURES, TRAIT, TYPE, kind_of

_VALUES = attrgetter(*(kind.measure for kind in MEASURES.values()))
UNMEASURED = -1


class Profile:
    """The facts of an item's steps with one label, without sizes and counts, so that many items share one profile.

    A condition holds for the item when it holds for any of those steps.
    """

    def __init__(self, steps: Sequence[Facts]) -> None:
        self.partial = all(step.partial for step in steps)
        self.failed = all(step.error_type for step in steps)
        self.declared = tuple(dict.fromkeys(path for step in steps for path in step.declared if path))
        events = [event for step in steps for event in outcomes_of(step)]
        of_a_part = {event.wider() for event in events if event.name == TRAIT}  # these say it of the whole again
        self.events = [*dict.fromkeys(str(event) for event in events if event not in of_a_part)]
        self.read = any(step.marks is not None for step in steps)
        self.types = frozenset(mark for step in steps for mark in step.marks or () if kind_of(mark) == TYPE)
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
    answers: Answers | None = None  # None where they are another step's, or were not kept
    values: Mapping[str, Mapping[str, float | None]] = {}  # see `Answers.values`
    item: ItemFacts | None = None  # these two only for an `output` that did not fail
    effort: Effort | None = None

    def meets(self, term: Term) -> bool:
        if isinstance(term, Value):
            lines = self.answers.lines if self.answers else ()
            return any(re.match(term.pattern, f"{LINE}{term.label}{PATH}{line}{LINE}") for line in lines)
        if not isinstance(term, Meets):
            return str(term) in self.profile.events
        if isinstance(term.condition, ItemCondition):
            return bool(self.item and term.condition.holds_in(self.item, term.label))
        return any(map(term.condition.holds, self.steps))


def measures_of(steps: Sequence[Facts]) -> list[int]:
    """For each kind of threshold, the value among the steps that comes closest to crossing it."""
    if len(steps) == 1:
        return [UNMEASURED if value is None else value for value in _VALUES(steps[0])]
    return [
        (max if kind.ceiling else min)((value for value in values if value is not None), default=UNMEASURED)
        for kind, values in zip(MEASURES.values(), zip(*map(_VALUES, steps), strict=True), strict=True)
    ]


def crosses(measure: str, value: int, threshold: int) -> bool:
    return value > threshold if MEASURES[measure].ceiling else 0 <= value < threshold
