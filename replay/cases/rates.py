"""Telling a fault from the rate at which healthy items meet the same condition.

Both questions are asked of a row of items in order, and are given the positions of those that met the condition.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log, sqrt

_EVIDENCE = 10.0  # a log-likelihood ratio: odds of about 22,000 to 1
_CAUTION = 1.28  # standard deviations; the ordinary rate is taken at the top of its 80% interval
_RISES = (2, 8)  # the multiples of that rate to look for: the first finds a slight rise, the second a sharp one soon


def onset(matches: Sequence[int], first: int) -> int:
    """The position at which the fault began: `first`, that of the case's first item, unless another fits far better.

    A selection with no window holds the healthy matches of earlier times too, and one with a window may cut the fault.
    """
    last = _end_of_the_densest_stretch(matches, matches.index(first))

    def fit(n: int) -> float:
        before, during = (n, matches[n]), (last - n + 1, matches[last] - matches[n] + 1)
        rises = before[0] * during[1] <= during[0] * before[1]
        return _likelihood(*before) + _likelihood(*during) if rises else _likelihood(last + 1, matches[last] + 1)

    best = max(range(last + 1), key=fit)
    return matches[best] if fit(best) - fit(matches.index(first)) > _EVIDENCE else first


def rise(matches: Sequence[int], matches_before: int, items_before: int) -> int | None:
    """The index in `matches` from which they exceed the ordinary rate, or None. This is a Bernoulli CUSUM."""
    if not matches_before:
        return 0 if matches else None
    ordinary = _upper_bound(matches_before, items_before)
    if ordinary > 0.99:
        return None
    needed = _EVIDENCE + log(1 + 1_000 * ordinary)  # each ordinary match is a chance of a false alarm
    for times in _RISES:
        raised = min(times * ordinary, 1 - (1 - ordinary) / times)
        hit, miss = log(raised / ordinary), log((1 - raised) / (1 - ordinary))
        score, start = 0.0, 0
        for n, position in enumerate(matches):
            score += miss * (position - matches[n - 1] - 1) if n else 0
            if score <= 0:
                score, start = 0.0, n
            if (score := score + hit) > needed:
                return start
    return None


def _end_of_the_densest_stretch(matches: Sequence[int], first: int) -> int:
    """An index in `matches`, from `first` on. Healthy items that followed the fault would hide its onset."""
    rate = len(matches) / (matches[-1] + 1)
    excess, most, end = 0.0, 0.0, first
    for n in range(first, len(matches)):
        excess = max(0.0, excess - rate * (matches[n] - matches[n - 1] - 1) if n > first else 0.0) + 1 - rate
        if excess >= most:
            most, end = excess, n
    return end


def _likelihood(matches: int, items: int) -> float:
    return sum(count * log(count / items) for count in (matches, items - matches) if count)


def _upper_bound(matches: int, items: int) -> float:
    """Wilson's."""
    spread = _CAUTION * sqrt(matches * (items - matches) / items + _CAUTION**2 / 4)
    return (matches + _CAUTION**2 / 2 + spread) / (items + _CAUTION**2)
