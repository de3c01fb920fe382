"""Whether this process is verifying, in which case nothing may leave it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# In the environment, so that it also holds in threads and in processes that the agent starts.
_VERIFYING = "PAPAYYA_VERIFYING"
instrumented: Callable[[], None] | None = None  # set by `papayya.instrument()`: it does the same in another process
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
