"""Counting every proposal exactly: from the tallies that were made in advance, and from the items that they lack."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet

from papayya.core.conditions import Condition
from papayya.ledger.counts import counting, tallies
from papayya.ledger.counts.counting import ByLabel, Counts
from papayya.ledger.models import Item
from recovery.models import Probe
from recovery.standing import handed_back

_TRIAGED = [mark for mark in Item.Triage.values if mark != Item.Triage.OPEN]
_PLACE = ("in_scope", "triaged")


class Place(NamedTuple):
    in_scope: bool  # otherwise it is another tenant's
    triaged: bool


@dataclass
class ProposalCounts:
    """The items that ran one step."""

    places: Mapping[Place, Counts]

    def count(self, condition: Condition | None = None) -> Counter[Place]:
        return Counter({place: counts.of(condition) for place, counts in self.places.items()})

    @property
    def in_scope(self) -> Counts:
        total = Counts()
        for triaged in (False, True):
            total.update(self.places.get(Place(True, triaged), {}))
        return total


def count_by_label(scope: Probe, wanted: tallies.Wanted) -> dict[str, ProposalCounts]:
    """`wanted` has the conditions on steps that will be counted for each label. Those `in_shape` may be left out."""
    items, places = _placed(scope), defaultdict[Place, ByLabel](ByLabel)

    def counted(some: QuerySet[Item]) -> dict[Place, ByLabel]:
        found = counting.count(some, _PLACE, scope.agent_id, wanted)
        return {Place(*map(bool, place)): counts for place, counts in found.items()}

    def tallied(tenant: str | None, blocks: Collection[int]) -> tallies.Tallied:
        return tallies.read(scope.project_id, scope.agent_id, tenant, blocks, scope.since, scope.until, wanted)

    def move(counts: ByLabel, source: Place, target: Place) -> None:
        places[source].subtract(counts)
        places[target].add(counts)

    def chosen(test: Q) -> QuerySet[Item]:
        """Apart, so that the database starts from the few items that meet `test`."""
        return items.filter(pk__in=Item.objects.filter(test, project=scope.project_id).values("pk"))

    # The tallied items start as untriaged ones of any tenant. Then the scope's own, and the triaged, are moved.
    everyone = tallied(None, range(scope.sequence // tallies.BLOCK))
    rest = set(range(scope.sequence // tallies.BLOCK + 1)) - everyone.blocks
    places.update(counted(chosen(tallies.within(rest)) if everyone.blocks else items))
    places[Place(scope.all_tenants, False)].add(everyone.counts)
    if everyone.blocks and not scope.all_tenants:
        own = tallied(scope.tenant, everyone.blocks)
        if lacking := everyone.blocks - own.blocks:
            for counts in counted(items.filter(tallies.within(lacking), tenant=scope.tenant)).values():
                own.counts.add(counts)
        move(own.counts, Place(False, False), Place(True, False))
    if everyone.blocks:
        marked = chosen(Q(triage__in=_TRIAGED)).filter(tallies.within(everyone.blocks))
        for place, counts in counted(marked).items():
            move(counts, Place(place.in_scope, False), place)
    return {label: ProposalCounts({place: counts[label] for place, counts in places.items()}) for label in wanted}


def count_items(scope: Probe, tests: Sequence[Q]) -> list[Counter[Place]]:
    """`tests` are filters on items."""
    found = [Counter[Place]() for _ in tests]
    counts = {f"n{at}": Count("pk", filter=test) for at, test in enumerate(tests)}
    for in_scope, triaged, *numbers in (
        _placed(scope).values_list(*_PLACE).annotate(**counts).order_by() if tests else ()
    ):
        for counter, number in zip(found, numbers, strict=True):
            counter[Place(bool(in_scope), bool(triaged))] += number
    return found


def _placed(scope: Probe) -> QuerySet[Any]:
    """The items of every tenant, each with its `Place`. One that a release has handed back is not triaged."""
    lookups = {name: value for name, value in scope.scope.items() if name != "tenant"}
    own = Q(agent__isnull=False) if scope.all_tenants else Q(tenant=scope.tenant)
    replayed = Item.objects.filter(project=scope.project, triage=Item.Triage.REPLAYED)
    back = list(replayed.filter(handed_back(scope.project)).values_list("pk", flat=True)) if replayed.exists() else []
    place = {"in_scope": own, "triaged": ~Q(triage=Item.Triage.OPEN) & ~Q(pk__among=back)}
    return Item.objects.filter(**lookups).annotate(
        **{n: ExpressionWrapper(q, BooleanField()) for n, q in place.items()}
    )
