"""Drawing lots among rows, in SQL, so that the same ones are drawn each time."""

from __future__ import annotations

from typing import Any

from django.db.models import F

LOTS = 2_147_483_647  # a prime
_MULTIPLIER = 1_327_217_885  # LOTS over the golden ratio, so that keys which follow one another land far apart


def lot() -> Any:
    return F("pk") % LOTS * _MULTIPLIER % LOTS
