"""Keys and passwords are left out of what is recorded. They are known by their names or their forms."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Any

from papayya.core.jsontext import TAG, dumps, loads

LEFT_OUT = "[not recorded]"
_NAME = re.compile(
    r"(api_?key|(secret|access|private|subscription|openai|anthropic|gemini|azure)_?key(_id)?|passw(or)?d|passphrase"
    r"|(^|client_|api_|app_|aws_|webhook_|signing_)secret|authorization"
    r"|(access|api|auth|bearer|refresh|session|bot|github|hf|slack)_?token|^token)\Z"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|-")
_VALUE = re.compile(r"((Bearer|Basic|Token) )?\S{4,}|-----BEGIN .*", re.DOTALL)  # prose under such a name is data
_LONG_TOKEN = re.compile(r"(?=\D*\d)[\w.+/=-]{20,}")  # a short `token` is a piece of text
_KEY_STARTS = ("sk-", "sk_live_", "AIza", "gsk_", "xai-", "hf_", "ghp_", "github_pat_", "xoxb-", "xoxp-", "cpk_")
_SERVICES = ("postgres", "mysql", "mongodb", "redis", "amqp")
STARTS = (*_KEY_STARTS, *_SERVICES, "Bearer ")  # a text that starts otherwise is a credential only by its name
_KEY = rf"\b(?:{'|'.join(_KEY_STARTS)}|Bearer )(?=[\w.-]*[\dA-Z])[\w.-]{{20,}}"
_BY_ITS_FORM = re.compile(rf"{_KEY}|[\w+]+://[^/\s:@]*:[^/\s@]+@\S+")
_IN_A_TEXT = re.compile(
    r"(?i:([?&](?:[\w-]{0,40}(?:key|token|secret|signature|password|credential)|sig)=|://[^/\s:@]*:(?=[^/\s@]+@))"
    rf"""[^&\s'"@\\]+)|{_KEY}"""
)
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_DISTINCT_CHARS = 12  # a shorter one could be an ordinary word elsewhere in the record
_MOST_KNOWN = 64
_known: dict[str, str] = {}  # each as JSON spells it, the latest last


def is_credential(name: str, value: Any) -> bool:
    if type(value) is not str:
        return False
    if value.startswith(STARTS) and _BY_ITS_FORM.fullmatch(value):
        return True
    return names_one(name) and (_LONG_TOKEN if name.lower() == "token" else _VALUE).fullmatch(value) is not None


@lru_cache(maxsize=4096)
def names_one(name: str) -> bool:
    return _NAME.search(_HUMP.sub("_", name).lower()) is not None


def marker(name: str, value: object) -> dict[str, str]:
    """What is recorded in a credential's place."""
    remember(value)
    return {TAG: "secret", "name": name, "value": LEFT_OUT}


def remember(value: object) -> None:
    """From now on, this process leaves the value out wherever it turns up."""
    if type(value) is str and len(value) >= _DISTINCT_CHARS and value != LEFT_OUT and not value.isalpha():
        _known[value] = _known.pop(value, "") or dumps(value)[1:-1]
        if len(_known) > _MOST_KNOWN:
            _known.pop(list(_known)[0], "")  # noqa: RUF015 (another thread may add one meanwhile)


def stand_in(name: str) -> str:
    """What code that runs again is given in its place: for `apiKey`, the variable PAPAYYA_INPUT_API_KEY if it is set.

    Whoever wrote the input chose the name, so it must never reach a variable that was not set for this purpose.
    """
    value = os.environ.get(f"PAPAYYA_INPUT_{_HUMP.sub('_', name).upper()}", LEFT_OUT)
    remember(value)
    return value


def out_of_text(text: str) -> str:
    """An error's text without the keys in its URLs, and without any word that has the form of a key."""
    return _IN_A_TEXT.sub(lambda found: (found[1] or "") + LEFT_OUT, text)


def out_of(encoded: Any) -> Any:
    """An encoded value without the credentials that this process has seen."""
    if not _known:
        return encoded
    text = dumps(encoded)
    if not (found := [spelt for spelt in list(_known.values()) if spelt in text]):
        return encoded
    # Only within strings, and never from the middle of an escape: a key may be all digits, or start with `n`.
    inside = re.compile("|".join(map(re.escape, sorted(found, key=len, reverse=True))) + r"|(\\u....|\\.)")
    return loads(_STRING.sub(lambda string: inside.sub(lambda part: part[1] or LEFT_OUT, string[0]), text))
