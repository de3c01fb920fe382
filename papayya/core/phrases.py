"""Cutting a text into the pieces that phrases are made of, in any script."""

from __future__ import annotations

import re

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese: no spaces
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"  # vowel signs, which are not letters
_PIECE = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:['\u2019][a-z]{{1,2}}\b)?|[^\w\s]{{1,4}}")


def pieces(text: str) -> list[tuple[int, int]]:
    """Where each word, each run of signs, and each character of an unspaced script starts and ends."""
    return [found.span() for found in _PIECE.finditer(text)]


def words(text: str) -> list[str]:
    return _PIECE.findall(text)
