"""What an agent's past weeks say of when its next item is due, and of how many should have come. It does no I/O.

Time is counted in slots of a quarter of an hour. A moment is compared with the same time on earlier days.
"""

from __future__ import annotations

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import NamedTuple

_SLOT_SECONDS = 900
HOUR, DAY = 4, 96
DAYS_NEEDED = 3
_DAYS_KEPT = 29
_SLACK = HOUR  # a job may run this much earlier or later, as it does when the clocks change
_GRACE = 2
_WINDOWS = (2 * HOUR, DAY + 3 * HOUR)  # the second holds a nightly job's run even if that is late
_MANY = 40  # items; with fewer, a shortfall may be chance
_FAR_FEWER = 1 / 4


def slot_of(moment: datetime) -> int:
    return int(moment.timestamp() // _SLOT_SECONDS)


def start_of(slot: int) -> datetime:
    return datetime.fromtimestamp(slot * _SLOT_SECONDS, UTC)


class Volume(NamedTuple):
    since: int
    seen: int
    expected: int  # the least that comparable days had


class Rhythm:
    """`counts` holds the items of each slot from `first` to the last that had any."""

    def __init__(self, first: int, counts: list[int]) -> None:
        self.first, self.counts = first, counts
        self._active = [first + at for at, count in enumerate(counts) if count]
        self._totals = [0, *accumulate(counts)]

    def plus(self, slots: Iterable[int]) -> Rhythm:
        found = dict(enumerate(self.counts, self.first))
        for slot in slots:
            found[slot] = found.get(slot, 0) + 1
        last = max(found)
        first = max(min(found), last - _DAYS_KEPT * DAY)
        return Rhythm(first, [found.get(slot, 0) for slot in range(first, last + 1)])

    def without(self, other: Rhythm) -> Rhythm:
        counts = [max(0, n - other.between(slot, slot + 1)) for slot, n in enumerate(self.counts, self.first)]
        return Rhythm(self.first, counts)

    def between(self, start: int, end: int) -> int:
        start, end = (max(0, min(len(self.counts), slot - self.first)) for slot in (start, end))
        return self._totals[end] - self._totals[start]

    def due(self, heard: int) -> int | None:
        """The slot by which an item should have come, if none has since `heard`. None while it is still learning."""
        days = range(1, min(_DAYS_KEPT, (heard - self.first + _SLACK) // DAY + 1))
        if len(days) < DAYS_NEEDED:
            return None
        waits = {day: self._wait(heard - day * DAY) for day in days}
        alike = _comparable(waits, lambda one, other: abs(one - other) < DAY / 2)
        longest = alike[-2] if len(alike) >= 8 else alike[-1]  # one of those days may have had an outage
        caution = 3 if len(alike) >= 8 else 6 if len(alike) >= 5 else 12
        return heard + 1 + _GRACE + longest + caution * (longest - alike[0]) + longest // 24

    def shortfall(self, now: int, not_before: int) -> Volume | None:
        """The latest hours, or the latest day, if far fewer items came in them than on any comparable day."""
        for start in (now - window for window in _WINDOWS if now - window >= not_before):
            volume = self.volume(start, now)
            if volume.expected >= _MANY and 0 < volume.seen < _FAR_FEWER * volume.expected:
                return volume
        return None

    def is_back(self, now: int, since: int, shortfall: Volume) -> bool:
        """Whether half as many as usual are coming again, after a shortfall that was noticed at `since`."""
        if 2 * self.between(max(since, now - (since - shortfall.since)), now) >= shortfall.expected:
            return True
        for window in _WINDOWS:
            volume = self.volume(max(since, now - window), now)
            told = volume.expected >= _MANY / 4 or now - volume.since >= DAY
            if told and volume.seen and 2 * volume.seen >= volume.expected:
                return True
        return False

    def volume(self, start: int, end: int) -> Volume:
        """Nothing is expected where earlier days disagree widely."""
        days = range(1, min(_DAYS_KEPT, (start - self.first) // DAY + 1))
        expected = 0
        if len(days) >= DAYS_NEEDED:
            counts = {
                day: min(
                    self.between(start - back, end - back)
                    for back in range(day * DAY - _SLACK, day * DAY + _SLACK + 1, 2)
                )
                for day in days
            }
            alike = _comparable(counts, lambda one, other: max(one, other) <= 2 * min(one, other))
            least = alike[1] if len(alike) >= 8 else alike[0]
            same_weekday = [count for day, count in counts.items() if not day % 7]
            expected = min(least, max(same_weekday, default=least)) if 2 * least >= statistics.median(alike) else 0
        return Volume(start, self.between(start, end), expected)

    def _wait(self, slot: int) -> int:
        """The longest wait for an item, from about that time."""
        start = max(0, bisect_left(self._active, slot - _SLACK) - 1)
        near = self._active[start : bisect_right(self._active, slot + _SLACK) + 1]
        return max((max(0, after - max(before, slot - _SLACK) - 1) for before, after in pairwise(near)), default=0)


def _comparable(by_day: dict[int, int], is_like: Callable[[float, float], bool]) -> list[int]:
    """The values in order. Once there are two weeks of them, it leaves out the weekdays that are unlike today's."""
    if len(by_day) < 14:
        return sorted(by_day.values())
    weekdays = [[value for day, value in by_day.items() if day % 7 == weekday] for weekday in range(7)]
    today = statistics.median(weekdays[0])
    return sorted(value for values in weekdays if is_like(statistics.median(values), today) for value in values)
