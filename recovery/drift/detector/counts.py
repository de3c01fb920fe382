"""The counts that a baseline learns from. They stay small however many items, keys reasons or values there are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from papayya.core.conditions import FieldCondition
from papayya.core.paths import ABSENT, BLANK
from recovery.drift.detector import keys, limits
from recovery.drift.detector.content.effort import Efforts
from recovery.drift.detector.content.values import Values
from recovery.drift.detector.keys import MEASURES, kind_of, parse, path_of
from recovery.drift.detector.samples import UNMEASURED, Profile, Sample, crosses

# A mark is one of these characters, then a condition or a path.
EVENT, LISTED, DECLARED = "!", "+", "*"
_UNSURE = "?"  # listed by an item whose listing is partial
_OLDER = "^"  # the items that were learned before the path first appeared
_OF_STATE = {ABSENT: "-", BLANK: "0"}
_COMPLETE = "="
TYPED = "~"  # then the key of a type
READ = "&"  # the items that were read for traits and types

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
    values: dict[str, Any] = field(default_factory=dict)  # `Values`, by path
    efforts: Any = None  # `Efforts`

    def __post_init__(self) -> None:
        self.marks = self.marks if type(self.marks) is Counter else Counter(self.marks)
        self.series += [[] for _ in range(len(self.series), len(MEASURES))]  # stored counts may predate a kind
        self.values = {path: Values(**saved) for path, saved in self.values.items()}
        self.efforts = Efforts(**self.efforts or {})

    def add(self, sample: Sample) -> None:
        self.items += 1
        marks = self.marks
        for mark in sample.profile.marks or _mark(sample.profile):
            marks[mark] = marks.get(mark, 0) + 1
        for values, value in zip(self.series, sample.measures, strict=True):
            if values or value != UNMEASURED:
                values.append(value)
        for path, found in sample.values.items():
            if learned := self.values.get(path) or self._values_at(path):
                learned.add(found)
        if sample.effort:
            self.efforts.add(sample.effort)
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
        self.efforts.absorb(block.efforts)
        for path, values in block.values.items():
            if learned := self._values_at(path):
                learned.absorb(values)
        self.series = [(old + new)[-_WINDOW:] for old, new in zip(self.series, block.series, strict=True)]
        if len(self.marks) > self.room:
            self._prune()
        if self.items >= _FADE_AT:
            self.items /= 2
            self.marks = Counter({mark: round(count / 2, 3) for mark, count in self.marks.items()})
            for part in (self.efforts, *self.values.values()):
                part.halve()
            self.values = {path: values for path, values in self.values.items() if values.items >= 1}

    def graft(self, newer: Counts, families: Iterable[str]) -> None:
        """Take what `newer` says of these families, and of all that follows from them, in place of what was learned."""
        self.series, self.values, self.efforts = newer.series, newer.values, newer.efforts
        for family in families:
            condition = parse(family) if keys.is_exact(family) else None
            if condition and (isinstance(condition, FieldCondition) or condition.name == keys.TYPE):
                for mark in [mark for mark in self.marks if _is_within(mark, condition.path)]:
                    del self.marks[mark]
                for mark in [mark for mark in newer.marks if _is_within(mark, condition.path)]:
                    self.marks[mark] = newer.marks[mark]
                    self.marks[_OLDER + _path_of(mark)] = max(0, self.marks[_COMPLETE] - newer.marks[_COMPLETE])
            elif EVENT + family in newer.marks or EVENT + family in self.marks:
                self.marks[EVENT + family] = round(newer.times(family) * self.items / newer.items, 3)

    def times(self, key: str, limit: float = 0) -> float:
        """How many of its items met a key. For a range, it is all of them if any did."""
        kind, values = kind_of(key), self.values.get(path_of(key)) or Values()
        if kind in MEASURES:
            return sum(crosses(kind, value, int(limit)) for value in self.measured(kind))
        if kind in keys.OF_AN_ITEM:
            return self.efforts.times(key, limit)
        if kind == keys.VALUE:
            return values.counts.get(key.split(":")[1], 0)
        if kind in (keys.BELOW, keys.ABOVE):
            beyond = any(n < limit for n in values.lows) if kind == keys.BELOW else any(n > limit for n in values.highs)
            return values.items * beyond
        if keys.is_exact(key) and isinstance(condition := parse(key), FieldCondition):
            return sum(self.lacking(condition.key)[0][state] for state in condition.states)
        return self.marks[(TYPED if kind == keys.TYPE else EVENT) + key]

    def measured(self, measure: str) -> list[int]:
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

    def _values_at(self, path: str) -> Values | None:
        if path not in self.values and len(self.values) < limits.VALUED_FIELDS:
            self.values[path] = Values()
        return self.values.get(path)

    def _prune(self) -> None:
        paths, events = self.named(LISTED), self.named(EVENT)
        kept = {"", *self.named(DECLARED)[: limits.DECLARED_FIELDS], *paths[:_PATHS]}
        gone = {EVENT + event for event in events[limits.REASONS :]}
        self.dropped += len(gone) + sum(path not in kept for path in paths)
        self.marks = Counter(
            {
                mark: count
                for mark, count in self.marks.items()
                if (mark not in gone if mark[0] in (EVENT, _COMPLETE, READ) else _path_of(mark) in kept)
            }
        )
        self.room = len(self.marks) + 2 * _PATHS


def _path_of(mark: str) -> str:
    return parse(mark[1:]).path if mark[0] == TYPED else mark[1:]


def _is_within(mark: str, path: str) -> bool:
    if mark[0] in (EVENT, _COMPLETE, READ):
        return False
    return not path or _path_of(mark) == path or _path_of(mark).startswith((f"{path}.", f"{path}[]"))


def _mark(profile: Profile) -> tuple[str, ...]:
    profile.marks = (
        *([] if profile.partial else [_COMPLETE]),
        *([READ] if profile.read else []),
        *(TYPED + key for key in sorted(profile.types)),
        *(EVENT + event for event in profile.events),
        *(DECLARED + path for path in profile.declared),
        *(LISTED + path for path in profile.paths),
        *(_UNSURE + path for path in profile.paths if profile.partial),
        *(_OF_STATE[state] + path for path, state in profile.paths.items() if state in _OF_STATE),
    )
    return profile.marks
