"""Run one agent in a warm child process: work goes in, records come out, and one item's fate is its own."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from papayya.core.record import Error, Record
from papayya.sdk.executor.child import failed_record, timeout_error
from papayya.sdk.executor.process import Child, Launch
from papayya.sdk.work import Work

LOAD_SECONDS = 120.0
GRACE_SECONDS = 5.0  # how long past an item's limit the child has to report the timeout itself
_BARREN_CHILDREN = 3  # this many may die in a row without starting an item
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM)


class Progress(NamedTuple):
    records: list[Record]
    returned: list[str]  # recalled before they started


class Executor:
    """Every submitted item comes out of `poll` once: as a record or, after `recall`, as returned.

    One thread at a time may use it.
    """

    def __init__(self, launch: Launch) -> None:
        self.broken: Error | None = None  # why the agent cannot run at all; every item then fails with this
        self._launch = launch
        self._declared = 1  # the agent's own concurrency, once it has loaded
        self._slots: int | None = None
        self._max_duration: float | None = None
        self._redacts = False
        self._waiting: dict[str, Work] = {}
        self._suspects: dict[str, Work] = {}  # they were running when a child died, and now run one at a time
        self._progress = Progress([], [])
        self._barren = 0
        self._child: Child | None = None
        self._forget_child()

    def _forget_child(self) -> None:
        self._child = None
        self._sent: dict[str, Work] = {}
        self._started: dict[str, float] = {}
        self._redacted: dict[str, Any] = {}  # for each started item, what a record may hold of its input
        self._loading_since: float | None = None
        self._on_trial = False  # what was sent is one suspect
        self._retired = False  # it holds a thread that timed out
        self._killed = False

    @property
    def concurrency(self) -> int:
        return min(self._declared, self._slots or self._declared)

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self._suspects) + len(self._sent)

    @property
    def recovering(self) -> bool:
        """New work would have to wait for a crash or a timeout to be cleared up."""
        return bool(self._suspects) or self._retired or (self._on_trial and bool(self._sent))

    def limit(self, slots: int) -> None:
        """From now on, start an item only while fewer than `slots` are running."""
        if max(1, slots) != self._slots:  # whoever has no slot has no item either
            self._slots = max(1, slots)
            if self._child:
                self._child.send("limit", self._slots)

    def submit(self, works: Iterable[Work]) -> None:
        self._waiting.update((work["id"], work) for work in works)
        if self._child:
            self._listen(0)  # it may have died while idle
        self._dispatch()

    def recall(self) -> None:
        """Ask for the items that have not started."""
        self._progress.returned.extend(self._waiting)
        self._waiting.clear()
        if self._child and len(self._sent) > len(self._started) and not self._on_trial:
            self._child.send("recall")

    def poll(self, timeout: float) -> Progress:
        """What has happened, after waiting up to `timeout` for news from the child."""
        if any(self._progress):
            timeout = 0
        if self._child:
            self._listen(timeout)
            self._enforce_deadlines()
        else:
            time.sleep(timeout)
        self._dispatch()
        progress, self._progress = self._progress, Progress([], [])
        return progress

    def close(self) -> None:
        """Kill the child, and drop whatever is unfinished."""
        if self._child:
            self._child.close()
        self._forget_child()
        self._waiting.clear()
        self._suspects.clear()

    def _dispatch(self) -> None:
        if not (self._waiting or self._suspects):
            return
        if self._child is None and not self.broken:
            self._start()
        if self.broken:
            for works in (self._suspects, self._waiting):
                self._progress.records.extend(failed_record(work, self.broken) for work in works.values())
                works.clear()
            return
        if self._loading_since or self._retired or self._killed or (self._on_trial and self._sent):
            return
        self._on_trial = bool(self._suspects)
        if self._on_trial:
            batch = [self._suspects.pop(next(iter(self._suspects)))]
        else:
            batch, self._waiting = list(self._waiting.values()), {}
        self._sent.update((work["id"], work) for work in batch)
        assert self._child is not None
        self._child.send("run", batch)

    def _start(self) -> None:
        try:
            self._child = Child(self._launch)
        except OSError as error:
            message = f"Could not start {self._launch.python}: {error.strerror}. Check PAPAYYA_AGENT_PYTHON."
            self.broken = {"type": type(error).__name__, "category": "code", "message": message}
        else:
            self._loading_since = time.monotonic()
            self._barren += 1
            if self._slots:
                self._child.send("limit", self._slots)

    def _listen(self, timeout: float) -> None:
        assert self._child is not None
        for kind, body in self._child.receive(timeout):
            if self._child:
                self._hear(kind, body)

    def _hear(self, kind: str, body: Any) -> None:
        if kind == "started":
            id, self._redacted[id] = body
            self._started[id] = time.monotonic()
            self._barren = 0
        elif kind in ("finished", "timed_out"):
            del self._sent[body["id"]], self._started[body["id"]], self._redacted[body["id"]]
            self._progress.records.append(body)
            self._retired |= kind == "timed_out"
        elif kind == "returned":
            for id in body:
                del self._sent[id]
            self._progress.returned.extend(body)
        elif kind == "ready":
            self._declared, self._max_duration = body["concurrency"], body["max_duration_seconds"]
            self._redacts, self._loading_since = body["redacts"], None
        elif kind == "unloadable":
            self.broken = body
        elif kind == "exited":
            self._bury(body)

    def _enforce_deadlines(self) -> None:
        if self._child is None or self._killed:
            return
        if self._loading_since and time.monotonic() - self._loading_since > LOAD_SECONDS:
            message = f"Importing the agent took over {LOAD_SECONDS:g} s. Move the slow work into the agent's function."
            self.broken = {"type": "TimeoutError", "category": "timeout", "message": message}
        # A retired child first finishes its other items, so that old and new together never exceed `concurrency`.
        if self.broken or (self._retired and not self._started) or self._overdue():
            self._killed = True
            self._child.kill()

    def _overdue(self) -> bool:
        oldest = next(iter(self._started.values()), None)
        return bool(oldest and self._max_duration and time.monotonic() - oldest > self._max_duration + GRACE_SECONDS)

    def _bury(self, status: int) -> None:
        running = [self._sent.pop(id) for id in self._started]
        # Running alone proves little if someone else killed the process, or if a timed-out thread was still in it.
        doubt = self._retired or (status in _FROM_OUTSIDE and not self._killed)
        if len(running) == 1 and (self._on_trial or not doubt):
            error = timeout_error(self._max_duration or 0) if self._killed else self._death(status, "ran this item")
            id = running[0]["id"]
            record = failed_record(running[0], error, seconds=time.monotonic() - self._started[id])
            self._progress.records.append(record | self._redacted[id])
        else:
            self._suspects.update((work["id"], work) for work in running)
        if self._barren >= _BARREN_CHILDREN and not self.broken:
            self.broken = self._death(status, "imported the agent")
        (self._suspects if self._on_trial else self._waiting).update(self._sent)
        self._forget_child()

    def _death(self, status: int, doing: str) -> Error:
        assert self._child is not None
        how = f"exited with status {status}"
        if status < 0:
            how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        hint = " It may have run out of memory." if status == -signal.SIGKILL else ""
        message = f"The agent's process {how} while it {doing}.{hint}"
        error: Error = {"type": "ProcessDied", "category": "code", "message": message}
        if not self._redacts and (printed := self._child.last_output()):  # the hook has not seen what was printed
            error["traceback"] = printed
            error["message"] += " Its last output is in the traceback."
        return error
