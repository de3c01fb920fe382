"""The words of items' inputs, which tell a run of items on one topic from a change. None of them is stored."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from django.db.models import QuerySet

from papayya.ledger.models import Agent, Item, ItemRecord

_EARLIER = 100
_CHARS = 20_000
_KEY = re.compile(r'"(?:[^"\\]|\\.){0,64}":')
_WORD = re.compile(r"[^\W\d_]{2,}")


class StoredInputs:
    def __init__(self, agent: int) -> None:
        self._agent = agent
        self._words: dict[int, frozenset[str]] = {}
        self._earlier: dict[int, list[int]] = {}

    def of(self, sequences: Sequence[int]) -> list[frozenset[str]]:
        if unread := [sequence for sequence in sequences if sequence not in self._words]:
            self._words |= dict.fromkeys(unread, frozenset())
            items = self._items().filter(sequence__in=unread)
            for stored in ItemRecord.objects.filter(item__in=items).select_related("item").iterator(20):
                self._words[stored.item.sequence or 0] = _words_of(stored.load().get("input"))
        return [self._words[sequence] for sequence in sequences]

    def before(self, sequence: int) -> list[frozenset[str]]:
        if sequence not in self._earlier:
            earlier = self._items().filter(sequence__lt=sequence, purged_at=None).order_by("-sequence")
            self._earlier[sequence] = list(earlier.values_list("sequence", flat=True)[:_EARLIER])
        return self.of(self._earlier[sequence])

    def _items(self) -> QuerySet[Item]:
        project = Agent.objects.filter(pk=self._agent).values("project")[:1]
        return Item.objects.filter(project=project, agent=self._agent).exclude(origin=Item.Origin.RELEASE)


def _words_of(value: object) -> frozenset[str]:
    """Without the keys of objects, which say nothing of a topic."""
    text = value if isinstance(value, str) else _KEY.sub(" ", json.dumps(value, ensure_ascii=False)[:_CHARS])
    return frozenset(_WORD.findall(text[:_CHARS].casefold()))
