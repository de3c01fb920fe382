"""What the detector may look up of an agent's stored items, so that it need keep none of their text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from papayya.core.expressions.terms import Value
from recovery.drift.detector.phrases import Said

_WORD = re.compile(r"[^\W\d_]{2,}")


class Ledger:
    """Items go by their sequence numbers. This one holds none; `recovery.drift.scans.lookback` reads the database."""

    def inputs(self, sequences: Sequence[int]) -> list[frozenset[str]]:
        """The words of each one's input."""
        return [frozenset()] * len(sequences)

    def inputs_before(self, sequence: int, tenant: str | None) -> list[frozenset[str]]:
        """The same for the latest earlier items: the tenant's own, if one is given and it has some."""
        return []

    def value(self, sequence: int, label: str, path: str, bucket: str) -> Value | None:
        """The term that selects a value which the item has."""
        return None

    def said(self, label: str) -> list[Said]:
        """The step's latest answers, up to those of the item that is being judged."""
        return []


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
