"""What an item took: money, or time."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from papayya.core.conditions.base import Condition, ItemCondition, far_above
from papayya.core.facts import ItemFacts

_SHORTEST = 1_000  # milliseconds; below it, a multiple of the median is noise


class CostAbove(ItemCondition):
    name, order, wording = "cost_above", 14, "came at an estimated cost of over ${}"
    takes, key_form, reads = "dollars", r"[0-9]{1,6}(\.[0-9]{1,12})?", "cost"

    @classmethod
    def unusual(cls, item: ItemFacts, peers: Sequence[ItemFacts]) -> list[Condition]:
        limit = far_above(peer.cost for peer in peers)
        return [cls(f"{Decimal(int(limit)).scaleb(-12).normalize():f}")] if limit else []

    def holds_in(self, item: ItemFacts, label: str) -> bool | None:
        return None if item.cost is None else item.cost > self.picodollars

    @property
    def picodollars(self) -> int:
        return int(Decimal(self.key).scaleb(12))


class DurationAbove(ItemCondition):
    name, order, wording = "duration_above", 15, "came after more than {:,} ms"
    takes, reads = "threshold", "duration_ms"

    @classmethod
    def unusual(cls, item: ItemFacts, peers: Sequence[ItemFacts]) -> list[Condition]:
        limit = far_above(peer.duration_ms for peer in peers)
        return [] if limit is None else [cls(threshold=min(max(int(limit), _SHORTEST), 10**9 - 1))]

    def holds_in(self, item: ItemFacts, label: str) -> bool | None:
        return None if item.duration_ms is None else item.duration_ms > self.threshold
