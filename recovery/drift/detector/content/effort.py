"""What a baseline learns of whole items: which steps they run and how often, what they cost and how long they take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from recovery.drift.detector import limits
from recovery.drift.detector.keys import ABSENT_STEP, COST, DURATION, RUNS, kind_of, path_of

_WINDOW = 500
_MOST_RUNS = 9_999  # that a condition can hold
_NEARLY_ALWAYS = 0.8  # of the items; a step that runs less often may be absent
_SLOW_MS = 500  # below it, a duration is mostly the machine's own noise


class Effort(NamedTuple):
    runs: Mapping[str, int]  # by label
    cost: int | None  # picodollars
    duration_ms: float | None

    def amount(self, key: str) -> float:
        kind = kind_of(key)
        return (
            self.cost if kind == COST else self.duration_ms if kind == DURATION else self.runs.get(path_of(key))
        ) or 0


@dataclass
class Efforts:
    items: float = 0
    runs: dict[str, dict[str, float]] = field(default_factory=dict)  # label: {times: items}
    older: dict[str, float] = field(default_factory=dict)  # label: the items that were learned before it first ran
    costs: list[int] = field(default_factory=list)
    durations: list[int] = field(default_factory=list)

    def add(self, effort: Effort) -> None:
        self.items += 1
        for label, times in effort.runs.items():
            self._count(label, str(min(times, _MOST_RUNS)), 1)
        if effort.cost is not None:
            self.costs.append(effort.cost)
        if effort.duration_ms is not None:
            self.durations.append(round(effort.duration_ms))

    def absorb(self, block: Efforts) -> None:
        for label, counts in block.runs.items():
            if label not in self.runs and self.items and len(self.runs) < limits.STEPS:
                self.older[label] = self.items + block.items - sum(counts.values())
            for times, items in counts.items():
                self._count(label, times, items)
        self.items += block.items
        self.costs, self.durations = (
            (self.costs + block.costs)[-_WINDOW:],
            (self.durations + block.durations)[-_WINDOW:],
        )

    def halve(self) -> None:
        self.items, self.older = self.items / 2, {label: items / 2 for label, items in self.older.items()}
        self.runs = {label: {n: items / 2 for n, items in counts.items()} for label, counts in self.runs.items()}

    def times(self, key: str, limit: float = 0) -> float:
        kind, counts = kind_of(key), self.runs.get(path_of(key), {})
        if kind == ABSENT_STEP:
            return self.items - self.older.get(path_of(key), 0) - sum(counts.values())
        if kind == RUNS:
            return sum(items for times, items in counts.items() if int(times) > limit)
        return sum(value > limit for value in (self.costs if kind == COST else self.durations))

    def watched(self) -> Iterator[tuple[str, float, float]]:
        """Each key, with its limit and the number of items that speak for it."""
        for label, counts in self.runs.items():
            items, ran = self.items - self.older.get(label, 0), sum(counts.values())
            if ran >= _NEARLY_ALWAYS * items:
                yield f"{ABSENT_STEP}:{label}", 0, items
            key = f"{RUNS}:{label}"
            yield key, next(times for times in sorted(map(int, counts)) if self.times(key, times) <= ran / 50), items
        if (costs := sorted(self.costs)) and costs[-1]:
            yield COST, _two_digits(max(_high(costs) * 1.25, costs[len(costs) // 2] * 1.5)), len(costs)
        if durations := sorted(self.durations):
            slow = max(_high(durations) * 1.25, durations[len(durations) // 2] * 2, _SLOW_MS)
            yield DURATION, min(_two_digits(slow), 10**9 - 1), len(durations)

    def _count(self, label: str, times: str, items: float) -> None:
        if label in self.runs or len(self.runs) < limits.STEPS:
            counts = self.runs.setdefault(label, {})
            counts[times] = counts.get(times, 0) + items


def condition_of(key: str, limit: float) -> str:
    if key == COST:
        return f"{COST}:{min(Decimal(int(limit)).scaleb(-12), Decimal(999_999)).normalize():f}"
    return f"{key}:{int(limit)}" if key == DURATION else f"{RUNS}:{int(limit)}:{path_of(key)}"


def _high(ordered: list[int]) -> int:
    """The 98th percentile."""
    return ordered[-1 - len(ordered) // 50]


def _two_digits(number: float) -> int:
    return int(float(f"{number:.2g}"))
