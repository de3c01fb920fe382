"""The JSON rules: strict, ASCII, and exact for big integers, NUL and half surrogate pairs.

What JSON cannot say is a *tagged value*: `{"$papayya": kind, "value": view, ...}`. Grading and facts look through the
tag at `value`, so they need not know the kinds.
"""

from __future__ import annotations

import hashlib
import json
import math
import re
from typing import Any

from papayya.core import limits
from papayya.core.errors import Refused

TAG = "$papayya"
_CUT_PREVIEW_CHARS = 1_000
_PARSED_DEPTH = 500  # what is emptied at this depth is still far past every limit, and so is refused
_TOKENS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_NESTING = frozenset((dict, list))
_strict = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def dumps(value: Any) -> str:
    try:
        return _strict(value)
    except ValueError:  # 1e999 is valid JSON, and reads as infinity
        return _strict(loads(json.dumps(value)))


def loads(text: str | bytes) -> Any:
    try:
        if type(text) is str and not text.startswith("\ufeff"):
            return _decode(text)  # `json.loads` would build a decoder for each call
        return json.loads(text, parse_constant=_constant)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        where = f"column {error.colno}" if error.lineno == 1 else f"line {error.lineno}, column {error.colno}"
        raise Refused(f"This is not JSON: {error.msg.removesuffix(' at')} at {where}.", code="bad_json") from None
    except UnicodeDecodeError as error:
        raise Refused(f"This is not UTF-8 text (byte {error.start}). Save it as UTF-8.", code="bad_json") from None
    except ValueError:
        raise Refused("A number has over 4,300 digits. Send it as text.", code="bad_json") from None


def loads_batch(text: bytes) -> Any:
    """`loads`, for a body whose parts are each checked for depth. One that is too deep to parse costs no other part."""
    try:
        return loads(text)
    except Refused as error:
        if error.code != "too_deep":
            raise
    kept, depth, start = [], 0, 0
    for token in _TOKENS.finditer(text):
        if token[0] in (b"[", b"{") and (depth := depth + 1) == _PARSED_DEPTH:
            kept.append(text[start : token.start()] + (b"[]" if token[0] == b"[" else b"{}"))
        elif token[0] in (b"]", b"}") and (depth := depth - 1) == _PARSED_DEPTH - 1:
            start = token.end()
    if depth:
        raise _too_deep()
    return loads(b"".join([*kept, text[start:]]))


def _constant(word: str) -> Any:
    return tag_float(float(word))


_decode = json.JSONDecoder(parse_constant=_constant).decode


def tag_float(number: float) -> Any:
    return number if math.isfinite(number) else {TAG: "float", "value": repr(number)}


def view(value: Any) -> Any:
    """What a value stands for, with any tag on its outside taken off."""
    while type(value) is dict and TAG in value and "value" in value:
        value = value["value"]
    return value


def is_flat(value: dict[str, Any]) -> bool:
    """Whether an object holds no object or list. Most outputs are such, and need no walk."""
    return _NESTING.isdisjoint(map(type, value.values()))


def cut_marker(text: str) -> dict[str, Any]:
    """What is kept of a value whose JSON `text` is over the limit."""
    digest = hashlib.sha256(text.encode()).hexdigest()
    return {TAG: "cut", "size": len(text), "sha256": digest, "value": text[:_CUT_PREVIEW_CHARS]}


def digest(value: Any) -> str:
    """Equal for values that differ only in the order of their keys. `1`, `1.0` and `true` all differ."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def same(one: Any, other: Any) -> bool:
    return one == other and dumps(one) == dumps(other)


def check_depth(value: Any, limit: int = limits.VALUE_DEPTH) -> None:
    level = [value] if type(value) in _NESTING else []
    for _ in range(limit + 1):
        if not level:
            return
        level = [child for v in level for child in (v.values() if type(v) is dict else v) if type(child) in _NESTING]
    raise _too_deep()


def loads_shallow(text: str) -> Any:
    """`loads`, and `check_depth` unless the text has too few brackets to need it."""
    value = loads(text)
    if len(text) > 2 * limits.VALUE_DEPTH and text.count("{") + text.count("[") > limits.VALUE_DEPTH:
        check_depth(value)
    return value


def _too_deep() -> Refused:
    return Refused(f"A value is nested over {limits.VALUE_DEPTH} levels deep. Flatten it.", code="too_deep")
