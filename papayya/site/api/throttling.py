"""Each key's rate limit. The count is kept in Redis when that is the broker, so that web processes share it."""

from __future__ import annotations

import math
import time
from typing import Any

from django.conf import settings
from django.core.cache import caches
from rest_framework import exceptions, throttling
from rest_framework.request import Request

WINDOW = 10  # seconds; a burst may spend a whole window's requests at once
_resting_until = 0.0


class KeyRate(throttling.BaseThrottle):
    """DRF's throttles keep a list of times for each key, which is slow at these rates and loses counts in a race."""

    def allow_request(self, request: Request, view: Any) -> bool:
        key: Any = request.auth
        if key is None or not settings.RATE_LIMIT:
            return True
        window, into = divmod(time.time(), WINDOW)
        if _count(f"{key.digest[:32]}:{window:.0f}") <= settings.RATE_LIMIT * WINDOW:
            return True
        refusal = exceptions.Throttled(
            detail=f"This key is over its limit of {settings.RATE_LIMIT:g} requests a second. "
            "Wait as Retry-After says, send larger batches, or raise PAPAYYA_RATE_LIMIT.",
            code="rate_limited",
        )
        refusal.wait = math.ceil(WINDOW - into)  # type: ignore[attr-defined]
        raise refusal


def _count(name: str) -> int:
    """While Redis is down nothing is counted: records matter more than the limit."""
    global _resting_until
    if time.monotonic() < _resting_until:
        return 0
    counts = caches["rates"]
    try:
        return 1 if counts.add(name, 1, timeout=2 * WINDOW) else counts.incr(name)
    except Exception:
        _resting_until = time.monotonic() + WINDOW
        return 0
