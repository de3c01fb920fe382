"""How much the names of two paths say that they hold the same thing."""

from __future__ import annotations

import re
from functools import lru_cache

from papayya.core.repair.addresses import Path

UNRELATED, RELATED, CONTAINED, SAME = range(4)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
# So many things have one of these that the word alone identifies nothing.
_GENERIC = re.compile(
    "id|name|type|kind|object|url|count|total|date|time|at|code|status|state|amount|price|email|phone|address|value|"
    "data|key|number|text|title|description"
)
_UNIT = re.compile("cent|minor|major|micro|ms|milli|sec|second|minute|hour|day|kb|mb|byte|percent|pct|usd|eur|not|non")
_ANOTHER = re.compile("error|err|failure|warning|min|max|minimum|maximum|previous|prev")
_ENVELOPE = re.compile("data|attribute|result|payload|body|response|field|property|propertie|object|item|record")


@lru_cache(maxsize=16_384)
def words(name: str) -> tuple[str, ...]:
    """`firstName`, `first_name` and `First-Names` are all `first name`."""
    lowered = (word.lower() for word in _WORD.findall(name))
    return tuple(word[:-1] if len(word) > 3 and re.search("[^su]s$", word) else word for word in lowered)


def names_in(path: Path) -> list[str]:
    return [step for step in path if isinstance(step, str)]


def last_words(path: Path) -> tuple[str, ...]:
    return words(names[-1]) if (names := names_in(path)) else ()


def spelt_alike(one: Path, other: Path) -> bool:
    """As `customer_email` and `customer.email` are."""
    ours, theirs = ("".join(word for name in names_in(path) for word in words(name)) for path in (one, other))
    return ours == theirs


def likeness(one: Path, other: Path) -> int:
    ours, theirs = last_words(one), last_words(other)
    if "".join(ours) == "".join(theirs) or spelt_alike(one, other):
        return SAME
    shared = set(ours) & set(theirs)
    if shared and shared in (set(ours), set(theirs)):
        return CONTAINED
    return RELATED if shared - {"at", "is", "of", "has"} else UNRELATED


def is_generic(path: Path) -> bool:
    return all(_GENERIC.fullmatch(word) for word in last_words(path))


def is_identity(path: Path) -> bool:
    """Whether it says which thing, or which kind of thing, its object is."""
    return last_words(path)[-1:] in (("id",), ("type",), ("kind",), ("object",))


def is_envelope(name: str) -> bool:
    return all(_ENVELOPE.fullmatch(word) for word in words(name))


def changes_unit(one: Path, other: Path) -> bool:
    """As from `amount` to `amount_cents`, where the values would not mean the same."""
    return any(_UNIT.fullmatch(word) for word in set(last_words(one)) ^ set(last_words(other)))


def changes_meaning(one: Path, other: Path) -> bool:
    """As from `summary` to `summary_error`, or from `price` to `max_price`."""
    ours, theirs = ({word for name in names_in(path) for word in words(name)} for path in (one, other))
    return any(_ANOTHER.fullmatch(word) for word in ours ^ theirs)
