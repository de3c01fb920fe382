"""Interning: the steps that have the same facts, but for size and count, share one `Shape` row."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from papayya.core import jsontext
from papayya.core.facts import Facts
from papayya.ledger import bulk, locks
from papayya.ledger.models import Project, Shape, ShapePath

_COLUMNS = ("label", "outcome", "reason", "stop_reason", "error_type", "error_category", "partial", "echo", "declared")
_columns = attrgetter(*_COLUMNS)
_LOOKUP = 20_000  # under SQLite's limit on the parameters of one query


def intern(steps: Iterable[tuple[int, Facts]]) -> list[int]:
    """The shape of each (agent, facts), all of one project. Creating one takes `locks.lock_items`."""
    digests: dict[Any, str] = {}
    first: dict[str, tuple[int, Facts]] = {}
    order = []
    for agent, facts in steps:
        key = (agent, *_key(facts))
        if (digest := digests.get(key)) is None:
            digest = digests[key] = jsontext.digest([key[: len(_COLUMNS) + 2], facts.paths])
            first.setdefault(digest, (agent, facts))
        order.append(digest)
    known = _find(list(first))
    if len(known) < len(first):
        locks.lock_items(Project.objects.get(agents=agent))
        known = _find(list(first))
    if new := {digest: pair for digest, pair in first.items() if digest not in known}:
        rows = [
            {"agent_id": agent, "digest": digest, "paths": facts.paths, **{c: getattr(facts, c) for c in _COLUMNS}}
            | {"marks": None if facts.marks is None else "\n".join(("", *facts.marks, ""))}
            for digest, (agent, facts) in new.items()
        ]
        bulk.insert_rows(Shape, rows)
        known |= _find(list(new))
        bulk.insert_rows(
            ShapePath,
            [
                {"shape_id": known[digest], "path": path, "state": state}
                for digest, (_, facts) in new.items()
                for path, state in facts.paths.items()
            ],
        )
    return [known[digest] for digest in order]


def outline(steps: Iterable[Facts]) -> int:
    """A number that is equal only for items whose steps have the same shapes, so that counting needs no join."""
    keys = tuple(dict.fromkeys(map(_key, steps)))
    return (_remembered_number if sum(map(len, keys)) < 300 else _number)(keys)


def _number(keys: tuple[Any, ...]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(list(keys)).encode(), digest_size=8).digest(), signed=True)


_remembered_number = lru_cache(64)(_number)


def _key(facts: Facts) -> tuple[Any, ...]:
    return (*_columns(facts), facts.marks, *facts.paths.items())


def _find(digests: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for start in range(0, len(digests), _LOOKUP):
        found.update(Shape.objects.filter(digest__in=digests[start : start + _LOOKUP]).values_list("digest", "pk"))
    return found
