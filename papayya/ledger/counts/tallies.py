"""Counts that are made in advance, so that a search counts only the newest items itself.

A project's finished items fall into blocks by their sequence numbers, and so roughly into periods. A task tallies each
block that is full. A tally is used only if it lies wholly inside or outside the window, so every count stays exact.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Case, CharField, Count, F, Max, Min, Q, QuerySet, When

from papayya.core.conditions import KINDS, Condition, Threshold, kinds
from papayya.ledger import bulk, locks
from papayya.ledger.counts import histograms
from papayya.ledger.counts.counting import ByLabel, count
from papayya.ledger.models import Block, Histogram, Item, Project, Sequence, Tally

BLOCK = 10_000
FEWEST = 100  # the items that a tenant needs in a block to get a tally of its own
_KINDS = " ".join(sorted(KINDS))  # a release that adds a kind makes its tallies again
_MOST_RANGES = 200  # in one filter; SQLite limits the depth of an expression

Wanted = Mapping[str, Collection[Condition]]  # by label


class Tallied(NamedTuple):
    counts: ByLabel
    blocks: set[int]  # those that `counts` answers for


def read(
    project: int,
    agent: int,
    tenant: str | None,
    among: Collection[int],
    since: datetime,
    until: datetime,
    wanted: Wanted,
) -> Tallied:
    """The tallied items of one tenant, or of all, in a window and in the blocks with these numbers."""
    blocks = Block.objects.filter(project=project, kinds=_KINDS, number__among=among)
    numbers = dict(blocks.values_list("pk", "number"))
    if not numbers:
        return Tallied(ByLabel(), set())
    tallies = Tally.objects.filter(agent=agent, tenant=tenant, block__among=numbers)
    inside, outside = Q(earliest__gte=since, latest__lt=until), Q(latest__lt=since) | Q(earliest__gte=until)
    text = Case(When(inside, then="counts"))
    rows = list(tallies.annotate(text=text, out=outside).values_list("pk", "block", "text", "out"))
    counts, used = ByLabel(), [pk for pk, _, text, _ in rows if text]
    for _, _, text, _ in rows:
        counts.add({label: own for label, own in json.loads(text or "{}").items() if label in wanted})
    for label, conditions in wanted.items():
        for condition in conditions:
            if isinstance(condition, Threshold):
                packed = Histogram.objects.filter(tally__among=used, label=label, kind=condition.name)
                past = (
                    histograms.count_past(bytes(each), condition) for each in packed.values_list("values", flat=True)
                )
                counts[label][str(condition)] = sum(past)
    answered = {block for _, block, text, out in rows if text or out}
    if tenant is None:  # a block with no tally for all tenants has none of this agent's items
        answered |= numbers.keys() - {block for _, block, _, _ in rows}
    found = {numbers[block] for block in answered}
    # A block that was deleted meanwhile may have been read in part.
    if len(_ranges(found)) > _MOST_RANGES or blocks.filter(pk__among=numbers).count() < len(numbers):
        return Tallied(ByLabel(), set())
    return Tallied(counts, found)


def within(blocks: Collection[int]) -> Q:
    """A filter on a project's items."""
    return Q(*(Q(sequence__range=ends) for ends in _ranges(blocks)), Q(pk__in=()), _connector=Q.OR)


def forget(items: Collection[int]) -> None:
    """Call it under `locks.lock_items`, before the items' facts or names change, or they are deleted."""
    numbered = Item.objects.filter(pk__among=items, sequence__isnull=False)
    for project, number in numbered.values_list("project", (F("sequence") - 1) / BLOCK).distinct():
        Block.objects.filter(project=project, number=number).delete()


def waiting() -> Iterator[tuple[Project, int]]:
    """The full blocks that have no tallies, newest first."""
    for sequence in Sequence.objects.filter(last__gte=BLOCK).select_related("project"):
        done = set(Block.objects.filter(project=sequence.project, kinds=_KINDS).values_list("number", flat=True))
        yield from ((sequence.project, n) for n in reversed(range(sequence.last // BLOCK)) if n not in done)


def tally(project: Project, number: int) -> None:
    """The block's row is made before its items are counted, so a writer that changes one meanwhile deletes it."""
    with transaction.atomic():
        locks.lock_items(project)
        Block.objects.filter(project=project, number=number).exclude(kinds__in=("", _KINDS)).delete()
        block = Block.objects.get_or_create(project=project, number=number)[0]
    items = Item.objects.filter(within([number]), project=project, state=Item.State.FINISHED)
    made = [each for agent in set(items.values_list("agent", flat=True)) for each in _tallies(items, agent)]
    with transaction.atomic():
        locks.lock_items(project)
        if Block.objects.filter(pk=block.pk, kinds="").update(kinds=_KINDS):
            keys = bulk.next_keys(Tally, len(made))
            pairs = list(zip(keys, made, strict=True))
            bulk.insert_rows(Tally, [row | {"id": key, "block_id": block.pk} for key, (row, _) in pairs])
            bulk.insert_rows(Histogram, [row | {"tally_id": key} for key, (_, rows) in pairs for row in rows])


def _tallies(items: QuerySet[Item], agent: int) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The columns of each of an agent's tallies, and of its histograms."""
    items = items.filter(pk__among=[pk for pk, own in items.values_list("pk", "agent") if own == agent])
    tenants = items.values_list("tenant").annotate(Count("pk"), Min("created_at"), Max("created_at")).order_by()
    times: dict[str | None, Any] = {tenant: ends for tenant, size, *ends in tenants if size >= FEWEST}
    large = Case(When(tenant__in=list(times), then="tenant"), output_field=CharField())
    items = items.annotate(large=large)
    if tenants:
        times[None] = min(row[2] for row in tenants), max(row[3] for row in tenants)
    counts, measures = defaultdict[str | None, ByLabel](ByLabel), _measures(items)
    for (tenant,), own in count(items, ["large"], agent).items():
        for scope in {tenant, None}:
            counts[scope].add(own)
    for scope, (earliest, latest) in times.items():
        row = {"agent_id": agent, "tenant": scope, "earliest": earliest, "latest": latest}
        packed = [
            {"label": label, "kind": kind, "values": histograms.pack(numbers)}
            for (label, kind), numbers in measures[scope].items()
        ]
        yield row | {"counts": json.dumps(counts[scope], separators=(",", ":"))}, packed


def _measures(items: QuerySet[Any]) -> dict[str | None, dict[tuple[str, str], list[int]]]:
    """By tenant, label and kind of threshold: each item's value that is the first to pass such a threshold."""
    found: dict[str | None, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    extremes = {kind.name: (Max if kind.ceiling else Min)(f"steps__{kind.measure}") for kind in kinds(Threshold)}
    for _, tenant, label, *numbers in items.values_list("pk", "large", "steps__shape__label").annotate(**extremes):
        for kind, number in zip(extremes, numbers, strict=True):
            for scope in {tenant, None} if number is not None else ():
                found[scope][label, kind].append(number)
    return found


def _ranges(blocks: Collection[int]) -> list[tuple[int, int]]:
    """The first and last sequence numbers of each run of blocks."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(sorted(blocks)), lambda at: at[1] - at[0]))
    return [(run[0] * BLOCK + 1, (run[-1] + 1) * BLOCK) for run in runs]
