"""Messages on their way to the server: sent from a background thread, within bounded memory, or else spooled."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

from papayya.core import limits
from papayya.core.text import counted
from papayya.sdk import context
from papayya.sdk.config import Connection
from papayya.sdk.notices import say, say_once
from papayya.sdk.sending.delivery import BATCH_BYTES, Courier
from papayya.sdk.sending.spool import ITEMS, LOST, SIGNALS, Entry, Spool

QUEUE_BYTES = 16 * limits.MIB
SIGNAL_SECONDS = 0.9
_LINGER_SECONDS = 0.2  # for a batch to gather
_IDLE_SECONDS = 2.0  # between looks at the spool, which other processes write to
_LONGEST_PAUSE = 30.0


class Outboxes:
    """Signals have a thread of their own, so that none waits behind a batch. Only the items' thread reads the spool."""

    def __init__(self, connection: Connection, *, fragile: bool) -> None:
        self.items = Items(connection, fragile)
        self.signals = Signals(connection, fragile, self.items)
        self._given_up = False
        self._told = 0

    def flush(self, deadline: float) -> bool:
        self.signals.flush(deadline)
        return self.items.flush(deadline)

    def close(self, deadline: float) -> None:
        items = self.items
        self._given_up = not self.flush(time.monotonic() if self._given_up else deadline)
        if unreported := items.take_unreported():
            with contextlib.suppress(OSError):
                items.spool.note_loss(unreported)
        if items.lost > self._told:
            self._told = items.lost
            say(f"This process lost {counted(items.lost, 'record')}.")
        left = filter(items.spool.is_own, items.spool.entries()) if self._given_up else ()
        if waiting := sum(entry.messages for entry in left if entry.kind != LOST):
            say_once(
                f"The spool, {items.spool.folder}, holds {counted(waiting, 'record')} not yet sent. "
                "The next process that records with this key will send them, and so will `papayya spool flush`."
            )


class _Outbox:
    """A queue with a thread. With `fragile`, the process may end without warning, so messages are spooled first."""

    def __init__(self, connection: Connection, fragile: bool) -> None:
        self.courier, self.spool, self.fragile = Courier(connection), Spool(connection), fragile
        self._lock = threading.RLock()  # the collector can end an item, and so submit it, at any point
        self._bytes = 0
        self._wake = threading.Event()
        self._waiters: list[tuple[float, threading.Event]] = []
        self._thread: threading.Thread | None = None

    def rouse(self) -> bool:
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="papayya-sender", daemon=True)
                try:
                    self._thread.start()
                except RuntimeError:  # the interpreter is shutting down
                    self._thread = None
                    return False
        if not self._wake.is_set():
            self._wake.set()
        return True

    def _finish_by(self, deadline: float) -> bool:
        """Have one whole round made, and wait for it until `deadline`."""
        if (left := deadline - time.monotonic()) <= 0:
            return False
        done = threading.Event()
        self._waiters.append((deadline, done))
        if self.rouse():
            return done.wait(left)
        self.courier.timeout = min(self.courier.timeout, left / 2)
        self._round(deadline)
        return True

    def _serve(self) -> None:
        while True:
            self._wake.wait(_IDLE_SECONDS)
            self._gather()
            self._wake.clear()
            waiters = self._waiters[:]
            self._round(max((deadline for deadline, _ in waiters), default=None))
            for waiter in waiters:
                self._waiters.remove(waiter)
                waiter[1].set()

    def _gather(self) -> None:
        pass

    def _round(self, deadline: float | None) -> None:
        """Send what there is. With a `deadline`, somebody is waiting."""
        raise NotImplementedError

    def _write_ahead(self, kind: str, text: str) -> Entry | None:
        try:
            return self.spool.put(kind, [text]) if self.fragile else None
        except OSError:
            return None


