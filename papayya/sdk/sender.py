"""Sending records and signals from a background thread, with bounded memory and a bounded wait at exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections import deque

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.record import Record
from papayya.core.text import counted
from papayya.core.validation import serialise
from papayya.sdk import config, context
from papayya.sdk.config import Connection
from papayya.sdk.notices import say, say_once
from papayya.sdk.spool import ITEMS, SIGNALS, Spool

QUEUE_BYTES = 16 * limits.MIB
EXIT_SECONDS = 3.0
_LINGER_SECONDS = 0.2  # for a batch to gather
_IDLE_SECONDS = 2.0  # between looks at the spool, which other processes write to
_LONGEST_PAUSE = 30.0

_senders: dict[Connection, Sender] = {}
_is_forked = _has_forked = _exiting = False


def send_record(connection: Connection, record: Record) -> None:
    try:
        text = serialise(record)
    except Refused as refusal:
        _sender(connection).lose(1, refusal.message)
    else:
        send(connection, ITEMS, text)


def send(connection: Connection, kind: str, text: str) -> None:
    sender = _sender(connection)
    sender.submit(kind, text)
    if _exiting:  # from an exit handler that runs after ours
        sender.close()


def flush(timeout: float = 10.0) -> bool:
    """Wait up to `timeout` seconds for all that was recorded to reach the server. The rest goes to the spool."""
    deadline = time.monotonic() + timeout
    results = [sender.flush(deadline) for sender in list(_senders.values())]
    return all(results)


def _sender(connection: Connection) -> Sender:
    return _senders.get(connection) or _senders.setdefault(connection, Sender(connection))


class Sender:
    def __init__(self, connection: Connection) -> None:
        from papayya.sdk import delivery  # here, not in the thread: a fork in the middle of an import never ends it

        self._delivery = delivery
        self.courier = delivery.Courier(connection)
        self.spool = Spool()
        self._lock = threading.RLock()  # the collector can end an item, and so submit it, at any point
        self._queue: deque[tuple[str, str]] = deque()
        self._bytes = 0
        self._flying: tuple[str, list[str]] = (ITEMS, [])
        self._lost = self._unreported = self._told = self._refused = 0
        self._pause = self._resume = 0.0
        self._wake = threading.Event()
        self._waiters: list[threading.Event] = []
        self._thread: threading.Thread | None = None
        self._stuck = self._closed = False
        self._trouble = ""
        # A pool's worker ends by `os._exit` or a signal, with no exit handlers, so nothing may wait in its memory.
        process = sys.modules.get("multiprocessing.process")
        self._fragile = _is_forked or bool(process and process.parent_process())
        for module in ("multiprocessing.util", "billiard.util"):
            if self._fragile and module in sys.modules:
                sys.modules[module].Finalize(None, self.close, exitpriority=0)

    def submit(self, kind: str, text: str) -> None:
        written = False
        if self._fragile:
            with contextlib.suppress(OSError):
                written = bool(self.spool.put(kind, [text]))
        if not written:
            with self._lock:
                self._queue.append((kind, text))
                self._bytes += len(text)
            if self._bytes > QUEUE_BYTES:
                self._spill()
        self._rouse()

    def lose(self, count: int, why: str) -> None:
        with self._lock:
            self._lost += count
            self._unreported += count
        say_once(f"Records are being lost: {why}")
        self._rouse()

    def flush(self, deadline: float) -> bool:
        done = threading.Event()
        self._waiters.append(done)
        self._resume = 0
        if self._rouse():
            done.wait(max(deadline - time.monotonic(), 0))
        else:  # no thread can start while the interpreter shuts down
            self.courier.timeout = max((deadline - time.monotonic()) / 2, 0.05)
            self._round()
        self._stuck = not done.is_set()
        if self._stuck:
            with self._lock:
                (kind, flying), self._flying = self._flying, (ITEMS, [])
            self._keep(kind, list(flying))  # it may arrive as well; the server knows a resend
        self._spill()
        return not self._stuck and not self._trouble and not self.spool.entries()

    def close(self, deadline: float | None = None) -> None:
        patience = 0 if self._closed and (self._stuck or self._trouble) else EXIT_SECONDS
        self._closed = True
        self.flush(deadline or time.monotonic() + patience)
        with self._lock:
            unreported, self._unreported = self._unreported, 0
        if unreported:
            with contextlib.suppress(OSError):
                self.spool.note_loss(unreported)
        if self._lost > self._told:
            self._told = self._lost
            say(f"{counted(self._lost, 'record')} lost in this process.")
        waiting = sum(entry.messages for entry in self.spool.entries() if entry.kind in (ITEMS, SIGNALS))
        if waiting and (self._stuck or self._trouble):
            say_once(
                f"{counted(waiting, 'record')} not sent yet, and kept in the spool, {self.spool.folder}. "
                "The next process that records will send them, and so will `papayya spool flush`."
            )

    def _rouse(self) -> bool:
        if self._thread is None:
            with self._lock:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._serve, name="papayya-sender", daemon=True)
                    try:
                        self._thread.start()
                    except RuntimeError:
                        self._thread = None
                        return False
        if self._waiters or not self._wake.is_set():
            self._wake.set()
        return True

    def _serve(self) -> None:
        while True:
            self._wake.wait(_IDLE_SECONDS)
            gathered = time.monotonic() + _LINGER_SECONDS
            while not self._waiters and self._bytes < self._delivery.BATCH_BYTES and time.monotonic() < gathered:
                time.sleep(0.02)
            self._wake.clear()
            self._round()

    def _round(self) -> None:
        waiters = self._waiters[:]
        try:
            if waiters or time.monotonic() >= self._resume:
                self._deliver(patient=bool(waiters))
                self._pause, self._trouble = 0, ""
        except Exception as error:
            self._trouble = str(error)
            self._pause = min(max(self._pause * 2, 1, getattr(error, "wait", 0)), _LONGEST_PAUSE)
            self._resume = time.monotonic() + self._pause
            say_once(f"{self.courier.connection.base_url} is not taking records ({error}). They go to the spool.")
        if self._trouble:
            self._spill(unless_lost=not waiters)
        for waiter in waiters:
            self._waiters.remove(waiter)
            waiter.set()

    def _deliver(self, *, patient: bool) -> None:
        try:
            while self._take():
                self.courier.send(*self._flying)
            if not context.verifying():
                while not self.courier.drain(self.spool, time.monotonic() + 1) and patient:
                    time.sleep(0.02)
        finally:
            with self._lock:
                (kind, unsent), self._flying = self._flying, (ITEMS, [])
                self._queue.extendleft((kind, text) for text in reversed(unsent))
                self._bytes += sum(map(len, unsent))
                refused, self._refused = self.courier.refused.total() - self._refused, self.courier.refused.total()
                self._lost += refused
                self._unreported += refused
        if count := self._unreported:
            self.courier.report_loss(count)
            with self._lock:
                self._unreported = max(self._unreported - count, 0)

    def _take(self) -> bool:
        """Move a batch of the oldest message's kind from the queue to `_flying`."""
        with self._lock:
            if not self._queue:
                return False
            kind, batch, others, size = self._queue[0][0], [], [], 0
            while self._queue and len(batch) < limits.BATCH_ITEMS and size < self._delivery.BATCH_BYTES:
                entry = self._queue.popleft()
                if entry[0] == kind:
                    batch.append(entry[1])
                    size += len(entry[1])
                else:
                    others.append(entry)
            self._queue.extendleft(reversed(others))
            self._bytes -= size
            self._flying = (kind, batch)
            return True

    def _spill(self, *, unless_lost: bool = False) -> None:
        """Move the queue to the spool. With `unless_lost`, what cannot be written stays in memory while it fits."""
        with self._lock:  # held throughout, so that an exit never finds messages in neither place
            queued, self._queue, self._bytes = self._queue, deque(), 0
            for kind in (ITEMS, SIGNALS):
                texts = [text for its_kind, text in queued if its_kind == kind]
                self._keep(kind, texts, unless_lost=unless_lost)

    def _keep(self, kind: str, texts: list[str], *, unless_lost: bool = False) -> None:
        batch: list[str] = []
        size = 0
        for position, text in enumerate(texts, 1):
            batch.append(text)
            size += len(text)
            if position < len(texts) and len(batch) < limits.BATCH_ITEMS and size < self._delivery.BATCH_BYTES:
                continue
            try:
                if dropped := len(batch) - self.spool.put(kind, batch):
                    self.lose(dropped, f"the spool, {self.spool.folder}, is full. Raise PAPAYYA_SPOOL_MAX_MB.")
            except OSError as error:
                if unless_lost:
                    self._queue.extend((kind, kept) for kept in batch)
                    self._bytes += size
                else:
                    self.lose(len(batch), f"{self.spool.folder}: {error.strerror}. Set PAPAYYA_SPOOL_DIR.")
            batch, size = [], 0


def _at_exit() -> None:
    global _exiting
    _exiting = True
    with contextlib.suppress(Exception):
        has_workers = _has_forked or "multiprocessing.pool" in sys.modules
        if has_workers and not _senders and not context.verifying():
            if (connection := config.connection()) and Spool().entries():
                _sender(connection)  # for what its workers left behind
    deadline = time.monotonic() + EXIT_SECONDS
    for sender in list(_senders.values()):
        sender.close(deadline)


def _in_child() -> None:
    global _is_forked
    _is_forked = True
    _senders.clear()  # their threads are gone, and what they hold is the parent's to send


def _in_parent() -> None:
    global _has_forked
    _has_forked = True


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child, after_in_parent=_in_parent)
