"""Holding an agent to its `max_duration_seconds`, in the caller's own process."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from papayya.core import record as rec
from papayya.core.record import Record, Step
from papayya.sdk.agents import Agent
from papayya.sdk.work import Work


class _Overdue(BaseException):
    pass


def within_time(agent: Agent[Any, Any], work: Work) -> Record:
    """The agent's record, or that of a timeout: an item that hangs would fail in an executor too."""
    limit, records = agent.max_duration_seconds, []
    steps: list[Step] = []
    if threading.current_thread() is threading.main_thread() and _has_free_alarm():
        with contextlib.suppress(_Overdue), _alarm(limit):
            records.append(agent.execute(work, steps))
    else:
        thread = threading.Thread(target=lambda: records.append(agent.execute(work, steps)), daemon=True)
        thread.start()
        thread.join(limit)
    error = rec.error_of(records[0]) if records else None
    if records and not (error and error["type"] == _Overdue.__name__):
        return records[0]
    message = f"The item ran for over {limit:g} s, its max_duration_seconds."
    last: Step = {"label": rec.OUTPUT, "error": {"type": "TimeoutError", "message": message, "category": "timeout"}}
    return {"id": work["id"], "agent": work["agent"], "steps": [*steps, last]}


def _has_free_alarm() -> bool:
    return hasattr(signal, "setitimer") and signal.getsignal(signal.SIGALRM) is not None


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _Overdue

    if signal.getitimer(signal.ITIMER_REAL)[0]:  # somebody else, such as a test runner, is keeping time
        yield
        return
    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)  # again each second, in case the agent swallows it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
