"""Keys and passwords are left out of what is recorded. They are known by their names, and then by their values."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Any

from papayya.core.jsontext import TAG, dumps, loads

LEFT_OUT = "[not recorded]"
_NAME = re.compile(
    r"(api_?key|(secret|access|private|subscription)_?key|passw(or)?d|(^|client_|api_|app_|webhook_|signing_)secret"
    r"|(access|api|auth|bearer|refresh|session)_?token|authorization)\Z"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|-")
_VALUE = re.compile(r"((Bearer|Basic|Token) )?\S{4,}|-----BEGIN .*", re.DOTALL)  # prose under such a name is data
_IN_A_URL = re.compile(
    r"([?&](?:[\w-]*(?:key|token|secret|signature|password|credential)|sig)=|://[^/\s:@]*:(?=[^/\s@]+@))[^&\s'\"@]+",
    re.I,
)
_DISTINCT_CHARS = 12  # a shorter one could be an ordinary word elsewhere in the record
_MOST_KNOWN = 64
_known: dict[str, None] = {}  # as JSON spells them, the latest last


def is_credential(name: str, value: Any) -> bool:
    return type(value) is str and names_one(name) and _VALUE.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def names_one(name: str) -> bool:
    return _NAME.search(_HUMP.sub("_", name).lower()) is not None


def marker(name: str, value: str) -> dict[str, str]:
    """What is recorded in a credential's place."""
    remember(value)
    return {TAG: "secret", "name": name, "value": LEFT_OUT}


def remember(value: object) -> None:
    """From now on, this process leaves the value out wherever it turns up."""
    if type(value) is str and len(value) >= _DISTINCT_CHARS and value != LEFT_OUT and not value.isalpha():
        _known[dumps(value)[1:-1]] = None
        if len(_known) > _MOST_KNOWN:
            _known.pop(next(iter(_known)), None)


def stand_in(name: str) -> str:
    """What code that runs again is given in its place: for `apiKey`, the variable API_KEY if that is set."""
    return os.environ.get(_HUMP.sub("_", name).upper(), LEFT_OUT)


def out_of_text(text: str) -> str:
    return _IN_A_URL.sub(rf"\1{LEFT_OUT}", text)


def out_of(encoded: Any) -> Any:
    """An encoded value without the credentials that have been seen under their names."""
    if not _known:
        return encoded
    text = cleaned = dumps(encoded)
    for value in list(_known):
        cleaned = re.sub(rf"(?<!\\){re.escape(value)}", LEFT_OUT, cleaned) if value in cleaned else cleaned
    return encoded if cleaned is text else loads(cleaned)
