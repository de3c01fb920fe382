"""Counting, in one pass, the items that meet each condition which facts decide.

Items with one outline have the same shapes. So one query groups the items by outline, and one item of each group
answers for it. Only the steps that have `variants` are read one by one, and they are counted a path at a time.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

from django.db import connection
from django.db.models import Count, Min, Q, QuerySet

from papayya.core import variants
from papayya.core.conditions import Condition, FieldCondition, kinds, outcomes_of
from papayya.core.paths import FILLED
from papayya.ledger.matching import step_matches
from papayya.ledger.models import Item, Shape, Step

_ITEMS, _COMPLETE, _FILLED = "", "?", "+"  # keys of `Counts`; the last is followed by a path

Group = tuple[Any, ...]


class Counts(Counter[str]):
    """Of the items that ran one step, by condition. The counts of two sets of items can be added and subtracted.

    A path that no step lists is absent from every item whose listing is complete, and there is no end of such paths.
    So a condition on a field is stored as its difference from the number of those items.
    """

    def of(self, condition: Condition | None = None) -> int:
        """With no condition, all the items."""
        if condition is None:
            return self[_ITEMS]
        return self[str(condition)] + (self[_COMPLETE] if isinstance(condition, FieldCondition) else 0)

    def filled(self, path: str) -> int:
        return self[_FILLED + path]


class ByLabel(defaultdict[str, Counts]):
    def __init__(self) -> None:
        super().__init__(Counts)

    def add(self, other: Mapping[str, Mapping[str, int]]) -> None:
        for label, counts in other.items():
            self[label].update(counts)

    def subtract(self, other: Mapping[str, Mapping[str, int]]) -> None:
        for label, counts in other.items():
            self[label].subtract(counts)


def count(
    items: QuerySet[Item], by: Sequence[str], agent: int, wanted: Mapping[str, Collection[Condition]] | None = None
) -> defaultdict[Group, ByLabel]:
    """`items` are of one agent, and are grouped by the columns `by`.

    With `wanted`, only its labels are counted, and with them its conditions that are not `in_shape`.
    """
    found: defaultdict[Group, ByLabel] = defaultdict(ByLabel)
    outlines = _outlines(items, by)
    rows = Shape.objects.filter(pk__among={shape for shapes, _ in outlines.values() for shape in shapes})
    shapes = (rows if wanted is None else rows.filter(label__in=wanted)).prefetch_related("layout").in_bulk()
    alike = Counter[tuple[Group, str, frozenset[int]]]()
    own: dict[tuple[int, str], frozenset[int]] = {}  # an outline's shapes with one label
    for (outline, *group), (keys, number) in outlines.items():
        for label in {shapes[key].label for key in keys if key in shapes}:
            own[outline, label] = frozenset(key for key in keys if key in shapes and shapes[key].label == label)
            if not any(shapes[key].layout_id for key in own[outline, label]):
                alike[tuple(group), label, own[outline, label]] += number
    for (place, label, ids), number in alike.items():
        _add(found[place][label], [shapes[key] for key in ids], [], [()] * number)
    for (place, outline, varied), texts in _variants(items, by, shapes).items():
        label = shapes[varied[0]].label
        fixed = [shapes[key] for key in own.get((outline, label), ()) if not shapes[key].layout_id]
        _add(found[place][label], fixed, [shapes[key] for key in varied], texts)
    asked = [(label, each) for label, conditions in (wanted or {}).items() for each in conditions if not each.in_shape]
    for place, numbers in _measure(items, by, agent, asked) if outlines else ():
        for (label, condition), number in zip(asked, numbers, strict=True):
            found[place][label][str(condition)] = number
    return found


def _outlines(items: QuerySet[Item], by: Sequence[str]) -> dict[Group, tuple[list[int], int]]:
    """For each outline in each group: its shapes, and the number of its items."""
    groups = items.values("outline", *by).annotate(items=Count("*"), one=Min("pk")).order_by()
    select, parameters = groups.query.sql_with_params()
    found: dict[Group, tuple[list[int], int]] = {}
    with connection.cursor() as cursor:  # the ORM cannot join to an aggregate
        steps = f"JOIN {Step._meta.db_table} s ON s.item_id = g.one"
        cursor.execute(f"SELECT DISTINCT g.*, s.shape_id FROM ({select}) g {steps}", parameters)
        for *key, number, _, shape in cursor.fetchall():
            found.setdefault(tuple(key), ([], number))[0].append(shape)
    return found


def _variants(
    items: QuerySet[Item], by: Sequence[str], shapes: Mapping[int, Shape]
) -> dict[tuple[Group, int, tuple[int, ...]], list[tuple[str, ...]]]:
    """By group, outline and the shapes of the steps of one label that have variants: each item's variants."""
    labels = {key: shape.label for key, shape in shapes.items() if shape.layout_id}
    rows = items.filter(steps__shape__among=labels).values_list("steps__shape", "steps__variants", "pk", "outline", *by)
    steps = defaultdict(set)
    for row in rows:
        steps[labels[row[0]], row[2:]].add(row[:2])
    found = defaultdict(list)
    for (_, item), pairs in steps.items():
        keys, texts = zip(*sorted(pairs), strict=True)
        found[item[2:], item[1], keys].append(texts)
    return found


