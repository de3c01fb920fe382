"""Moments as people and files write them. With no zone, a time is UTC on every machine."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

from papayya.core.errors import Refused
from papayya.core.text import clip

_AGO = re.compile(r"(\d{1,6})\s*([smhdw])", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_YEARS = range(1970, 9000)


def parse_time(value: object, name: str) -> datetime:
    """An ISO 8601 date or time."""
    try:
        moment = datetime.fromisoformat(str(value).strip().upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise Refused(
            f'{name} is "{clip(str(value), 60)}", which is not a time from 1970 on. '
            "Write it like 2026-08-01, 2026-08-01T14:30:00Z or 2026-08-01T16:30+02:00.",
            field=name,
        )
    return moment


def parse_bound(text: str, now: datetime) -> datetime:
    """One end of a window: a time, or a span before `now` such as `90m`, `24h` or `7d`."""
    if ago := _AGO.fullmatch(text.strip()):
        return now - timedelta(seconds=min(int(ago[1]) * _SECONDS[ago[2].lower()], now.timestamp()))
    try:
        return parse_time(text, "")
    except Refused:
        raise Refused(
            f'"{clip(text, 60)}" is not a time. '
            "Write a date from 1970 on, such as 2026-08-01 or 2026-08-01T14:30Z, or a span such as 24h."
        ) from None


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
