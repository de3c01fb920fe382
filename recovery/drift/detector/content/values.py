"""What a baseline learns of one field's values: their mix, and the range of its numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

_FEW, _KEPT = 48, 16  # past the first number of values, a field has many, and only the commonest are counted
_BLOCKS = 40
_RECORDS = 30  # of 200 numbers in no order, about 6 are the highest so far
_LARGEST = 1e30


@dataclass
class Values:
    items: float = 0  # that had the field
    counts: dict[str, float] = field(default_factory=dict)  # by bucket
    many: bool = False
    again: float = 0  # values that `counts` held already
    same: float = 0  # items whose value was that of the item before
    rises: float = 0  # numbers above all before them
    last: str = ""
    lows: list[float] = field(default_factory=list)  # of each block, rounded outwards to two digits
    highs: list[float] = field(default_factory=list)

    def add(self, values: Mapping[str, float | None]) -> None:
        self.items += 1
        self.same += self.last in values
        for bucket, number in values.items():
            self.again += bucket in self.counts
            self.counts[bucket] = self.counts.get(bucket, 0) + 1
            self.last = bucket
            if number is None or abs(number) > _LARGEST:
                continue
            if not self.lows or number < self.lows[0]:
                self.lows = [_rounded(number, up=False)]
            if not self.highs or number > self.highs[0]:
                self.highs, self.rises = [_rounded(number, up=True)], self.rises + 1
        self._prune()

    def absorb(self, block: Values) -> None:
        self.items, self.again, self.same = self.items + block.items, self.again + block.again, self.same + block.same
        for bucket, count in block.counts.items():
            self.counts[bucket] = self.counts.get(bucket, 0) + count
        self.many = self.many or block.many
        self.lows, self.highs = (self.lows + block.lows)[-_BLOCKS:], (self.highs + block.highs)[-_BLOCKS:]
        self._prune()

    def halve(self) -> None:
        self.items, self.again, self.same = self.items / 2, self.again / 2, self.same / 2
        self.counts = {bucket: round(count / 2, 3) for bucket, count in self.counts.items()}

    @property
    def uncounted(self) -> float:
        """How often a value may have come and yet not be in `counts`."""
        return self.again / (_KEPT / 2) if self.many else 0

    @property
    def run(self) -> float:
        """How many items in a row share a value, where that is far more than chance would give. Otherwise 0."""
        chance = min(1.0, sum((count / self.items) ** 2 for count in self.counts.values()))
        same = self.same / self.items
        return self.items / max(1, self.items - self.same) if same - chance > (1 - chance) / 3 else 0

    @property
    def is_rising(self) -> bool:
        """As a counter or a clock is, and so has no range."""
        return self.rises > _RECORDS

    @property
    def range(self) -> tuple[float, float] | None:
        """Half as wide again on each side, but not across zero."""
        if not self.lows or self.is_rising:
            return None
        outliers = len(self.lows) // 10
        low, high = sorted(self.lows)[outliers], sorted(self.highs)[-1 - outliers]
        margin = (high - low) / 2
        floor = max(low - margin, low / 2) if low >= 0 else low - margin
        return _rounded(floor, up=False), _rounded(high + margin, up=True)

    def _prune(self) -> None:
        if len(self.counts) > _FEW:
            self.counts = dict(sorted(self.counts.items(), key=lambda pair: -pair[1])[:_KEPT])
            self.many = True


@lru_cache(maxsize=256)
def _rounded(number: float, *, up: bool) -> float:
    if abs(number) < 1 / _LARGEST:
        return 0.0
    exponent = math.floor(math.log10(abs(number))) - 1
    digits = (math.ceil if up else math.floor)(round(number / 10.0**exponent, 9))
    return float(f"{digits}e{exponent}")
