"""Which call the running code is inside, and whether this process is verifying."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from papayya.sdk import config
from papayya.sdk.notices import say_once

if TYPE_CHECKING:
    from papayya.sdk.recording.calls import Call
    from papayya.sdk.recording.trace import Trace

current: ContextVar[Call | None] = ContextVar("papayya_call", default=None)
executing: set[Trace] = set()  # the items inside `Agent.execute`

# In the environment, so that it also holds in threads and in processes that the agent starts.
_VERIFYING = "PAPAYYA_VERIFYING"
_holders: list[str] = []
_holders_lock = threading.Lock()


def verifying() -> str:
    """Empty, or where the verification in progress takes its answers from (see `Work`)."""
    return os.environ.get(_VERIFYING, "")


@contextmanager
def verification(answers: str = "live") -> Iterator[None]:
    """While this lasts, nothing is recorded, no signal is sent and no effect runs, anywhere in the process."""
    with _holders_lock:
        if not _holders:
            _holders.append(verifying())
        _holders.append(answers)
        os.environ[_VERIFYING] = answers
    try:
        yield
    finally:
        with _holders_lock:
            del _holders[_holders.index(answers, 1)]
            if _holders[-1]:
                os.environ[_VERIFYING] = _holders[-1]
            else:
                os.environ.pop(_VERIFYING, None)
            if len(_holders) == 1:
                _holders.clear()


def warn_of_no_item(what: str) -> None:
    if executing or config.connection():
        say_once(
            f"{what} ran outside any item, so it was not recorded. Call it inside a @papayya.agent function; "
            "from another thread, go through run.step(...) or contextvars.copy_context().run."
        )


def mark_degraded(reason: str) -> None:
    """Grade the current step, or else the item, as degraded with the reason `user:<reason>`."""
    if call := current.get():
        call.mark(reason)
    else:
        warn_of_no_item("mark_degraded")
