"""Which item a signal names. It is worked out in SQL at each read, so that items which arrive later count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.db.models import BigIntegerField, Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, NullIf

from papayya.ledger.models import Agent, Item, Project
from signals.models import Signal

_FEW = 1_000


def named(signals: QuerySet[Signal]) -> Any:
    """`signals`, each with `named`: the key of its item, or None while it has none."""
    ours = Item.objects.filter(project=OuterRef("project"), uuid=OuterRef("item_uuid"))
    # Only the index `item_name` may serve this. A bare test on the agent or the project would offer a planner others.
    agent = Agent.objects.filter(pk=OuterRef("agent"))
    same = Item.objects.filter(item_id=OuterRef("item_id"), tenant=OuterRef("tenant"))
    same = same.alias(owner=Coalesce("project", 0, output_field=BigIntegerField()), by=Subquery(agent.values("name")))
    same = same.filter(owner=OuterRef("project"), by=Coalesce(NullIf(OuterRef("agent"), Value("")), F("by")))
    # An item that raised gave no output to judge, so it is named only when no other had finished.
    before = same.filter(finished_at__lte=OuterRef("occurred_at"))
    ways = (
        ours.exclude(item_id=OuterRef("item_id")),
        before.alias(raised=Q(outcome=Item.Outcome.FAILED)).order_by("raised", "-finished_at", "-pk"),
        same.filter(finished_at__gt=OuterRef("occurred_at")).order_by("finished_at", "pk"),
    )
    keys = (Subquery(way.values("pk")[:1]) for way in ways)
    return signals.annotate(named=Coalesce("pinned", *keys, output_field=BigIntegerField()))


def near(signals: QuerySet[Signal], keys: Sequence[int]) -> Any:
    """Those of `signals` that could name one of these items, each with `named`, which says whether it does."""
    items = list(Item.objects.filter(pk__in=keys).values_list("uuid", "item_id", "tenant"))
    signals = signals.alias(of=Coalesce("tenant", Value("")))  # or an index is probed for every name with every tenant
    by_name = Q(item_id__in={name for _, name, _ in items if name}, of__in={tenant for *_, tenant in items})
    return named(signals.filter(Q(pinned__in=keys) | Q(item_uuid__in=[id for id, *_ in items]) | by_name))


def with_items(signals: Sequence[Signal]) -> Sequence[Signal]:
    """Give each of `signals` the attribute `item`: the item that it names now, or None."""
    keys = dict(named(Signal.objects.filter(pk__in=[signal.pk for signal in signals])).values_list("pk", "named"))
    items = Item.objects.select_related("agent").in_bulk({key for key in keys.values() if key})
    for signal in signals:
        signal.item = items.get(keys[signal.pk])  # type: ignore[attr-defined]
    return signals


def signals_of(item: Item) -> QuerySet[Signal]:
    """Oldest judgement first."""
    maybe = Q(pinned=item) | Q(item_uuid=item.uuid) | Q(item_id=item.item_id, tenant=item.tenant, pinned=None)
    return named(Signal.objects.filter(maybe, project=item.project_id)).filter(named=item.pk).order_by("occurred_at")


def named_by(project: Project, **terms: Any) -> Q:
    """A filter on items: those named by one of the project's signals that meets `terms`.

    A few signals are resolved at once. Many are looked up from each item, so that a first page stops when it is full.
    """
    signals = Signal.objects.filter(project=project, **terms)
    if (count := signals[: _FEW + 1].count()) <= _FEW:
        keys = named(signals).values_list("named", flat=True) if count else ()  # the query is slow to build
        return Q(pk__in=sorted({key for key in keys if key}))

    # Until it has statistics, PostgreSQL would go by the project, or by a null pin, and read all signals for each item.
    unindexed = Signal.objects.alias(owner=F("project__pk") + 0, pin=F("pinned__pk") + 0)
    signals = unindexed.filter(owner=project.pk, **terms)

    def by(**clue: Any) -> Q:
        likely = signals.filter(**clue)
        # The first test is cheap. Were the second an equality, PostgreSQL would resolve every signal to hash it.
        exactly = named(likely).filter(named__range=(OuterRef("pk"), OuterRef("pk")))
        return Q(Exists(likely), Exists(exactly))

    # The tests for null let an index spare a pass over all the other signals.
    pinned = Exists(signals.filter(pinned=OuterRef("pk"), pinned__isnull=False))
    by_name = by(item_id=OuterRef("item_id"), tenant=OuterRef("tenant"), pin=None)
    return Q(pinned) | by_name | by(item_uuid=OuterRef("uuid"), item_uuid__isnull=False)
