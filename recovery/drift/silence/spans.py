"""Lengths of time as people write them, such as `90m` or `1d12h`."""

from __future__ import annotations

import re

from papayya.core.errors import Refused
from papayya.core.text import clip

_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = r"([0-9]{1,8}) ?([wdhms]) ?"
_LONGEST = 366 * _UNITS["d"]


def seconds_of(text: str, field: str) -> int:
    if re.fullmatch(f"(?:{_PART})+", written := text.strip().lower()):
        seconds = sum(int(number) * _UNITS[unit] for number, unit in re.findall(_PART, written))
        if seconds <= _LONGEST:
            return seconds
    raise Refused(f'"{clip(text, 60)}" is not a span of up to a year. Write it like 90s, 30m, 6h or 1d.', field=field)


def span(seconds: int) -> str:
    parts = []
    for unit, size in _UNITS.items():
        count, seconds = divmod(seconds, size)
        parts += [f"{count}{unit}"] * bool(count)
    return "".join(parts) or "0s"
