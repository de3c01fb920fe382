"""What a baseline's counts say is normal: the keys to watch, each with its rate."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from papayya.core.conditions import FieldCondition, kinds
from papayya.core.expressions.terms import ANSWER, Value, path_from
from papayya.core.paths import ABSENT, FILLED
from recovery.drift.detector import keys, limits
from recovery.drift.detector.content import effort
from recovery.drift.detector.content.values import Values
from recovery.drift.detector.counts import DECLARED, EVENT, LISTED, READ, TYPED, Counts
from recovery.drift.detector.cusum import upper_bound
from recovery.drift.detector.keys import LOOSE, MEASURES, TIGHT, kind_of, parse, path_of
from recovery.drift.detector.samples import UNMEASURED, Sample, crosses

_FIELD_KINDS = kinds(FieldCondition)[::-1]  # the narrowest first, so that it is the one to name an episode
_PERCENTILES = {TIGHT: 2, LOOSE: 20}
_LEAST_MEASURED = 50
_LEAST_SEEN = limits.NEEDED * 0.75  # items since a field, or a kind of condition, came to be counted
_LARGEST = 999_999_999  # that a condition can hold
RARE = 0.1
_ALWAYS = 0.9  # a value with this share has no room to rise
_SLOW_SPELLS = 0.2  # providers have slow minutes, so slow items are weighed as if they were this common


@dataclass
class Rates:
    unseen: float  # the bound for a condition that has never held
    fields: list[str] = field(default_factory=list)
    rates: dict[str, list[float]] = field(default_factory=dict)  # key: [its rate, the 95% upper bound of that]
    levels: dict[str, dict[str, int]] = field(default_factory=dict)  # measure: {level: threshold}, the tight one first
    unwatched: int = 0
    unread: float = 0  # like `unseen`, for traits and types; 0 while too few answers have been read for them
    types: dict[str, str] = field(default_factory=dict)  # path: the key of its usual type
    values: dict[str, list[float]] = field(default_factory=dict)  # path: [bound of an unseen value, many, usual run]
    limits: dict[str, float] = field(default_factory=dict)  # by key, for numbers and for whole items

    def rate(self, key: str) -> float:
        return self.rates[key][0] if key in self.rates else 0

    def bound(self, key: str) -> float:
        if key in self.rates:
            return self.rates[key][1]
        kind = kind_of(key)
        if kind == keys.VALUE and path_of(key) in self.values:
            return self.values[path_of(key)][0]
        return max(self.unseen, self.unread) if kind in (keys.TRAIT, keys.TYPE) else self.unseen

    def is_rare(self, key: str) -> bool:
        return self.rate(key) < RARE and not key.endswith(f":{LOOSE}")

    def condition(self, label: str, key: str) -> str | None:
        """A key's condition, with the limit as it stands. None if it has no limit any more."""
        kind = kind_of(key)
        if keys.is_exact(key) or key not in self.limits:
            return key if keys.is_exact(key) or kind == keys.CHECK else None
        if kind in keys.OF_AN_ITEM:
            return effort.condition_of(key, self.limits[key])
        limit = Decimal(f"{Decimal(str(self.limits[key])).normalize():f}")
        return str(Value(ANSWER, label, path_from(path_of(key)), "<" if kind == keys.BELOW else ">", limit))

    def hits(self, sample: Sample) -> list[tuple[str, int]]:
        """The keys that hold for a sample, each with its size or count."""
        profile = sample.profile
        held = [key for key in profile.events if self.unread or kind_of(key) != keys.TRAIT]
        if not self._fields <= profile.filled:
            for path in self.fields:
                state = profile.paths.get(path, FILLED if profile.partial else ABSENT)
                if state != FILLED:
                    held += [f"{kind.name}:{path}" for kind in _FIELD_KINDS if state in kind.states]
        if not profile.types <= self._types:
            held += sorted(key for key in profile.types - self._types if parse(key).path in self.types)
        if sample.values or sample.effort:
            held += self._of_content(sample)
        found = [(key, 0) for key in held]
        explained: tuple[str, ...] = ()
        for name, index, key, threshold in self._levels:
            if crosses(name, sample.measures[index], threshold) and MEASURES[name].measure not in explained:
                found.append((key, sample.measures[index]))
                explained += (MEASURES[name].explains,) if key.endswith(TIGHT) else ()
        return found

    def _of_content(self, sample: Sample) -> Iterator[str]:
        for path, values in sample.values.items():
            for bucket, number in values.items():
                if path in self.values and self.rate(key := f"{keys.VALUE}:{bucket}:{path}") < _ALWAYS:
                    yield key
                if number is not None and (below := f"{keys.BELOW}:{path}") in self.limits:
                    if number < self.limits[below]:
                        yield below
                    elif number > self.limits[above := f"{keys.ABOVE}:{path}"]:
                        yield above
        if sample.effort:
            for key, limit, is_absence in self._of_an_item:
                if (not sample.effort.amount(key)) if is_absence else sample.effort.amount(key) > limit:
                    yield key

    @cached_property
    def _fields(self) -> frozenset[str]:
        return frozenset(self.fields)

    @cached_property
    def _types(self) -> frozenset[str]:
        return frozenset(self.types.values())

    @cached_property
    def _of_an_item(self) -> list[tuple[str, float, bool]]:
        kinds_ = ((key, limit, kind_of(key)) for key, limit in self.limits.items())
        return [(key, limit, kind == keys.ABSENT_STEP) for key, limit, kind in kinds_ if kind in keys.OF_AN_ITEM]

    @cached_property
    def _levels(self) -> list[tuple[str, int, str, int]]:
        return [
            (name, index, f"{name}:{level}", threshold)
            for index, name in sorted(enumerate(MEASURES), key=lambda pair: not MEASURES[pair[1]].explains)
            for level, threshold in self.levels.get(name, {}).items()
        ]


