"""Bernoulli CUSUMs: running evidence, as a log-likelihood ratio, that a rate has left normal or has come back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log, log1p, sqrt
from typing import NamedTuple

THRESHOLD = 11.0  # for a rare condition; see `is_alarming`
RESTLESS = THRESHOLD / 2  # above it, nothing is learned
_ODDS = [(odds - 1, log(odds)) for odds in (3, 10, 30, 100)]  # the rises that the bank of sums looks for
STARK = 5  # times the normal odds, which a value must reach since a mix wanders
_HITS_KEPT = 200
_SURE_AT = 2_000
_Z = 1.645  # one-sided 95%
_BURST_ENDS = 10  # items with no hit


class Hit(NamedTuple):
    tick: int
    sequence: int
    tenant: str
    value: int  # the size or count
    rate: float  # what was normal for that item, and the upper bound of that
    bound: float
    usual: float = 0  # for a tenant in the pool, the share of its own earlier items that were hits
    newcomer: bool = False  # it had too few earlier items to tell
    nth: int = 0  # the number of those items
    lull: int = 0  # how many of them came after its last hit


@dataclass
class Gauge:
    """One condition's sums, as of its last hit. The items in between are charged at the next, so they cost no time."""

    sums: list[float] = field(default_factory=lambda: [0.0] * len(_ODDS))
    hits: list[Hit] = field(default_factory=list)  # since all the sums were last at zero
    burst: bool = False  # they are put down to a block of like traffic, and are forgotten when it ends

    @classmethod
    def of(cls, hits: Iterable[Hit]) -> Gauge:
        gauge = cls()
        for hit in hits:
            gauge.add(hit)
        return gauge

    def add(self, hit: Hit) -> float:
        """Returns the highest sum."""
        misses = hit.tick - 1 - self.hits[-1].tick if self.hits else 0
        if self.burst and misses >= _BURST_ENDS:
            self.sums, self.burst = [0.0] * len(_ODDS), False
        sums, carried, bound, usual = [], False, hit.bound, hit.usual
        for old, (excess, gain) in zip(self.sums, _ODDS, strict=True):
            cost = log1p(bound * excess)
            if (left := old - misses * cost) > 0:
                carried = True
            else:
                left = 0.0
            if usual > bound:  # its tenant's items are charged at that tenant's rate
                cost += (log1p(usual * excess) - cost) * (1 + hit.lull)
            sums.append(left + gain - cost)
        self.sums = sums
        del self.hits[: 1 - _HITS_KEPT if carried else None]
        self.hits.append(hit)
        return max(sums)

    def at(self, tick: int) -> float:
        """The highest sum; zero or less when the gauge has come to rest."""
        last = self.hits[-1]
        if self.burst and tick - last.tick >= _BURST_ENDS:
            return 0.0
        return max(
            old - (tick - last.tick) * log1p(last.bound * excess)
            for old, (excess, _) in zip(self.sums, _ODDS, strict=True)
        )


@dataclass
class Recovery:
    """The reverse test, for a condition of a live episode: is its rate the normal one again?"""

    items: int
    hits: int
    heard: int  # the tick of its last item
    rate: float  # since the onset, leaving out the recovery so far
    sum: float = 0.0
    turns: int = 0  # from a hit to a miss, or back
    last: bool = True
    fitful: bool = False  # its hits have come in fits, so a lull says less

    def add(self, hit: bool, normal: float, *, by_topic: bool, of_a_value: bool) -> None:
        """`by_topic` says that whether the condition holds may depend on what an item is about."""
        self.items += 1
        self.hits += hit
        self.turns, self.last = self.turns + (hit != self.last), hit
        # Against a rate of 100%, four good items would close it. A partial fix must not pass for a whole one.
        odds = STARK if of_a_value else 3
        moved = max(odds * normal / (1 + (odds - 1) * normal), min(self.rate, normal + (1 - normal) / 4))
        step = log(normal / moved) if hit else log((1 - normal) / (1 - moved))
        self.sum = min(2 * THRESHOLD, max(0.0, self.sum + step / (3 if self.fitful and by_topic else 1)))
        if not self.sum:
            self.rate = self.hits / self.items
            chance = 2 * self.rate * (1 - self.rate)
            self.fitful = self.turns >= 10 and self.turns < chance * (self.items - 3 * sqrt(self.items))


def is_alarming(top: float, normal: float) -> bool:
    """Each normal hit is a chance of a false alarm, so a condition that is ten times as common needs ln 10 more."""
    return top >= THRESHOLD and top >= THRESHOLD + log(normal / 0.01)


def evidence(hits: float, items: float, normal: float) -> float:
    """For the rate that fits `hits` in `items` best, against `normal`. It is zero unless that rate is higher."""
    if hits <= normal * items or not hits:
        return 0.0
    misses = max(0, items - hits)
    rate = hits / (hits + misses)
    return hits * log(rate / normal) + (misses * log((1 - rate) / (1 - normal)) if misses else 0)


def upper_bound(hits: float, items: float) -> float:
    """Wilson's score interval. It narrows no further after 2,000 items, since real rates wander a little."""
    if items > _SURE_AT:
        hits, items = hits * _SURE_AT / items, _SURE_AT
    spread = _Z * sqrt(max(0, hits * (items - hits)) / items + _Z**2 / 4)
    return min(0.999, (hits + _Z**2 / 2 + spread) / (items + _Z**2))
