"""Cost is an estimate: tokens times the project's rate card, or else the list prices that genai-prices bundles."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from papayya.core.money import to_pico
from papayya.ledger.models import Project, Rate

RATE_FIELDS = ("input", "output", "cached_input", "cache_write")
_MOST = 10**15  # $1,000: a dearer call has wrong counts or a wrong rate, and an item's sum must fit its column
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8})$")


class Pricer:
    def __init__(self, project: Project) -> None:
        self._rows = Rate.objects.filter(project=project).values_list("model", *RATE_FIELDS)
        self._card = self._read()

    def refresh(self) -> bool:
        """Read the card again, and say whether it had changed."""
        before, self._card = self._card, self._read()
        return before != self._card

    def cost(self, call: Mapping[str, Any]) -> int | None:
        """Picodollars for one call, in the terms of `core.record.Llm`; None when it cannot be priced."""
        model = call.get("model")
        if not model or call.get("input_tokens") is None:
            return None
        total, cached, written, output = (
            call.get(kind) or 0 for kind in ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
        )
        if cached + written > total:
            return None
        bare = model.rpartition("/")[2]
        # A stream that was closed early has no count of its output. An embedding has no output to count.
        uncounted = call.get("output_tokens") is None and "embed" not in bare.lower()
        if rate := self._card.get(model) or self._card.get(bare) or self._card.get(_SNAPSHOT.sub("", bare)):
            fresh, answer, *cache = rate
            if uncounted and answer:
                return None
            # Cached tokens with no rate of their own cost what fresh ones do.
            read, write = (fresh if price is None else price for price in cache)
            dollars = ((total - cached - written) * fresh + cached * read + written * write + output * answer).scaleb(
                -6
            )
        elif (dollars := _list_price(bare, total, cached, written, None if uncounted else output)) is None:
            return None
        return pico if (pico := to_pico(dollars)) <= _MOST else None

    def _read(self) -> dict[str, Any]:
        return {row[0]: row[1:] for row in self._rows.all()}


def _list_price(model: str, total: int, cached: int, written: int, output: int | None) -> Decimal | None:
    if (floors := _tier_floors(model)) is None:
        return None
    floor = floors[max(bisect_right(floors, total) - 1, 0)]
    base, fresh, read, write, answer = _line(model, floor)
    if output is None and answer:
        return None
    return base + (total - floor) * fresh + cached * read + written * write + (output or 0) * answer


@lru_cache(maxsize=1024)
def _tier_floors(model: str) -> list[int] | None:
    """The least input at which each of a model's tiers applies."""
    if (prices := _listing(model)) is None:
        return None
    return sorted({1} | {tier.start + 1 for price in vars(prices).values() for tier in getattr(price, "tiers", ())})


@lru_cache(maxsize=4096)
def _line(model: str, floor: int) -> tuple[Decimal, ...]:
    """The price at a tier's floor, and what one more token of each kind adds to it.

    Within a tier a price is linear. Asking genai-prices about every call would be a third of the cost of ingest.
    """
    from genai_prices import Usage

    def price(more: str = "") -> Decimal:
        counts = {"input_tokens": floor, "cache_read_tokens": 0, "cache_write_tokens": 0, "output_tokens": 0}
        usage = Usage(**{kind: count + (kind == more) for kind, count in counts.items()})
        return Decimal(_listing(model).calc_price(usage)["total_price"])

    base = price()
    return base, *(price(f"{kind}_tokens") - base for kind in ("input", "cache_read", "cache_write", "output"))


@lru_cache(maxsize=1024)
def _listing(model: str) -> Any:
    from genai_prices import Usage, calc_price  # slow to import, and its search is most of the cost of a price

    for provider in (None, "aws", "openai"):  # Bedrock's names and OpenAI's embeddings are found only this way
        try:
            return calc_price(Usage(), model, provider_id=provider).model_price
        except LookupError:
            continue
    return None
