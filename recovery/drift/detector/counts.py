"""The counts that a baseline learns from. They stay small however many items, keys or reasons there are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from papayya.core.conditions import Condition, FieldCondition
from papayya.core.paths import ABSENT, BLANK
from recovery.drift.detector import limits
from recovery.drift.detector.samples import MEASURES, UNMEASURED, Profile, Sample

# A mark is one of these characters, then a condition or a path.
EVENT, LISTED, DECLARED = "!", "+", "*"
_UNSURE = "?"  # listed by an item whose listing is partial
_OLDER = "^"  # the items that were learned before the path first appeared
_OF_STATE = {ABSENT: "-", BLANK: "0"}
_COMPLETE = "="

_WINDOW = 2_000  # the sizes and counts that are remembered
_FADE_AT = 10_000  # items; then all counts are halved, so that old ones fade
_PATHS = 3 * limits.FIELDS


@dataclass
class Counts:
    items: float = 0
    marks: Any = field(default_factory=Counter)
    series: list[list[int]] = field(default_factory=list)  # recent values, in the order of MEASURES
    dropped: int = 0  # keys and reasons for which there was no room
    room: int = 2 * _PATHS  # the number of marks at which it is next pruned

    def __post_init__(self) -> None:
        self.marks = Counter(self.marks)
        self.series += [[] for _ in range(len(self.series), len(MEASURES))]  # stored counts may predate a kind

    def add(self, sample: Sample) -> None:
        self.items += 1
        self.marks.update(sample.profile.marks or _mark(sample.profile))
        for values, value in zip(self.series, sample.measures, strict=True):
            if values or value != UNMEASURED:
                values.append(value)
        if len(self.marks) > self.room:
            self._prune()

    def absorb(self, block: Counts) -> None:
        # A field that a deploy adds was not "missing" from all that came before.
        complete = self.marks[_COMPLETE] + block.marks[_COMPLETE]
        for path in block.named(LISTED):
            if LISTED + path not in self.marks:
                self.marks[_OLDER + path] = complete - block.marks[LISTED + path] + block.marks[_UNSURE + path]
        self.items += block.items
        self.dropped += block.dropped
        self.marks.update(block.marks)
        self.series = [(old + new)[-_WINDOW:] for old, new in zip(self.series, block.series, strict=True)]
        if len(self.marks) > self.room:
            self._prune()
        if self.items >= _FADE_AT:
            self.items /= 2
            self.marks = Counter({mark: round(count / 2, 3) for mark, count in self.marks.items()})

    def graft(self, newer: Counts, conditions: Iterable[Condition]) -> None:
        """Take the sizes of `newer`, and what it says of these conditions, in place of what was learned of them."""
        self.series = newer.series
        for condition in conditions:
            if not isinstance(condition, FieldCondition):
                self.marks[EVENT + str(condition)] = round(newer.times(condition) * self.items / newer.items, 3)
                continue
            for mark in [mark for mark in self.marks if _is_within(mark, condition.key)]:
                del self.marks[mark]
            for mark in [mark for mark in newer.marks if _is_within(mark, condition.key)]:
                self.marks[mark] = newer.marks[mark]
                self.marks[_OLDER + mark[1:]] = max(0, self.marks[_COMPLETE] - newer.marks[_COMPLETE])

    def times(self, condition: Condition) -> float:
        """How many of its items met a condition that is no threshold."""
        if isinstance(condition, FieldCondition):
            return sum(self.lacking(condition.key)[0][state] for state in condition.states)
        return self.marks[EVENT + str(condition)]

    def values(self, measure: str) -> list[int]:
        return self.series[[*MEASURES].index(measure)]

    def named(self, kind: str) -> list[str]:
        """The paths or conditions that have this kind of mark, commonest first."""
        return [mark[1:] for mark in sorted((m for m in self.marks if m[0] == kind), key=lambda m: -self.marks[m])]

    def lacking(self, path: str) -> tuple[dict[str, float], float]:
        """Of the items since the path first appeared: how many had it absent and blank, and how many there were."""
        marks = self.marks
        older = marks[_OLDER + path]
        unlisted = max(0, marks[_COMPLETE] - older - marks[LISTED + path] + marks[_UNSURE + path])
        missing = unlisted + marks[_OF_STATE[ABSENT] + path]
        return {ABSENT: missing, BLANK: marks[_OF_STATE[BLANK] + path]}, self.items - older

    def _prune(self) -> None:
        paths, events = self.named(LISTED), self.named(EVENT)
        kept = {*self.named(DECLARED)[: limits.DECLARED_FIELDS], *paths[:_PATHS]}
        gone = {EVENT + event for event in events[limits.REASONS :]}
        self.dropped += len(gone) + sum(path not in kept for path in paths)
        self.marks = Counter(
            {
                mark: count
                for mark, count in self.marks.items()
                if (mark not in gone if mark[0] in (EVENT, _COMPLETE) else mark[1:] in kept)
            }
        )
        self.room = len(self.marks) + 2 * _PATHS


def _is_within(mark: str, path: str) -> bool:
    return mark[0] != EVENT and (mark[1:] == path or mark.startswith((f"{path}.", f"{path}[]"), 1))


def _mark(profile: Profile) -> tuple[str, ...]:
    profile.marks = (
        *([] if profile.partial else [_COMPLETE]),
        *(EVENT + event for event in profile.events),
        *(DECLARED + path for path in profile.declared),
        *(LISTED + path for path in profile.paths),
        *(_UNSURE + path for path in profile.paths if profile.partial),
        *(_OF_STATE[state] + path for path, state in profile.paths.items() if state in _OF_STATE),
    )
    return profile.marks
