"""No read can stall the server: a request may spend READ_SECONDS reading, and less once its client has gone.

One thread watches every request of the process, and interrupts the query of any that is over its time. A database's
own timeout would not do: SQLite has none, PgBouncer loses PostgreSQL's, and neither knows that a client has left.
"""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.template.loader import render_to_string

from papayya.core.errors import Refused

CLIENT_GONE = "papayya.client_gone"  # the key of a `threading.Event` in the ASGI scope
_ABANDONED_SECONDS = 0.25  # enough for an ordinary request, so a sender that does not wait still has its write stored
_TICK_SECONDS = 0.1

_timers: set[_Timer] = set()
_current = threading.local()
_starting = threading.Lock()
_watchdog: threading.Thread | None = None


class ReadLimit:
    """The middleware. A streamed response has the whole limit for each of its parts."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        gone = request.META.get("asgi.scope", {}).get(CLIENT_GONE) or threading.Event()
        with _timed(gone):
            response = self._respond(request)
        if type(response) is StreamingHttpResponse:  # its subclass for files reads no database
            response.streaming_content = _timed_parts(response.streaming_content, gone)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """The admin's answer. The API gives its own, in `api.errors`."""
        if refusal := too_slow(error):
            return HttpResponse(render_to_string("admin/too_slow.html", {"message": refusal.message}), status=503)
        return None


def too_slow(error: Exception) -> Refused | None:
    """What to tell the client, if the limit caused `error`. It is a 408, because clients send a 503 again."""
    timer = getattr(_current, "timer", None)
    if not (isinstance(error, OperationalError) and timer and timer.interrupted):
        return None
    lift_limit()  # the answer itself may need to read
    return Refused(
        f"The server stopped this request after {settings.READ_SECONDS:g} s of reading, which is its limit. "
        "Narrow it with an agent, a tenant or a shorter span of time, or raise PAPAYYA_READ_SECONDS on the server.",
        code="too_slow",
        status=408,
        limit_seconds=settings.READ_SECONDS,
    )


def lift_limit() -> None:
    """Let the rest of this request run to its end, because it is a write whose size was settled beforehand."""
    if timer := getattr(_current, "timer", None):
        timer.lifted = True
        timer.begin(reading=False)


class _Timer:
    """The time that one request has spent reading. It is a Django `execute_wrapper`."""

    def __init__(self, gone: threading.Event) -> None:
        self.database: Any = connections[DEFAULT_DB_ALIAS]
        self.gone = gone
        self.spent = 0.0
        self.interrupted = self.lifted = False
        self._lock = threading.Lock()  # keeps an interruption from reaching the next statement
        self._since: float | None = None  # it outlasts `execute`, since rows may be computed as they are fetched

    def __call__(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        reading = not self.lifted and "SELECT" in sql and " FOR UPDATE" not in sql and " FOR NO KEY UPDATE" not in sql
        self.begin(reading=reading)
        if not reading:
            return execute(sql, *arguments)
        if self.spent > self._limit():
            self.interrupted = True
            raise OperationalError("The request has spent its time for reading.")
        began = time.monotonic()
        try:
            return execute(sql, *arguments)
        finally:
            with self._lock:
                self._since = time.monotonic()
                self.spent += self._since - began

    def begin(self, *, reading: bool) -> None:
        with self._lock:
            self._since = time.monotonic() if reading else None

    def enforce(self) -> None:
        with self._lock:
            if self._since is None or self.spent + time.monotonic() - self._since <= self._limit():
                return
            self.interrupted, driver = True, self.database.connection
            if driver is None:
                return
            with suppress(self.database.Database.Error):  # it has been closed, or the database is down
                if isinstance(driver, sqlite3.Connection):
                    driver.interrupt()
                elif driver.info.transaction_status.name == "ACTIVE":
                    driver.cancel_safe(timeout=2)

    def _limit(self) -> float:
        return min(_ABANDONED_SECONDS, settings.READ_SECONDS) if self.gone.is_set() else settings.READ_SECONDS


@contextmanager
def _timed(gone: threading.Event) -> Iterator[_Timer]:
    _start_watchdog()
    timer = _current.timer = _Timer(gone)
    _timers.add(timer)
    try:
        with timer.database.execute_wrapper(timer):
            yield timer
    finally:
        timer.begin(reading=False)
        _timers.discard(timer)
        _current.timer = None


def _timed_parts(parts: Any, gone: threading.Event) -> Iterator[bytes]:
    remaining = iter(parts)
    while not gone.is_set():
        with _timed(gone) as timer:
            timer.begin(reading=True)  # a cursor of an earlier part may still be open
            part = next(remaining, None)
        if part is None:
            return
        yield part


def _start_watchdog() -> None:
    global _watchdog
    with _starting:
        if not (_watchdog and _watchdog.is_alive()):  # a forked process inherits no thread
            _watchdog = threading.Thread(target=_watch, name="read-limit", daemon=True)
            _watchdog.start()


def _watch() -> None:
    never = threading.Event()
    while not never.wait(_TICK_SECONDS):
        for timer in _timers.copy():
            timer.enforce()
