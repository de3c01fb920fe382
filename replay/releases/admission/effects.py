"""Which effects a release is likely to run. The server never reads an agent's code, so it goes by records."""

from __future__ import annotations

from django.db.models import Max, QuerySet

from papayya.ledger.models import Item, ItemRecord, Project

_MOST_OUTLINES = 30
_RECENT = 1_000


def effect_steps(project: Project, sources: QuerySet[Item]) -> list[str]:
    """The labels of the effect steps in `sources`, and in the latest items of the same agents.

    A source may have failed before it reached its effect. Items with one outline have the same steps, so one is read.
    """
    own = sources.order_by().values_list("agent", "outline").annotate(latest=Max("pk")).order_by("-latest")
    examples = {(agent, outline): key for agent, outline, key in own[:_MOST_OUTLINES]}
    alike = project.items.filter(agent__in={agent for agent, _ in examples}, sequence__gt=0).order_by("-sequence")
    for agent, outline, key in alike.values_list("agent", "outline", "pk")[:_RECENT]:
        if len(examples) < 2 * _MOST_OUTLINES:
            examples.setdefault((agent, outline), key)
    records = ItemRecord.objects.filter(item__in=examples.values()).iterator(5)
    return sorted({step["label"] for stored in records for step in stored.load()["steps"] if "effect" in step})