def fit(counts: Counts) -> Rates:
    rates, read = Rates(upper_bound(0, counts.items)), counts.marks[READ]
    for event in counts.named(EVENT):
        times = counts.marks[EVENT + event]
        _set(rates, event, times, read if kind_of(event) == keys.TRAIT else counts.items)
        if read and parse(event).is_suspect:  # it is known to be rare, so a short history leaves less doubt of that
            rates.rates[event][1] = min(rates.bound(event), max(upper_bound(0, read), 1.25 * (times + 0.5) / read))
    paths, declared = counts.named(LISTED), set(counts.named(DECLARED))
    room = limits.FIELDS
    for path in paths:
        lacking, items = counts.lacking(path)
        # A key that is new, or that nearly every item lacks, has no rate from which it could be seen to rise.
        if path in declared or (room and items >= _LEAST_SEEN and lacking[ABSENT] < 0.9 * items):
            room -= path not in declared
            rates.fields.append(path)
            for kind in _FIELD_KINDS:
                if (count := sum(lacking[state] for state in kind.states)) or items < counts.items:
                    _set(rates, f"{kind.name}:{path}", count, items)
    rates.fields.sort()
    rates.unwatched = counts.dropped + len(paths) - len(rates.fields)
    last, ordered = None, []
    for measure, values in zip(MEASURES, counts.series, strict=True):
        if values != last:  # a floor and a ceiling mostly have the same sizes, and sorting them is most of the work
            last, ordered = values, sorted(values)
        _fit_levels(rates, measure, ordered)
    if read >= _LEAST_SEEN:
        rates.unread = upper_bound(0, read)
        _fit_types(rates, counts)
    for path, learned in counts.values.items():
        if learned.items >= _LEAST_SEEN:
            _fit_values(rates, path, learned)
    for key, limit, items in counts.efforts.watched():
        if items >= _LEAST_SEEN:
            rates.limits[key] = limit
            _set(rates, key, counts.efforts.times(key, limit), items)
    if keys.DURATION in rates.limits:
        rates.rates[keys.DURATION][1] = max(rates.bound(keys.DURATION), _SLOW_SPELLS)
    return rates


def _fit_types(rates: Rates, counts: Counts) -> None:
    watched = {"", *rates.fields}
    for key in counts.named(TYPED):
        path, times = parse(key).path, counts.marks[TYPED + key]
        if path in rates.types:
            _set(rates, key, times, counts.marks[TYPED + rates.types[path]] + times)
        elif path in watched and times >= _LEAST_MEASURED:
            rates.types[path] = key


def _fit_values(rates: Rates, path: str, learned: Values) -> None:
    items, uncounted, run = learned.items, min(learned.uncounted, learned.items / 2), learned.run
    if not (learned.many and run) and not learned.is_rising:  # such fields name a batch, or count the items
        rates.values[path] = [round(upper_bound(uncounted, items), 6), learned.many, round(run, 1)]
        for bucket, count in learned.counts.items():
            if not learned.many or count > max(uncounted, items / 50):
                key = f"{keys.VALUE}:{bucket}:{path}"
                rates.rates[key] = [
                    round(count / items, 6),
                    round(upper_bound(min(items, count + uncounted), items), 6),
                ]
    if bounds := learned.range:
        for kind, limit in zip((keys.BELOW, keys.ABOVE), bounds, strict=True):
            rates.limits[f"{kind}:{path}"] = limit
            rates.rates[f"{kind}:{path}"] = [0, round(upper_bound(items / 200, items), 6)]


def _set(rates: Rates, key: str, hits: float, items: float) -> None:
    items = max(items, hits, 1)
    rates.rates[key] = [round(hits / items, 6), round(upper_bound(hits, items), 6)]


def _fit_levels(rates: Rates, measure: str, values: list[int]) -> None:
    """`values` are in order. A floor is 0.8 times a low percentile, and a ceiling a high one divided by 0.8."""
    ordered = values[bisect_right(values, UNMEASURED) :]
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
