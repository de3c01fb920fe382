"""An episode's items beside normal ones: an example of each, and what else sets them apart."""

from __future__ import annotations

from collections import Counter
from typing import Any

from django.db.models import QuerySet

from papayya.core import money
from papayya.core.conditions import ItemCondition
from papayya.core.facts import structure_of
from papayya.ledger.models import Item
from papayya.ledger.search.contrast import Contrast, contrast
from papayya.site.admin.display import answer_of
from recovery.drift.models import Episode
from recovery.drift.selecting import crossed, items_of, judged_items, period_of

_COMPARED = 500  # items on each side of the onset


def examples_of(episode: Episode) -> tuple[Item | None, Item | None]:
    """The last normal item before the onset, and the first that moved; of one tenant, where there is such a pair."""
    moved = items_of(episode).order_by("sequence").first()
    normal = judged_items(episode).filter(sequence__lt=episode.first_sequence).exclude(crossed(episode))
    normal = normal.filter(outcome=Item.Outcome.OK).order_by("-sequence")
    return (moved and normal.filter(tenant=moved.tenant).first()) or normal.first(), moved


def shown_of(item: Item, episode: Episode) -> Any:
    """The item's answer at the step that the episode is about, or what it took if that is what moved."""
    record = item.record.load()
    if isinstance(episode.first_condition, ItemCondition):
        steps = Counter(step["label"] for step in record["steps"][:-1])
        cost = None if item.cost is None else money.usd(item.cost)
        return {"steps": dict(steps), "estimated_usd": cost, "duration_ms": item.duration_ms}
    answer = answer_of(record, episode.entries[0]["label"])
    return structure_of(answer) if isinstance(answer, str) and not answer.lstrip().startswith("```") else answer


def in_common(episode: Episode) -> list[Contrast]:
    """Its first items, against the agent's others from shortly before and after the onset."""
    inside = _keys(items_of(episode).order_by("sequence"))
    earlier = Item.objects.filter(
        project=episode.project_id, agent=episode.agent_id, sequence__lt=episode.first_sequence
    )
    rest = _keys(earlier.exclude(origin=Item.Origin.RELEASE).order_by("-sequence"))
    rest += set(_keys(period_of(episode).order_by("sequence"))) - set(inside)
    return contrast(inside, rest, sampled=episode.count > _COMPARED)


def _keys(items: QuerySet[Item]) -> list[int]:
    return list(items.values_list("pk", flat=True)[:_COMPARED])
