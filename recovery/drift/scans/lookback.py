"""The detector's view of an agent's stored items."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial

from django.db.models import F, QuerySet

from papayya.core.answers import nodes_of
from papayya.core.errors import Refused
from papayya.core.expressions import syntax
from papayya.core.expressions.document import spelt
from papayya.core.expressions.terms import ANSWER, EQUALS, Subject, Value, path_from
from papayya.ledger.models import Agent, Item, ItemRecord
from recovery.drift.detector.content.answers import Answers, answers_by_label, bucket_of
from recovery.drift.detector.ledger import Ledger, words_of
from recovery.drift.detector.phrases import REMEMBERED, Said

_EARLIER = 100
_SEARCHED = 100_000  # of the project's items, to find those
_CHARS = 20_000  # of an input


class StoredLedger(Ledger):
    def __init__(self, agent: int) -> None:
        self._agent = agent
        self._words: dict[int, frozenset[str]] = {}
        self._earlier: dict[tuple[int, str | None], list[int]] = {}
        self._heard: deque[int] = deque(maxlen=REMEMBERED)  # sequence numbers
        self._said: defaultdict[str, deque[Said]] = defaultdict(partial(deque, maxlen=REMEMBERED))  # by label
        self._is_loaded = False  # the items before the first that it heard are read when they are first wanted

    def hear(self, sequence: int, tenant: str, answers: Mapping[str, Answers]) -> None:
        """Take in the item that is about to be judged."""
        self._heard.append(sequence)
        for label, one in answers.items():
            if text := one.text:
                self._said[label].append(Said(sequence, tenant, text))

    def said(self, label: str) -> list[Said]:
        if self._heard and not self._is_loaded:
            self._is_loaded = True
            earlier = self._items().filter(sequence__lt=self._heard[0], lines__isnull=False)
            rows = earlier.order_by("-sequence").values_list("sequence", "tenant", "lines__text")
            for sequence, tenant, lines in rows[: REMEMBERED - len(self._heard)].iterator(50):
                self._heard.appendleft(sequence or 0)
                for name, one in answers_by_label(lines).items():
                    if text := one.text:
                        self._said[name].appendleft(Said(sequence or 0, tenant, text))
        said = self._said[label]
        while said and said[0].sequence < self._heard[0]:
            said.popleft()
        return list(said)

    def inputs(self, sequences: Sequence[int]) -> list[frozenset[str]]:
        if unread := [sequence for sequence in sequences if sequence not in self._words]:
            self._words |= dict.fromkeys(unread, frozenset())
            for stored in self._records(unread).select_related("item").iterator(20):
                texts = [value for _, value in nodes_of(stored.load().get("input")) if type(value) is str]
                self._words[stored.item.sequence or 0] = words_of(" ".join(texts)[:_CHARS])
        return [self._words[sequence] for sequence in sequences]

    def inputs_before(self, sequence: int, tenant: str | None) -> list[frozenset[str]]:
        if (sequence, tenant) not in self._earlier:
            earlier = self._items().filter(sequence__range=(sequence - _SEARCHED, sequence - 1), purged_at=None)
            earlier = earlier if tenant is None else earlier.filter(tenant=tenant)
            found = earlier.order_by("-sequence").values_list("sequence", flat=True)[:_EARLIER]
            self._earlier[sequence, tenant] = [one or 0 for one in found]
        if tenant is not None and len(self._earlier[sequence, tenant]) < _EARLIER / 2:
            return self.inputs_before(sequence, None)
        return self.inputs(self._earlier[sequence, tenant])

    def value(self, sequence: int, label: str, path: str, bucket: str) -> Value | None:
        stored = self._records([sequence]).first()
        for where, value in Subject(stored.load()).nodes(ANSWER, label)[0] if stored else ():
            if where == path and type(value) is not list and bucket_of(spelt(value)) == bucket:
                operand = value if isinstance(value, str | bool) else Decimal(str(value))
                try:
                    syntax.parse(str(term := Value(ANSWER, label, path_from(path), EQUALS, operand)))
                except Refused:  # a number with more digits than an expression takes
                    return None
                return term
        return None

    def _records(self, sequences: list[int]) -> QuerySet[ItemRecord]:
        return ItemRecord.objects.filter(item__in=self._items().filter(sequence__in=sequences))

    def _items(self) -> QuerySet[Item]:
        project = Agent.objects.filter(pk=self._agent).values("project")[:1]
        # Given the agent itself, SQLite would sort all of its items to find the latest.
        items = Item.objects.alias(of=F("agent") + 0).filter(project=project, of=self._agent)
        return items.exclude(origin=Item.Origin.RELEASE)
