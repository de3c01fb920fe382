from __future__ import annotations

from collections import Counter

from papayya.core.answers import TYPES
from papayya.core.conditions.base import Example, MarkCondition
from papayya.core.facts import Facts


class ValueType(MarkCondition):
    name, order, takes, words = "type", 11, "type", dict.fromkeys(TYPES.values())

    @classmethod
    def candidates(cls, example: Example) -> list[ValueType]:
        """The example's types, at the paths where a tenth or more of its peers have another."""
        labels = {step.label for step in example.steps}
        kinds = Counter(step.marks for peer in example.peers for step in peer.steps if step.label in labels)
        by_path, by_type = Counter[str](), Counter[ValueType]()
        for marks, steps in kinds.items():
            for found in cls.marked(Example([Facts("", marks=marks)])):
                by_path[found.path] += steps
                by_type[found] += steps
        return [own for own in cls.marked(example) if by_type[own] < 0.9 * by_path[own.path]]

    def sentence(self) -> str:
        kind = {"text": "text", "object": "an object"}.get(self.word, f"a {self.word}")
        return f'gave {kind} for "{self.path}"' if self.path else f"gave {kind} as its answer"
