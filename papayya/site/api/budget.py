"""How many bytes of request bodies one process handles at once. A parsed body takes several times its size."""

from __future__ import annotations

import ctypes
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rest_framework.exceptions import APIException

from papayya.core import limits

BYTES = limits.REQUEST_BYTES + 12 * limits.MIB  # the largest body, and some of the SDK's batches beside it
FREE_BYTES = limits.MIB  # a body up to this size never waits
LONGEST_WAIT = 20.0  # the SDK gives up on an answer after 30 s
MOST_WAITING = 4  # of a process's eight threads, so that small requests are still served

# glibc keeps what a thread frees for that thread, so eight threads would come to hold eight times one request's peak.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda padding: 0)
_changed = threading.Condition()
_used = _waiting = 0


class Busy(APIException):
    status_code = 503
    default_code = "busy"
    default_detail = "The server is busy with other large requests, and took nothing from this one. Send it again."
    wait = 2  # DRF sends it as Retry-After


@contextmanager
def room_for(size: int) -> Iterator[None]:
    global _used, _waiting
    if size <= FREE_BYTES:
        yield
        return
    with _changed:
        _waiting += 1
        fits = _changed.wait_for(lambda: _used + size <= BYTES, LONGEST_WAIT if _waiting <= MOST_WAITING else 0)
        _waiting -= 1
        if not fits:
            raise Busy
        _used += size
    try:
        yield
    finally:
        gc.collect()  # a serializer is a cycle, and holds what it validated
        _trim(0)
        with _changed:
            _used -= size
            _changed.notify_all()
