"""What every kind of condition has, and the two families that share a test: fields and thresholds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from papayya.core.errors import Refused
from papayya.core.facts import Facts
from papayya.core.paths import ABSENT, FILLED
from papayya.core.text import clip, suggestion

KINDS: dict[str, type[Condition]] = {}
_Family = TypeVar("_Family", bound="Condition")


class Example(NamedTuple):
    steps: Sequence[Facts]  # of one item, with one label
    paths: Sequence[str] = ()  # the fields that are worth asking about
    thresholds: Mapping[str, int] = {}  # from the step's baseline, by the kind's name


@dataclass(frozen=True, order=True)
class Condition:
    """Each kind is a subclass. An instance is written `field_blank:summary`, `truncated` or `below_size_floor:120`."""

    key: str = ""
    threshold: int = 0

    name = ""
    order = 0  # a new kind takes the next number; never renumber, since stored baselines depend on the order
    wording = ""  # follows 'its "summarize" step …'
    takes = "key"  # or "threshold", or nothing
    in_shape = True  # a step's `Shape` decides it; otherwise its SQL form is a filter on steps
    is_fault = False  # it is proposed first, even when nearly every item meets it
    open_ended = False  # users' code can make up any number of keys, so drift limits how many it follows

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    @staticmethod
    def parse(text: str) -> Condition:
        name, _, rest = text.partition(":")
        if name not in KINDS:
            raise Refused(f'"{clip(name, 60)}" is not a condition.{suggestion(name, KINDS)}')
        takes = KINDS[name].takes
        if takes == "threshold" and rest.isdecimal() and len(rest) < 10:
            return KINDS[name](threshold=int(rest))
        if takes != "threshold" and bool(rest) == bool(takes):
            return KINDS[name](rest)
        raise Refused(f'Write the condition as "{name}:<{takes}>".' if takes else f'Write the condition as "{name}".')

    @staticmethod
    def keys_of(step: Facts) -> Iterable[str]:
        """The keys with which this kind holds for a step. Override this, or both `candidates` and `holds`."""
        raise NotImplementedError

    @classmethod
    def candidates(cls, example: Example) -> Iterable[Condition]:
        return [cls(key) for step in example.steps for key in cls.keys_of(step) if key or not cls.takes]

    @classmethod
    def propose(cls, example: Example) -> list[Condition]:
        return [condition for condition in cls.candidates(example) if any(map(condition.holds, example.steps))]

    def holds(self, step: Facts) -> bool:
        return self.key in self.keys_of(step)

    def wider(self) -> Condition | None:
        """A condition that this one implies. When both select the same items, only the wider is proposed."""
        return None

    def covers(self, other: Condition) -> bool:
        """Whether a drift episode about this condition already accounts for `other`."""
        return False

    def is_own_check(self) -> bool:
        """Whether the key comes from one of the agent's own checks. It is then free text, and may quote the output."""
        return False

    @property
    def argument(self) -> str | int:
        return self.threshold if self.takes == "threshold" else self.key

    def sentence(self) -> str:
        return self.wording.format(self.argument)

    def __str__(self) -> str:
        return f"{self.name}:{self.argument}" if self.takes else self.name


class FieldCondition(Condition):
    states: tuple[str, ...] = ()  # it holds when the path that is its key is in one of these

    @classmethod
    def candidates(cls, example: Example) -> Iterable[Condition]:
        return map(cls, example.paths)

    def holds(self, step: Facts) -> bool:
        return step.paths.get(self.key, FILLED if step.partial else ABSENT) in self.states


class Threshold(Condition):
    """Sizes and counts are whole, so a threshold is too: round a floor up and a ceiling down."""

    takes, in_shape = "threshold", False
    measure = ""  # the attribute of `Facts`, and the column of `Step`, that it compares
    ceiling = False  # otherwise it is a floor
    column = ""  # of `Baseline`, if the threshold that was learned is shown there
    explains = ""  # another measure, which drift ignores in an item that is far past this threshold

    @classmethod
    def candidates(cls, example: Example) -> Iterable[Condition]:
        return [cls(threshold=example.thresholds[cls.name])] if cls.name in example.thresholds else []

    def holds(self, step: Facts) -> bool:
        value = getattr(step, self.measure)
        return value is not None and (value > self.threshold if self.ceiling else value < self.threshold)


def kinds(family: type[_Family]) -> list[type[_Family]]:
    return sorted((kind for kind in KINDS.values() if issubclass(kind, family)), key=lambda kind: kind.order)


def outcomes_of(step: Facts) -> list[Condition]:
    """The conditions that hold for a step and that need no list of fields and no baseline."""
    return [condition for kind in kinds(Condition) for condition in kind.propose(Example([step]))]
