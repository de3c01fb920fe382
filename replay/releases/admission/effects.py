"""Which effects a release is likely to run. The server never reads an agent's code, so it goes by records."""

from __future__ import annotations

from django.db.models import Max, QuerySet

from papayya.ledger.models import Item, ItemRecord

_MOST_OUTLINES = 30
_RECENT = 1_000


def effect_steps(sources: QuerySet[Item]) -> list[str]:
    """The labels of the effect steps in `sources`, and in the latest items of the same agents.

    A source may have failed before it reached its effect. Items with one outline have the same steps, so one is read.
    """
    alike = Item.objects.filter(
        project__in=sources.values("project")[:1], agent__in=sources.values("agent"), sequence__isnull=False
    )
    examples: set[int] = set()
    for items in (sources, Item.objects.filter(pk__in=alike.order_by("-sequence").values("pk")[:_RECENT])):
        outlines = items.order_by().values("outline").annotate(latest=Max("pk")).order_by("-latest")
        examples.update(outlines.values_list("latest", flat=True)[:_MOST_OUTLINES])
    records = ItemRecord.objects.filter(item__in=examples).iterator(5)
    return sorted({step["label"] for stored in records for step in stored.load()["steps"] if "effect" in step})
