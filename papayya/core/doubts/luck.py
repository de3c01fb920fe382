"""The chance that unchanged code does well, when its fault comes and goes."""

from __future__ import annotations

import math
from collections.abc import Sequence

SETTLED = 0.01
MOST_REPEATS = 1_000


def luck(rates: Sequence[float], passed: int, repeats: int = 1) -> float:
    """The chance that `passed` or more fixtures, whose faults have these rates, would pass every one of their runs."""
    if not passed:
        return 1.0
    failures = [1.0] + [0.0] * (len(rates) - passed)  # the chance of each number of them so far
    for rate in rates:
        passes = (1 - rate) ** repeats
        failures = [passes * now + (1 - passes) * fewer for now, fewer in zip(failures, [0.0, *failures], strict=False)]
    return min(sum(failures), 1.0)


def repeats_to_settle(rates: Sequence[float]) -> int:
    """The fewest runs of each fixture that unchanged code would all pass less than once in a hundred tries."""
    once = math.prod(1 - rate for rate in rates)
    return 1 if once < SETTLED else math.floor(math.log(SETTLED) / math.log(once)) + 1


def fault_rate(bad: int, among: int, spanned: int) -> tuple[int, int]:
    """`bad` items of `among`, with `spanned` from the first bad one to the last.

    Bad items that lie too close together for chance mark a period, and the rate within it is the fault's.
    """
    if bad > 1 and bad * (spanned / among) ** (bad - 1) < 0.001:
        return bad - 1, spanned - 1
    return bad, among
