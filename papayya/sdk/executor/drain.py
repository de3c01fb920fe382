"""The loop between a queue of items and an executor. The queue may be a database, or a server far away."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Protocol

from papayya.core import limits
from papayya.core.record import Record
from papayya.sdk.executor.executor import Executor
from papayya.sdk.work import Work

AHEAD_SECONDS = 0.2  # a claimed item can no longer be paused or cancelled, so only this much work is claimed early
_GATHER_SECONDS = 0.05  # how long a record may wait for others to share its transaction
_STALL_SECONDS = 1.0  # items that were claimed early are given back when nothing has finished for this long
_LOOK_SECONDS = 0.25  # how often a busy drainer with room looks for new items
_LINGER_SECONDS = 2.0  # an idle drainer waits for a paced item that is due within this


class Queue(Protocol):
    """The items of one version of one agent, as one lease sees them."""

    renew_seconds: float
    slots: int  # how many items may run at once; `claim` and `renew` change it as other workers come and go

    def claim(self, limit: int) -> list[Work]:
        """Up to `limit` items that may start now."""

    def next_due(self) -> float | None:
        """Seconds until `claim` would give more, if that is known. Asked when a claim comes up short."""

    def renew(self) -> bool:
        """Extend the lease on everything claimed. False means that it is lost, and others have the items."""

    def wind_down(self) -> None:
        """Nothing more will be claimed, so each slot may go to another worker as its item finishes."""

    def record(self, records: list[Record]) -> None: ...

    def give_back(self, ids: list[str]) -> None:
        """These never started."""


def drain(queue: Queue, executor: Executor, *, should_stop: Callable[[], bool] = lambda: False) -> int:
    """Run items until none is left, or until `should_stop` and those in flight have finished. Returns how many ran.

    If the lease is lost, or anything is raised, the child is killed: its items are now someone else's to run.
    """
    try:
        return _Drain(queue, executor, should_stop).run()
    except BaseException:
        executor.close()
        raise


class _Drain:
    def __init__(self, queue: Queue, executor: Executor, should_stop: Callable[[], bool]) -> None:
        self._queue = queue
        self._executor = executor
        self._should_stop = should_stop
        self._finished_at = time.monotonic()
        self._ahead = 0  # how many items may be claimed at once, if that is more than `concurrency`
        self._stopping = False
        self._quick = False  # the latest items took less than AHEAD_SECONDS each
        self._claim_at = 0.0
        self._due_soon = False
        self._recorded = 0

    def run(self) -> int:
        renewed = time.monotonic()
        while True:
            if time.monotonic() - renewed >= self._queue.renew_seconds:
                renewed = time.monotonic()
                if not self._queue.renew():
                    self._executor.close()
                    return self._recorded
                self._executor.limit(self._queue.slots)
            if self._should_stop():
                self._stopping = True
                self._queue.wind_down()
            if self._stopping or self._stalled():
                self._executor.recall()
            if not self._stopping:
                self._claim()
            busy = self._executor.unfinished or self._executor.recovering
            idle = not busy and (self._stopping or not self._due_soon)
            if not self._collect(wait=not idle) and idle:
                return self._recorded

    def _stalled(self) -> bool:
        executor = self._executor
        if executor.recovering:
            return True
        if executor.unfinished <= executor.concurrency:
            return False
        return not self._quick or time.monotonic() - self._finished_at > _STALL_SECONDS

    def _claim(self) -> None:
        executor = self._executor
        window = max(executor.concurrency, self._ahead)
        room = min(window - executor.unfinished, limits.BATCH_ITEMS)
        early = time.monotonic() < self._claim_at and (executor.unfinished or self._due_soon)
        if room <= 0 or early or executor.recovering:
            return
        works = self._queue.claim(room)
        executor.limit(self._queue.slots)
        executor.submit(works)
        self._due_soon, self._claim_at = False, 0.0
        if len(works) < room:
            due = self._queue.next_due()
            self._due_soon = due is not None and due <= _LINGER_SECONDS
            self._claim_at = time.monotonic() + (_LOOK_SECONDS if due is None else min(due, _LOOK_SECONDS))

    def _collect(self, *, wait: bool) -> bool:
        executor = self._executor
        until_claim = self._claim_at - time.monotonic()
        timeout = min(until_claim if until_claim > 0 else _LOOK_SECONDS, self._queue.renew_seconds)
        if self._due_soon and until_claim <= 0 and executor.unfinished < executor.concurrency:
            timeout = min(timeout, 0.01)
        records, returned = executor.poll(timeout if wait else 0)
        # Nothing is claimed early for a slow agent, so its threads stand idle while records gather.
        patience = _GATHER_SECONDS if self._quick else min(_GATHER_SECONDS, _mean_seconds(records) / 25)
        deadline = time.monotonic() + patience
        while records and executor.unfinished and (left := deadline - time.monotonic()) > 0:
            more = executor.poll(left)
            records += more.records
            returned += more.returned
        if returned:
            self._queue.give_back(returned)
        if records:
            self._queue.record(records)
            self._recorded += len(records)
            self._adapt(records)
        return bool(records or returned)

    def _adapt(self, records: list[Record]) -> None:
        """By the child's own speed. By the clock, a slow queue would get ever smaller batches, and so slow further."""
        seconds = max(_mean_seconds(records), 1e-6)
        self._finished_at, self._quick = time.monotonic(), seconds < AHEAD_SECONDS
        fits = int(self._executor.concurrency * AHEAD_SECONDS / seconds)
        self._ahead = min(fits, max(self._ahead, 2 * len(records)), limits.BATCH_ITEMS)


def _mean_seconds(records: list[Record]) -> float:
    return sum(record.get("duration_ms", 0) for record in records) / 1000 / max(len(records), 1)