def _add(counts: Counts, fixed: list[Shape], varied: list[Shape], items: Sequence[tuple[str, ...]]) -> None:
    """Count items whose steps have these shapes. Each item is given as its variants, one for each of `varied`."""
    steps = [shape.facts() for shape in (*fixed, *varied)]
    complete = not all(step.partial for step in steps)
    said = {str(condition) for step in steps for condition in outcomes_of(variants.without_paths(step))}
    counts.update(dict.fromkeys([_ITEMS, *[_COMPLETE] * complete, *said], len(items)))
    listed = [(step.partial, variants.by_path(step)) for step in steps[: len(fixed)]]
    slots = varied[0].layout.slots if varied and varied[0].layout else {}
    columns = [variants.columns(slots, texts) for texts in zip(*items, strict=True)] if varied else []
    for path in {*slots, *(path for _, paths in listed for path in paths)}:
        always = [(partial, paths.get(path, variants.UNLISTED)) for partial, paths in listed]
        letters: Mapping[Any, int] = {variants.NO_LETTER * len(varied): len(items)}
        if path in slots:
            letters = Counter(zip(*(column[path] for column in columns), strict=True))
        for word, number in letters.items():
            pairs = zip(varied, word, strict=True)
            these = [(shape.partial, variants.of_letter(slots, path, letter)) for shape, letter in pairs]
            for key, difference in _at_path(path, frozenset(always + these)):
                counts[key] += difference * number


@lru_cache(4096)
def _at_path(path: str, steps: frozenset[tuple[bool, variants.Variant]]) -> list[tuple[str, int]]:
    """What one item adds to its `Counts` for one path, given each step's `partial` and its variant there."""
    facts = [variants.as_facts(path, variant, partial) for partial, variant in steps]
    complete = not all(step.partial for step in facts)
    found = {str(each): any(map(each.holds, facts)) - complete for each in (k(path) for k in kinds(FieldCondition))}
    found[_FILLED + path] = any(step.paths.get(path) == FILLED for step in facts)
    found |= {mark: 1 for step in facts for mark in step.marks or ()}
    return [(key, difference) for key, difference in found.items() if difference]


def _measure(
    items: QuerySet[Item], by: Sequence[str], agent: int, asked: list[tuple[str, Condition]]
) -> Iterator[tuple[Group, Sequence[int]]]:
    if not asked:
        return
    tests = [_of_items(step_matches(agent, label, condition)) for label, condition in asked]
    counts = {f"n{at}": Count("pk", distinct=True, filter=test) for at, test in enumerate(tests)}
    for row in items.filter(reduce(operator.or_, tests)).values_list(*by).annotate(**counts).order_by():
        yield row[: len(by)], row[len(by) :]


def _of_items(test: Q) -> Q:
    """A filter on steps, as one on the items that are joined to them."""
    parts = [_of_items(part) if isinstance(part, Q) else (f"steps__{part[0]}", part[1]) for part in test.children]  # type: ignore[index]
    return Q(*parts, _connector=test.connector, _negated=test.negated)
