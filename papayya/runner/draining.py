"""What a Celery worker does with the queue: it takes the waiting versions in turn, and runs each in a child process.

A version never waits long for a free worker. If none takes it, a busy one runs it as well, on a further thread.
"""

from __future__ import annotations

import logging
import mmap
import os
import threading
import time
from collections.abc import Callable

from django.db import connection

from papayya.runner import jobs, workspaces
from papayya.runner.queue import Lease
from papayya.sdk.executor.drain import drain

EARLY_SECONDS = 1.0  # a version is taken this long before its paced item is due
PATIENCE_SECONDS = 1.0  # a free worker has this long to take a version, before a busy one does
MOST_AT_ONCE = 16  # the leases of one process, past which versions take turns
TURN_SECONDS = 10.0
_LOOK_SECONDS = 0.5
_TASK_SECONDS = 600.0
_HELPING_SECONDS = 60.0  # a task that helps another worker then returns, so that other tasks get its place
_CORES = os.cpu_count() or 1  # more children of one version, from one process, would only take memory

stopping = mmap.mmap(-1, 1)  # shared memory, so that the forked processes of a prefork worker see it too
logger = logging.getLogger(__name__)
_draining: list[int] = []  # the version of each lease of this process


class Drainer:
    """One task's work. `recruit` asks for another worker."""

    def __init__(self, recruit: Callable[[], None]) -> None:
        self._recruit = recruit
        self._threads: list[threading.Thread] = []
        self._unattended: dict[int, float] = {}  # since when each version has been seen without a worker
        self._adopting = threading.Lock()

    def run(self) -> bool:
        """Returns whether there was anything to do."""
        until, last = time.monotonic() + _TASK_SECONDS, 0
        try:
            while not stopping[0] and time.monotonic() < until and (waiting := _waiting()):
                last = min(waiting, key=lambda pk: (waiting[pk], pk <= last, pk))
                if waiting[last]:
                    until = min(until, time.monotonic() + _HELPING_SECONDS)
                _draining.append(last)
                self._drain(last, until, recruit=len(waiting) > 1)
        finally:
            for thread in self._threads:  # the list may grow meanwhile
                thread.join()
        return bool(last)

    def _drain(self, version: int, until: float, *, recruit: bool = False) -> None:
        try:
            if lease := Lease.take(version):
                if recruit:
                    self._recruit()
                try:
                    with workspaces.executor_for(lease.version) as executor:
                        drain(lease, executor, should_stop=self._lookout(version, until))
                finally:
                    lease.end()
        finally:
            _draining.remove(version)

    def _lookout(self, version: int, until: float) -> Callable[[], bool]:
        began = looked = time.monotonic()
        recruited = False

        def should_stop() -> bool:
            nonlocal looked, recruited
            now = time.monotonic()
            if stopping[0]:
                return True
            if now - looked > _LOOK_SECONDS:
                looked, waiting = now, jobs.waiting_versions(EARLY_SECONDS)
                if version in waiting and not recruited:
                    recruited = True
                    self._recruit()
                left = self._adopt([pk for pk, workers in waiting.items() if not workers and pk != version])
                if left and now - began > TURN_SECONDS:
                    return True
            return now > until

        return should_stop

    def _adopt(self, unattended: list[int]) -> bool:
        """Run those that have waited long enough, each on a thread. Returns whether any is left for want of room."""
        now = time.monotonic()
        with self._adopting:
            self._unattended = {pk: self._unattended.get(pk, now) for pk in unattended}
            for version, since in sorted(self._unattended.items(), key=lambda entry: entry[1]):
                if now - since < PATIENCE_SECONDS:
                    break
                if len(_draining) >= MOST_AT_ONCE:
                    return True
                del self._unattended[version]
                _draining.append(version)
                thread = threading.Thread(target=self._drain_aside, args=(version,), daemon=True)
                thread.start()
                self._threads.append(thread)
        return False

    def _drain_aside(self, version: int) -> None:
        try:
            self._drain(version, time.monotonic() + _TASK_SECONDS)
        except Exception:
            logger.exception("Executing a version failed. Its items are queued again.")
        finally:
            connection.close()


def _waiting() -> dict[int, int]:
    waiting = jobs.waiting_versions(EARLY_SECONDS)
    return {pk: workers for pk, workers in waiting.items() if not workers or _draining.count(pk) < _CORES}
