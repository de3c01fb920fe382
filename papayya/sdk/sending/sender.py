"""This process's outboxes, and what becomes of them at a fork and at exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING, Any

from papayya.core.errors import Refused
from papayya.core.record import Record
from papayya.core.validation import serialise
from papayya.sdk import config, context
from papayya.sdk.config import Connection

if TYPE_CHECKING:
    from concurrent.futures import Future

    from papayya.sdk.sending.outbox import Outboxes

EXIT_SECONDS = 3.0

_outboxes: dict[Connection, Outboxes] = {}
_is_forked = _has_forked = _exiting = False


def send_record(connection: Connection, record: Record) -> None:
    outboxes = _outboxes_for(connection)
    try:
        outboxes.items.submit(serialise(record))
    except Refused as refusal:
        outboxes.items.lose(1, refusal.message)
    if _exiting:  # from an exit handler that runs after ours
        outboxes.close(time.monotonic() + EXIT_SECONDS)


def send_signal(connection: Connection, text: str, future: Future[Any]) -> None:
    outboxes = _outboxes_for(connection)
    outboxes.signals.submit(text, future)
    if _exiting:
        outboxes.close(time.monotonic() + EXIT_SECONDS)


def flush(timeout: float = 10.0) -> bool:
    """Wait up to `timeout` seconds for all that was recorded to reach the server. The rest goes to the spool."""
    deadline = time.monotonic() + timeout
    sent = [outboxes.flush(deadline) for outboxes in list(_outboxes.values())]
    return all(sent)


def _outboxes_for(connection: Connection) -> Outboxes:
    if connection not in _outboxes:
        from papayya.sdk.sending.outbox import Outboxes  # with the HTTP client, which a process with no key never loads

        # A pool's worker ends by `os._exit` or a signal, with no exit handlers, so nothing may wait in its memory.
        process = sys.modules.get("multiprocessing.process")
        fragile = _is_forked or bool(process and process.parent_process())
        _outboxes.setdefault(connection, Outboxes(connection, fragile=fragile))
        for module in ("multiprocessing.util", "billiard.util"):
            if fragile and module in sys.modules:
                sys.modules[module].Finalize(None, _close, exitpriority=0)
    return _outboxes[connection]


def _close() -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    for outboxes in list(_outboxes.values()):
        outboxes.close(deadline)


def _at_exit() -> None:
    global _exiting
    _exiting = True
    with contextlib.suppress(Exception):
        has_workers = _has_forked or "multiprocessing.popen_fork" in sys.modules
        if has_workers and not context.verifying() and (connection := config.connection()):
            _outboxes_for(connection)  # for what its workers left in the spool
    _close()


def _in_child() -> None:
    global _is_forked
    _is_forked = True
    _outboxes.clear()  # their threads are gone, and what they hold is the parent's to send


def _in_parent() -> None:
    global _has_forked
    _has_forked = True


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child, after_in_parent=_in_parent)
