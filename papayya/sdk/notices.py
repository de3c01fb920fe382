"""The few messages of the SDK. They go straight to stderr: logging can be silenced, and a warning can raise."""

from __future__ import annotations

import contextlib
import sys

from papayya.core.text import clip

_MOST_KINDS = 200
_said: set[str] = set()


def say(message: str) -> None:
    with contextlib.suppress(Exception):
        sys.stderr.write(f"papayya: {clip(message, 1_000)}\n")
        sys.stderr.flush()


def say_once(message: str) -> None:
    if message not in _said and len(_said) < _MOST_KINDS:
        _said.add(message)
        say(message)
