"""How often an item ran a step: never, or many times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from papayya.core.conditions.base import Condition, ItemCondition, far_above
from papayya.core.facts import ItemFacts


class StepAbsent(ItemCondition):
    name, order, takes, wording = "step_absent", 12, "label", 'came with no "{}" step before it'

    @classmethod
    def unusual(cls, item: ItemFacts, peers: Sequence[ItemFacts]) -> list[Condition]:
        ran = Counter(label for peer in peers for label in _runs(peer))
        return [cls(label) for label, items in ran.items() if items >= len(peers) / 3]

    def holds_in(self, item: ItemFacts, label: str) -> bool:
        return self.key not in _runs(item)

    @property
    def step(self) -> str:
        return self.key


class StepRunsOver(ItemCondition):
    name, order, takes, key_form = "step_runs_over", 13, "times>:<label", r"[0-9]{1,4}:.+"

    @classmethod
    def unusual(cls, item: ItemFacts, peers: Sequence[ItemFacts]) -> list[Condition]:
        others = list(map(_runs, peers))
        limits = {label: far_above(runs.get(label) for runs in others) for label, n in _runs(item).items() if n > 1}
        return [cls(f"{min(int(limit or 3), 9999)}:{label}") for label, limit in limits.items()]

    def holds_in(self, item: ItemFacts, label: str) -> bool:
        return _runs(item)[self.step] > self.times

    @property
    def times(self) -> int:
        return int(self.key.partition(":")[0])

    @property
    def step(self) -> str:
        return self.key.partition(":")[2]

    def sentence(self) -> str:
        return f'came after more than {self.times:,} runs of "{self.step}"'


def _runs(item: ItemFacts) -> Counter[str]:
    return Counter(step.label for step in item.steps)
