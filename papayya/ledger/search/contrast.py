"""What sets some items apart from others."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from typing import Any, NamedTuple

from django.db.models import QuerySet

from papayya.core.expressions.terms import INPUT, Value, name_in_a_term, path_from
from papayya.core.record import OUTPUT
from papayya.ledger.lots import LOTS, lot
from papayya.ledger.models import Item, ItemTag
from papayya.ledger.search import index

SAMPLED = 2_000  # items on each side; up to this many, the shares are exact
_MOST = 6
_LEAST_GAP, _LEAST_Z = 0.25, 3.0


class Contrast(NamedTuple):
    feature: str  # follows "94% have"
    share: float
    others: float
    sampled: bool

    @property
    def sentence(self) -> str:
        return f"{_percent(self.share)} have {self.feature}, against {_percent(self.others)}"


def scattered(items: QuerySet[Item], most: int = SAMPLED) -> tuple[list[int], bool]:
    """The keys of about `most` of them, the same each time, and whether any were left out."""
    if (total := items.count()) > most:
        items = items.alias(lot=lot()).filter(lot__lt=LOTS * most // total)
    return list(items.order_by().values_list("pk", flat=True)), total > most


def contrast(inside: list[int], rest: list[int], *, sampled: bool = False) -> list[Contrast]:
    """The features that most of `inside` have and far fewer of `rest` do, the starkest first."""
    if not inside or not rest:
        return []
    (ours, our_sizes), (theirs, their_sizes) = _features(inside), _features(rest)
    for feature, count in list(theirs.items()):
        if feature.startswith(("input.", "input[")) or (feature.startswith("tag.") and feature.endswith(":")):
            ours[f"no {feature.rstrip(':')}"], theirs[f"no {feature.rstrip(':')}"] = (
                len(inside) - ours[feature],
                len(rest) - count,
            )
    if our_sizes and their_sizes:
        for feature, test in _size_tests(our_sizes, their_sizes):
            ours[feature], theirs[feature] = sum(map(test, our_sizes)), sum(map(test, their_sizes))
    found = [
        Contrast(feature, count / len(inside), theirs[feature] / len(rest), sampled)
        for feature, count in ours.items()
        if not feature.endswith(":") and _stands_out(count, len(inside), theirs[feature], len(rest))
    ]
    return sorted(found, key=lambda one: (one.others - one.share, one.feature))[:_MOST]


def _features(keys: list[int]) -> tuple[Counter[str], list[int]]:
    found, sizes, shapes = Counter[str](), [], Counter[str]()
    columns = ("version__name", "model", "tenant", "document__input_size", "document__input_shape")
    for *names, size, shape in Item.objects.filter(pk__among=keys).values_list(*columns):
        found.update(f"{kind} {name}" for kind, name in zip(("version", "model", "tenant"), names, strict=True) if name)
        sizes += [] if size is None else [size]
        shapes[shape or ""] += 1
    for shape, items in shapes.items():
        for line in shape.split("\n"):
            if line.startswith(index.TYPE):
                found[f"an input of type {line[1:]}"] += items
            elif line.startswith(index.FILLED):
                found[Value(INPUT, OUTPUT, path_from(line[1:]), "", None).place] += items
    for (name, value), items in Counter(
        ItemTag.objects.filter(item__among=keys).values_list("tag__key", "tag__value")
    ).items():
        found[f"tag.{name_in_a_term(name)}:"] += items
        found[f"tag.{name_in_a_term(name)}:{name_in_a_term(value)}"] += items
    return found, sizes


def _size_tests(ours: list[int], theirs: list[int]) -> list[tuple[str, Any]]:
    """Cut between the two medians, where they are far apart."""
    own, usual = statistics.median(ours), statistics.median(theirs)
    cut = int(float(f"{math.sqrt((own + 1) * (usual + 1)):.2g}"))
    if own > 1.5 * usual:
        return [(f"an input of over {cut:,} characters", lambda size: size > cut)]
    return [(f"an input of under {cut:,} characters", lambda size: size < cut)] if usual > 1.5 * own else []


def _stands_out(count: int, members: int, others: int, rest: int) -> bool:
    gap, pooled = count / members - others / rest, (count + others) / (members + rest)
    return gap >= _LEAST_GAP and gap >= _LEAST_Z * math.sqrt(pooled * (1 - pooled) * (1 / members + 1 / rest))


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 < share < 1 else f"{share:.0%}"
