"""A model that is stuck writes the same thing until it is stopped, so the end of its text compresses very well."""

from __future__ import annotations

import zlib

_SHORTEST, _TAIL, _PIECE = 40, 2_000, 8  # characters
_RATIO = 0.2


def repeats(text: str, given: object) -> bool:
    if len(text) < _SHORTEST:
        return False
    tail = text[-_TAIL:]
    # An argument that goes through many cases compresses as well, but it ends in a conclusion that is said once.
    missing = 0
    for back in (10, 20, 35, 50):
        missing += tail.count(tail[-back:][:_PIECE]) <= 3
        if missing > 2:
            return False
    data = tail.encode(errors="replace")
    return len(zlib.compress(data, wbits=-15)) < _RATIO * len(data)
