from __future__ import annotations

from papayya.core.conditions.base import Condition, Example, MarkCondition
from papayya.core.traits import TRAITS


class HasTrait(MarkCondition):
    name, order, takes, words = "is", 10, "trait", TRAITS

    @classmethod
    def candidates(cls, example: Example) -> list[HasTrait]:
        return cls.marked(example)

    @property
    def is_suspect(self) -> bool:
        return TRAITS[self.word].hardly_ever_right

    def wider(self) -> Condition | None:
        return HasTrait(self.word) if self.path else None

    def covers(self, other: Condition) -> bool:
        return other.wider() == self

    def sentence(self) -> str:
        part = f'a "{self.path}"' if self.path else "an answer"
        return f"gave {part} that {TRAITS[self.word].wording}"
