"""A sample of the items around an example. A set of them is an integer with a bit for each, the oldest lowest."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field

from papayya.core.conditions import Condition, ItemCondition
from papayya.core.expressions.document import LINE, PATH, TEXT, VALUE
from papayya.core.facts import Facts, ItemFacts
from papayya.ledger.models import Item, SearchLines, Shape, Step
from recovery.models import Probe

_MOST_ITEMS, _FEWEST_ITEMS, _MOST_STEPS = 2_000, 300, 20_000
_ENDS = 1_000  # characters that are read at each end of an answer


@dataclass
class Peer:
    pk: int
    tenant: str
    triage: str
    maker: tuple[object, ...]  # its version and its model
    facts: ItemFacts
    by_label: dict[str, list[Facts]] = field(default_factory=dict)
    lines: str = ""  # of its search document, for one label
    text: str = ""  # the folded texts among them, each after VALUE


class Peers:
    """Of all the agent's tenants: what is usual cannot be learned from a tenant whose every item is bad."""

    def __init__(self, scope: Probe, named: Sequence[Item], *, sampled: bool = True) -> None:
        keys = (_draw(scope, named[0]) if sampled else set()) | {item.pk for item in named}
        columns = ("pk", "tenant", "triage", "version", "model", "cost", "duration_ms")
        rows = Item.objects.filter(pk__among=keys).order_by("created_at", "pk").values_list(*columns)
        self.items = [Peer(pk, tenant, triage, (v, m), ItemFacts([], c, d)) for pk, tenant, triage, v, m, c, d in rows]
        self._by_key = {peer.pk: peer for peer in self.items}
        self.all = (1 << len(self.items)) - 1
        steps = list(Step.objects.filter(item__among=keys).values_list("item", "shape", "variants", "size", "count"))
        shapes = Shape.objects.prefetch_related("layout").in_bulk({shape for _, shape, *_ in steps})
        known = {pk: shape.facts() for pk, shape in shapes.items()}
        for item, shape, variants, size, count in steps:
            facts, peer = shapes[shape].facts(variants=variants) if variants else copy(known[shape]), self._by_key[item]
            facts.size, facts.count = size, count
            peer.facts.steps.append(facts)  # type: ignore[attr-defined]
            peer.by_label.setdefault(facts.label, []).append(facts)

    def __getitem__(self, item: Item) -> Peer:
        return self._by_key[item.pk]

    def read_answers(self, label: str) -> None:
        documents = SearchLines.objects.filter(item__among=self._by_key).values_list("item", "text")
        for item, lines in documents.iterator(100):
            own = [line for line in lines.split(LINE) if line.startswith(label + PATH)]
            text = "".join(VALUE + line.partition(TEXT)[2] for line in own if TEXT in line)
            peer = self._by_key[item]
            peer.lines = "".join(LINE + line for line in own[:200] if len(line) < 500) + LINE
            peer.text = text if len(text) <= 2 * _ENDS else text[:_ENDS] + TEXT + text[-_ENDS:]

    def where(self, results: Iterable[object]) -> int:
        """`results` has one for each item, in order."""
        return int("".join(["1" if result else "0" for result in results])[::-1], 2)

    def meeting(self, label: str, condition: Condition) -> int:
        if isinstance(condition, ItemCondition):
            return self.where(condition.holds_in(peer.facts, label) for peer in self.items)
        return self.where(any(map(condition.holds, peer.by_label.get(label, ()))) for peer in self.items)

    def among(self, items: Iterable[Item]) -> int:
        keys = {item.pk for item in items}
        return self.where(peer.pk in keys for peer in self.items)

    def members(self, bits: int) -> list[Peer]:
        return [peer for peer, bit in zip(self.items, reversed(f"{bits:b}"), strict=False) if bit == "1"]


def _draw(scope: Probe, example: Item) -> set[int]:
    """Half are the nearest in time, since a rare fault comes in bursts, and half are from the whole window."""
    most = max(min(_MOST_ITEMS, _MOST_STEPS // (example.steps.count() or 1)), _FEWEST_ITEMS)
    lookups = {name: value for name, value in scope.scope.items() if name != "tenant"}
    items = Item.objects.filter(project=scope.project, **lookups).values_list("pk", flat=True)
    before = list(items.filter(created_at__lt=example.created_at).order_by("-created_at")[:most])
    after = list(items.filter(created_at__gte=example.created_at).order_by("created_at")[:most])
    if len(before) + len(after) <= most:
        return {*before, *after}
    numbers = random.Random(0).sample(range(1, scope.sequence + 1), min(scope.sequence, 4 * most))
    drawn = dict(Item.objects.filter(project=scope.project, sequence__among=numbers).values_list("pk", "sequence"))
    fitting = set(Item.objects.filter(pk__among=drawn, **lookups).values_list("pk", flat=True))
    place: dict[int | None, int] = {number: at for at, number in enumerate(numbers)}
    anywhere = sorted(fitting, key=lambda pk: place[drawn[pk]])[: most // 2]
    near = (most - len(anywhere)) // 2
    return {*anywhere, *before[:near], *after[:near]}
