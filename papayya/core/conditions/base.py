"""What every kind of condition has, and the families of kinds that share a test."""

from __future__ import annotations

import re
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

from papayya.core.errors import Refused
from papayya.core.facts import Facts, ItemFacts
from papayya.core.paths import ABSENT, FILLED
from papayya.core.record import OUTPUT
from papayya.core.text import clip, suggestion

KINDS: dict[str, type[Condition]] = {}
FEWEST_PEERS = 10  # to tell what is usual

_Family = TypeVar("_Family", bound="Condition")


class Example(NamedTuple):
    steps: Sequence[Facts]  # of one item, with one label
    paths: Sequence[str] = ()  # the fields that are worth asking about
    thresholds: Mapping[str, int] = {}  # from the step's baseline, by the kind's name
    item: ItemFacts | None = None  # all of it, with `peers`, where the conditions on a whole item are wanted
    peers: Sequence[ItemFacts] = ()  # other items of its agent


@dataclass(frozen=True, order=True)
class Condition:
    """Each kind is a subclass. An instance is written `field_blank:summary`, `truncated` or `below_size_floor:120`."""

    key: str = ""
    threshold: int = 0

    name = ""
    order = 0  # a new kind takes the next number; never renumber, since stored baselines depend on the order
    wording = ""  # follows 'its "summarize" step …'
    takes = "key"  # "threshold", nothing, or what its key is called in a message
    key_form = ".+"  # a regular expression
    reads = ""  # the attribute of `Facts`, or of `ItemFacts`, that is None where the condition cannot be decided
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
        if takes != "threshold" and re.fullmatch(KINDS[name].key_form if takes else "", rest, re.DOTALL):
            return KINDS[name](rest)
        raise Refused(KINDS[name].advice(rest))

    @classmethod
    def advice(cls, key: str) -> str:
        """For someone who wrote the kind with a key that it does not take."""
        return (
            f'Write the condition as "{cls.name}:<{cls.takes}>".'
            if cls.takes
            else f'Write the condition as "{cls.name}".'
        )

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

    def holds_in(self, item: ItemFacts, label: str) -> bool | None:
        """Whether it holds for some step with that label. None if that cannot be told."""
        steps = [step for step in item.steps if step.label == label]
        if any(map(self.holds, steps)):
            return True
        unread = self.reads and any(getattr(step, self.reads) is None and not step.error_type for step in steps)
        return None if unread else False

    @property
    def is_suspect(self) -> bool:
        """Whether a right answer hardly ever meets it."""
        return False

    @property
    def path(self) -> str:
        """Of the part of the answer that it speaks of, if any."""
        return ""

    @property
    def step(self) -> str:
        """The label of another step that it speaks of, if any."""
        return ""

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
    reads = "size"

    @property
    def path(self) -> str:
        return self.key

    @classmethod
    def candidates(cls, example: Example) -> Iterable[Condition]:
        return map(cls, example.paths)

    def holds(self, step: Facts) -> bool:
        return step.paths.get(self.key, FILLED if step.partial else ABSENT) in self.states


class Threshold(Condition):
    """Sizes and counts are whole, so a threshold is too: round a floor up and a ceiling down."""

    takes, in_shape, reads = "threshold", False, "size"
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


class MarkCondition(Condition):
    """Its key is a word, and then perhaps a colon and a path. It holds when a step's marks spell it."""

    reads = "marks"
    words: Collection[str] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.key_form = f"({'|'.join(cls.words)})(:.+)?"

    @classmethod
    def advice(cls, key: str) -> str:
        word = clip(key.partition(":")[0], 60)
        return f'"{word}" is not a {cls.takes}.' + (suggestion(word, cls.words) or f" Use {', '.join(cls.words)}.")

    @classmethod
    def marked(cls, example: Example) -> list[Self]:
        marks = dict.fromkeys(mark for step in example.steps for mark in step.marks or ())
        return [cls(mark[len(cls.name) + 1 :]) for mark in marks if mark.startswith(f"{cls.name}:")]

    def holds(self, step: Facts) -> bool:
        return str(self) in (step.marks or ())

    @property
    def word(self) -> str:
        return self.key.partition(":")[0]

    @property
    def path(self) -> str:
        return self.key.partition(":")[2]


class ItemCondition(Condition):
    """It speaks of a whole item, and goes by the label of the item's output. Its SQL form is a filter on items."""

    in_shape = False

    @classmethod
    def candidates(cls, example: Example) -> Iterable[Condition]:
        return cls.unusual(example.item, example.peers) if example.item else ()

    @classmethod
    def unusual(cls, item: ItemFacts, peers: Sequence[ItemFacts]) -> Iterable[Condition]:
        raise NotImplementedError

    @classmethod
    def propose(cls, example: Example) -> list[Condition]:
        if example.item is None or len(example.peers) < FEWEST_PEERS:
            return []
        return [condition for condition in cls.candidates(example) if condition.holds_in(example.item, OUTPUT)]

    def holds(self, step: Facts) -> bool:
        return False

    def holds_in(self, item: ItemFacts, label: str) -> bool | None:
        raise NotImplementedError


def far_above(values: Iterable[float | None]) -> float | None:
    """Three times the median. Up to half of the values may be the unusual ones, so no higher quantile is used."""
    known = [value for value in values if value is not None]
    return float(f"{3 * statistics.median_low(known):.2g}") if known else None


def kinds(family: type[_Family]) -> list[type[_Family]]:
    return sorted((kind for kind in KINDS.values() if issubclass(kind, family)), key=lambda kind: kind.order)


def outcomes_of(step: Facts) -> list[Condition]:
    """The conditions that hold for a step and that need no list of fields and no baseline."""
    return [condition for kind in kinds(Condition) for condition in kind.propose(Example([step]))]
