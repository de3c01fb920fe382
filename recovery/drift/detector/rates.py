"""What a baseline's counts say is normal: the conditions to watch, each with its rate.

A condition is watched under a key, which is usually its text. A threshold moves as the baseline learns, so its key is
the kind's name and a level, such as `below_size_floor:tight`.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from papayya.core.conditions import FieldCondition, kinds
from papayya.core.paths import ABSENT, FILLED
from recovery.drift.detector import limits
from recovery.drift.detector.counts import DECLARED, EVENT, LISTED, Counts
from recovery.drift.detector.samples import MEASURES, UNMEASURED, Sample, crosses

TIGHT, LOOSE = "tight", "loose"
_FIELD_KINDS = kinds(FieldCondition)[::-1]  # the narrowest first, so that it is the one to name an episode
_PERCENTILES = {TIGHT: 2, LOOSE: 20}
_LEAST_MEASURED = 50
_LARGEST = 999_999_999  # that a condition can hold
_RARE = 0.1
_SURE_AT = 2_000
_Z = 1.645  # one-sided 95%


@dataclass
class Rates:
    unseen: float  # the bound for a condition that has never held
    fields: list[str] = field(default_factory=list)
    rates: dict[str, list[float]] = field(default_factory=dict)  # key: [its rate, the 95% upper bound of that]
    levels: dict[str, dict[str, int]] = field(default_factory=dict)  # measure: {level: threshold}, the tight one first
    unwatched: int = 0

    def rate(self, key: str) -> float:
        return self.rates[key][0] if key in self.rates else 0

    def bound(self, key: str) -> float:
        return self.rates[key][1] if key in self.rates else self.unseen

    def is_rare(self, key: str) -> bool:
        return self.rate(key) < _RARE and not key.endswith(f":{LOOSE}")

    def hits(self, sample: Sample) -> list[tuple[str, int]]:
        """The keys that hold for a sample, each with its size or count."""
        profile = sample.profile
        keys = list(profile.events)
        if not self._fields <= profile.filled:
            for path in self.fields:
                state = profile.paths.get(path, FILLED if profile.partial else ABSENT)
                if state != FILLED:
                    keys += [f"{kind.name}:{path}" for kind in _FIELD_KINDS if state in kind.states]
        found = [(key, 0) for key in keys]
        explained: tuple[str, ...] = ()
        for name, index, key, threshold in self._levels:
            if crosses(name, sample.measures[index], threshold) and MEASURES[name].measure not in explained:
                found.append((key, sample.measures[index]))
                explained += (MEASURES[name].explains,) if key.endswith(TIGHT) else ()
        return found

    @cached_property
    def _fields(self) -> frozenset[str]:
        return frozenset(self.fields)

    @cached_property
    def _levels(self) -> list[tuple[str, int, str, int]]:
        return [
            (name, index, f"{name}:{level}", threshold)
            for index, name in sorted(enumerate(MEASURES), key=lambda pair: not MEASURES[pair[1]].explains)
            for level, threshold in self.levels.get(name, {}).items()
        ]


def family_of(key: str) -> str:
    """The two levels of a measure are one family. Any other key is a family by itself."""
    name = key.partition(":")[0]
    return name if name in MEASURES else key


def is_exact(key: str) -> bool:
    """Whether the key says what is wrong with an item. The others only say that it is unlike most."""
    return family_of(key) not in MEASURES


def fit(counts: Counts) -> Rates:
    rates = Rates(upper_bound(0, counts.items))
    for event in counts.named(EVENT):
        _set(rates, event, counts.marks[EVENT + event], counts.items)
    paths, declared = counts.named(LISTED), set(counts.named(DECLARED))
    room = limits.FIELDS
    for path in paths:
        lacking, items = counts.lacking(path)
        # A key that is new, or that nearly every item lacks, has no rate from which it could be seen to rise.
        if path in declared or (room and items >= limits.NEEDED * 0.75 and lacking[ABSENT] < 0.9 * items):
            room -= path not in declared
            rates.fields.append(path)
            for kind in _FIELD_KINDS:
                if (count := sum(lacking[state] for state in kind.states)) or items < counts.items:
                    _set(rates, f"{kind.name}:{path}", count, items)
    rates.fields.sort()
    rates.unwatched = counts.dropped + len(paths) - len(rates.fields)
    for measure, values in zip(MEASURES, counts.series, strict=True):
        _fit_levels(rates, measure, values)
    return rates


def upper_bound(hits: float, items: float) -> float:
    """Wilson's score interval. It narrows no further after 2,000 items, since real rates wander a little."""
    if items > _SURE_AT:
        hits, items = hits * _SURE_AT / items, _SURE_AT
    spread = _Z * math.sqrt(max(0, hits * (items - hits)) / items + _Z**2 / 4)
    return min(0.999, (hits + _Z**2 / 2 + spread) / (items + _Z**2))


def _set(rates: Rates, key: str, hits: float, items: float) -> None:
    items = max(items, hits, 1)
    rates.rates[key] = [round(hits / items, 6), round(upper_bound(hits, items), 6)]


def _fit_levels(rates: Rates, measure: str, values: list[int]) -> None:
    """A floor is 0.8 times a low percentile, and a ceiling a high one divided by 0.8."""
    ordered = sorted(values)
    del ordered[: bisect_right(ordered, UNMEASURED)]
    if len(ordered) < _LEAST_MEASURED:
        return
    levels = rates.levels[measure] = {}
    for level, percent in _PERCENTILES.items():
        rank = -(-len(ordered) * (100 - percent if MEASURES[measure].ceiling else percent) // 100)
        if MEASURES[measure].ceiling:
            threshold = min(_LARGEST, ordered[rank - 1] * 5 // 4)
            beyond = len(ordered) - bisect_right(ordered, threshold)
        else:
            threshold = min(_LARGEST, -(-ordered[rank - 1] * 4 // 5))
            beyond = bisect_left(ordered, threshold)
        if threshold not in levels.values():
            levels[level] = threshold
            _set(rates, f"{measure}:{level}", beyond, len(values))