class Items(_Outbox):
    def __init__(self, connection: Connection, fragile: bool) -> None:
        super().__init__(connection, fragile)
        self.lost = self._unreported = 0
        self._queue: deque[str] = deque()
        self._flying: list[str] = []
        self._pause = self._resume = 0.0

    def submit(self, text: str) -> None:
        if not self._write_ahead(ITEMS, text):
            with self._lock:
                self._queue.append(text)
                self._bytes += len(text)
                if self._bytes > QUEUE_BYTES:
                    self._spill()
        self.rouse()

    def lose(self, count: int, why: str = "") -> None:
        with self._lock:
            self.lost += count
            self._unreported += count
        if why:
            say_once(f"Records are being lost: {why}")

    def take_unreported(self) -> int:
        with self._lock:
            count, self._unreported = self._unreported, 0
        return count

    def flush(self, deadline: float) -> bool:
        finished = self._finish_by(deadline)
        with self._lock:
            self._land()  # a batch in flight may arrive as well; the server knows a resend
            unsent = bool(self._queue)
            self._spill()
        return finished and not unsent and not self._pause

    def keep(self, kind: str, texts: list[str]) -> None:
        """Put `texts` in the spool, or count them as lost."""
        try:
            entry = self.spool.put(kind, texts)
        except OSError as error:
            self.lose(len(texts), f"{self.spool.folder}: {error.strerror}. Set PAPAYYA_SPOOL_DIR to a writable folder.")
            return
        if dropped := len(texts) - (entry.messages if entry else 0):
            self.lose(dropped, f"the spool, {self.spool.folder}, is full. Raise PAPAYYA_SPOOL_MAX_MB.")

    def _gather(self) -> None:
        gathered = time.monotonic() + _LINGER_SECONDS
        while not self._waiters and self._bytes < BATCH_BYTES and time.monotonic() < gathered:
            if self._wake.is_set():
                time.sleep(0.02)
            else:
                return

    def _round(self, deadline: float | None) -> None:
        try:
            if deadline or time.monotonic() >= self._resume:
                self._deliver(deadline)
                self._pause = 0
        except Exception as error:
            self._pause = min(max(self._pause * 2, 1, getattr(error, "wait", 0)), _LONGEST_PAUSE)
            self._resume = time.monotonic() + self._pause
            say_once(f"{self.courier.connection.base_url} is not taking records ({error}). They will wait on disk.")
        if self._pause and self.spool.is_writable():  # otherwise they wait in memory, for as long as they fit
            self._spill()

    def _deliver(self, deadline: float | None) -> None:
        try:
            while True:
                with self._lock:
                    self._flying = batch = self._batch()
                if not batch:
                    break
                self.courier.send(ITEMS, batch)
            # A second at a time, so that a long backlog does not hold up new records.
            leave = 0 if deadline else SIGNAL_SECONDS
            while not context.verifying() and not self.courier.drain(self.spool, time.monotonic() + 1, leave=leave):
                if deadline is None or time.monotonic() > deadline:
                    self._wake.set()
                    break
                time.sleep(0.02)
        finally:
            self._land()
            self.lose(self.courier.take_refused())
        if count := self._unreported:
            self.courier.report_loss(count)
            with self._lock:
                self._unreported = max(self._unreported - count, 0)

    def _batch(self) -> list[str]:
        batch: list[str] = []
        size = 0
        while self._queue and len(batch) < limits.BATCH_ITEMS and size < BATCH_BYTES:
            batch.append(self._queue.popleft())
            size += len(batch[-1])
        self._bytes -= size
        return batch

    def _land(self) -> None:
        """Put back what the server has not answered for."""
        with self._lock:
            unsent, self._flying = self._flying[:], []
            self._queue.extendleft(reversed(unsent))
            self._bytes += sum(map(len, unsent))

    def _spill(self) -> None:
        with self._lock:  # held throughout, so that an exit never finds messages in neither place
            while batch := self._batch():
                self.keep(ITEMS, batch)


class _Signal(NamedTuple):
    text: str
    future: Future[Any]
    spooled: Entry | None


class Signals(_Outbox):
    def __init__(self, connection: Connection, fragile: bool, items: Items) -> None:
        super().__init__(connection, fragile)
        self.courier.timeout = SIGNAL_SECONDS
        self._items = items
        self._queue: deque[_Signal] = deque()  # the first stays in it while it is being sent

    def submit(self, text: str, future: Future[Any]) -> None:
        signal = _Signal(text, future, self._write_ahead(SIGNALS, text))
        with self._lock:
            self._queue.append(signal)
            self._bytes += len(text) + 2_000  # a future is not small
        if self._bytes > QUEUE_BYTES:
            self._spill()
        self.rouse()

    def flush(self, deadline: float) -> None:
        if self._queue:
            self._finish_by(deadline)
        self._spill()

    def _round(self, deadline: float | None) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    return
                signal = self._queue[0]
            try:
                self.courier.send(SIGNALS, [signal.text])
                if signal.spooled:
                    self.spool.remove(signal.spooled)
            except Exception:
                self._spill()
                return
            if refused := self.courier.take_refused():
                self._items.lose(refused)
            with self._lock:
                if not self._queue or self._queue[0] is not signal:
                    continue  # spooled meanwhile
                self._bytes -= len(self._queue.popleft().text) + 2_000
            signal.future.set_result(self.courier.answer)

    def _spill(self) -> None:
        with self._lock:
            signals, self._queue, self._bytes = self._queue, deque(), 0
            texts = [signal.text for signal in signals if not signal.spooled]
            for start in range(0, len(texts), 100):
                self._items.keep(SIGNALS, texts[start : start + 100])
        for signal in signals:
            signal.future.set_result(None)
        if signals:
            self._items.rouse()
