"""What a tally says is normal: the conditions to watch, each with its rate.

A condition is watched under a key. That is its text, but for sizes and counts, whose thresholds move as the baseline
learns: there it is the condition's name and a level, such as `below_size_floor:tight`.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from papayya.core.paths import ABSENT, FILLED
from recovery.drift.detector import limits
from recovery.drift.detector.counts import DECLARED, EVENT, LISTED, Counts
from recovery.drift.detector.samples import FEW, LONG, MEASURES, SHORT, UNMEASURED, Sample, crosses

TIGHT, LOOSE = "tight", "loose"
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
        """The keys that hold for a sample, each with its size or count.

        An answer that is blank is short as well, and so is one with too few elements. Those count as what they are
        and not as short, or an episode about blanks would select every answer that is merely brief.
        """
        profile = sample.profile
        keys = list(profile.events)
        if not self._fields <= profile.filled:
            for path in self.fields:
                state = profile.paths.get(path, FILLED if profile.partial else ABSENT)
                if state == ABSENT:
                    keys.append(f"field_missing:{path}")
                if state != FILLED:
                    keys.append(f"field_blank:{path}")
        found = [(key, 0) for key in keys]
        if keys and any(map(self.is_rare, keys)):
            return found
        for measure, index, key, threshold in self._levels:
            value = sample.measures[index]
            if crosses(measure, value, threshold) and (measure == FEW or (_TOO_FEW, sample.measures[2]) not in found):
                found.append((key, value))
        return found

    @cached_property
    def _fields(self) -> frozenset[str]:
        return frozenset(self.fields)

    @cached_property
    def _levels(self) -> list[tuple[str, int, str, int]]:
        return [
            (measure, MEASURES.index(measure), f"{measure}:{level}", threshold)
            for measure in (FEW, SHORT, LONG)
            for level, threshold in self.levels.get(measure, {}).items()
        ]


_TOO_FEW = f"{FEW}:{TIGHT}"


def family_of(key: str) -> str:
    """The two levels of a measure are one family. Any other key is a family by itself."""
    name = key.partition(":")[0]
    return name if name in MEASURES else key


def fit(tally: Counts) -> Rates:
    norms = Rates(upper_bound(0, tally.items))
    for event in tally.named(EVENT):
        _set(norms, event, tally.marks[EVENT + event], tally.items)
    paths, declared = tally.named(LISTED), set(tally.named(DECLARED))
    room = limits.FIELDS
    for path in paths:
        missing, blank, items = tally.lacking(path)
        # A key that is new, or that nearly every item lacks, has no rate from which it could be seen to rise.
        if path in declared or (room and items >= limits.NEEDED * 0.75 and missing < 0.9 * items):
            room -= path not in declared
            norms.fields.append(path)
            for name, count in (("field_missing", missing), ("field_blank", blank)):
                if count or items < tally.items:
                    _set(norms, f"{name}:{path}", count, items)
    norms.fields.sort()
    norms.unwatched = tally.dropped + len(paths) - len(norms.fields)
    for measure, values in zip(MEASURES, tally.series, strict=True):
        _fit_levels(norms, measure, values)
    return norms


def upper_bound(hits: float, items: float) -> float:
    """Wilson's score interval. It narrows no further after 2,000 items, since real rates wander a little."""
    if items > _SURE_AT:
        hits, items = hits * _SURE_AT / items, _SURE_AT
    spread = _Z * math.sqrt(max(0, hits * (items - hits)) / items + _Z**2 / 4)
    return min(0.999, (hits + _Z**2 / 2 + spread) / (items + _Z**2))


def _set(norms: Rates, key: str, hits: float, items: float) -> None:
    items = max(items, hits, 1)
    norms.rates[key] = [round(hits / items, 6), round(upper_bound(hits, items), 6)]


def _fit_levels(norms: Rates, measure: str, values: list[int]) -> None:
    """A floor is 0.8 times a low percentile, and a ceiling a high one divided by 0.8."""
    ordered = sorted(values)
    del ordered[: bisect_right(ordered, UNMEASURED)]
    if len(ordered) < _LEAST_MEASURED:
        return
    levels = norms.levels[measure] = {}
    for level, percent in _PERCENTILES.items():
        rank = -(-len(ordered) * (100 - percent if measure == LONG else percent) // 100)
        if measure == LONG:
            threshold = min(_LARGEST, ordered[rank - 1] * 5 // 4)
            beyond = len(ordered) - bisect_right(ordered, threshold)
        else:
            threshold = min(_LARGEST, -(-ordered[rank - 1] * 4 // 5))
            beyond = bisect_left(ordered, threshold)
        if threshold not in levels.values():
            levels[level] = threshold
            _set(norms, f"{measure}:{level}", beyond, len(values))
