"""Interning: the steps that have the same facts, but for size and count, share one `Shape` row.

Once a label has MOST_SHAPES of them, its further steps keep their paths and marks themselves, as `core.variants`.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Count

from papayya.core import jsontext, variants
from papayya.core.facts import Facts
from papayya.ledger import bulk, locks
from papayya.ledger.models import Layout, Project, Shape, ShapePath

MOST_SHAPES = 64
_COMMON = 20  # a kind that is this often in a batch, and a tenth of its label's steps there, still gets a shape
_COLUMNS = ("label", "outcome", "reason", "stop_reason", "error_type", "error_category", "partial", "echo", "declared")
_columns = attrgetter(*_COLUMNS)
_LOOKUP = 20_000  # under SQLite's limit on the parameters of one query


class Stored(NamedTuple):
    """The columns of a step that hold its facts."""

    shape_id: int
    variants: str | None


class _Kind(NamedTuple):
    agent: int
    facts: Facts
    layout: int | None = None

    @property
    def label(self) -> tuple[int, str]:
        return self.agent, self.facts.label

    def digest(self) -> str:
        parts = [(self.agent, *_columns(self.facts), self.facts.marks), self.facts.paths]
        return jsontext.digest(parts if self.layout is None else [*parts, self.layout])


def intern(steps: Iterable[tuple[int, Facts]]) -> list[Stored]:
    """How each (agent, facts) is stored, all of one project. Anything new takes `locks.lock_items`."""
    digests: dict[object, str] = {}
    kinds: dict[str, _Kind] = {}
    order = []
    for agent, facts in steps:
        key = (agent, *_columns(facts), facts.marks, *facts.paths.items())
        if (digest := digests.get(key)) is None:
            kind = _Kind(agent, facts)
            digest = digests[key] = kind.digest()
            kinds.setdefault(digest, kind)
        order.append(digest)
    totals, times = Counter[tuple[int, str]](), Counter(order)
    for digest, kind in kinds.items():
        totals[kind.label] += times[digest]
    rare = {digest for digest, kind in kinds.items() if times[digest] < max(_COMMON, totals[kind.label] / 10)}
    if (stored := _resolve(kinds, rare, create=False)) is None:
        locks.lock_items(Project.objects.get(agents=agent))
        stored = _resolve(kinds, rare, create=True) or {}
    return [stored[digest] for digest in order]


def outline(steps: Iterable[Stored]) -> int:
    """A number that is equal only for items whose steps have the same shapes, so that counting needs no join."""
    return _number(frozenset([step.shape_id for step in steps]))


@lru_cache(64)
def _number(shapes: frozenset[int]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(sorted(shapes)).encode(), digest_size=8).digest(), signed=True)


def _resolve(kinds: dict[str, _Kind], rare: Collection[str], *, create: bool) -> dict[str, Stored] | None:
    """By digest. None if something would have to be created."""
    stored = {digest: Stored(shape, None) for digest, shape in _find(list(kinds)).items()}
    unknown = {digest: kind for digest, kind in kinds.items() if digest not in stored}
    layouts = _layouts([kind.label for digest, kind in unknown.items() if digest in rare], create=create)
    shapes, texts, shared = dict[str, _Kind](), dict[str, tuple[str, str | None]](), dict[object, str]()
    for digest, kind in unknown.items():
        text, shape = None, digest
        if digest in rare and (layout := layouts.get(kind.label)):
            own = variants.by_path(kind.facts)
            if create:
                variants.extend(layout.slots, own)
            if (text := variants.encode(layout.slots, own)) is not None:
                if (key := (layout.pk, _columns(kind.facts), kind.facts.marks is None)) not in shared:
                    kind = _Kind(kind.agent, variants.without_paths(kind.facts), layout.pk)
                    shared[key] = kind.digest()
                shape = shared[key]
        shapes.setdefault(shape, kind)
        texts[digest] = shape, text
    known = _find(list(shared.values()))
    if new := {digest: kind for digest, kind in shapes.items() if digest not in known}:
        if not create:
            return None
        known |= _create(new)
    for pk, shape_id in {shapes[digest].layout: known[digest] for digest in shared.values()}.items() if create else ():
        _save(next(layout for layout in layouts.values() if layout.pk == pk), shape_id)
    return stored | {digest: Stored(known[shape], text) for digest, (shape, text) in texts.items()}


def _layouts(labels: list[tuple[int, str]], *, create: bool) -> dict[tuple[int, str], Layout]:
    """`labels` has an agent and a label for each shape that is wanted."""
    wanted = Counter(labels)
    if not wanted:
        return {}
    agents = {agent for agent, _ in wanted}
    found = {(layout.agent_id, layout.label): layout for layout in Layout.objects.filter(agent__among=agents)}
    if create:
        rows = Shape.objects.filter(agent__among=agents).values_list("agent", "label").annotate(Count("pk"))
        have = defaultdict(int, {(agent, label): number for agent, label, number in rows.order_by()})
        for agent, label in wanted.keys() - found.keys():
            if have[agent, label] + wanted[agent, label] > MOST_SHAPES:
                found[agent, label] = Layout.objects.create(agent_id=agent, label=label)
    return found


def _save(layout: Layout, shape: int) -> None:
    new = [path for path in list(layout.slots)[len(layout.pairs) :] if path]
    bulk.insert_rows(ShapePath, [{"shape_id": shape, "path": path, "state": ""} for path in new])
    layout.pairs = list(layout.slots.items())
    layout.save()


def _create(new: dict[str, _Kind]) -> dict[str, int]:
    rows = [
        {"agent_id": agent, "digest": digest, "layout_id": layout, "paths": facts.paths}
        | {"marks": None if facts.marks is None else "\n".join(("", *facts.marks, ""))}
        | dict(zip(_COLUMNS, _columns(facts), strict=True))
        for digest, (agent, facts, layout) in new.items()
    ]
    bulk.insert_rows(Shape, rows)
    known = _find(list(new))
    paths = [
        {"shape_id": known[digest], "path": path, "state": state}
        for digest, kind in new.items()
        for path, state in kind.facts.paths.items()
    ]
    bulk.insert_rows(ShapePath, paths)
    return known


def _find(digests: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for start in range(0, len(digests), _LOOKUP):
        found.update(Shape.objects.filter(digest__in=digests[start : start + _LOOKUP]).values_list("digest", "pk"))
    return found
