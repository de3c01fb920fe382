"""Whole numbers, packed so that those past a threshold can be counted without unpacking them."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from papayya.core.conditions import Threshold


def pack(numbers: Iterable[int]) -> bytes:
    """The distinct numbers in order, and then how many numbers come before each, and after the last."""
    values, times = zip(*sorted(Counter(numbers).items()), strict=True)
    return array("I", [*values, *accumulate(times, initial=0)]).tobytes()


def count_past(packed: bytes, condition: Threshold) -> int:
    numbers = memoryview(packed).cast("I")
    values, before = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    if condition.ceiling:
        return before[-1] - before[bisect_right(values, condition.threshold)]
    return before[bisect_left(values, condition.threshold)]
