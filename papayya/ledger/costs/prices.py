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

# `deepseek-r1:8b` is on someone's own machine, and `deepseek-r1:free` is not charged. Bedrock's `-v1:0` is a version.
_VARIANT = re.compile(r":(?!\d+$)")
_SELLERS = ("groq", "openrouter", "ollama", "together", "fireworks", "cerebras")  # of other makers' models
Listed = tuple[str, str]  # a model, and its seller or nothing


def seller_of(call: Mapping[str, Any]) -> str:
    """Who charges for a call, where that is not the maker of its model."""
    if host := call.get("host"):
        return _seller_at(host) or seller_of({"provider": call.get("provider"), "model": call.get("model")})
    named = (call.get("provider"), (call.get("model") or "").partition("/")[0].removesuffix("_chat"))
    return next((name for name in named if name in _SELLERS), "")


@lru_cache(maxsize=256)
def _seller_at(host: str) -> str:
    from genai_prices.data import providers

    makers = ("openai", "anthropic", "google", "aws", "azure")  # their own names for models find their prices
    found = next((each.id for each in providers if re.match(each.api_pattern, f"https://{host}")), "")
    return "" if found in makers else found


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
        kept_long = call.get("cache_write_1h_tokens") or 0
        if cached + written > total or kept_long > written:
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
        else:
            listed = model, call["seller"] if "seller" in call else seller_of(call)
            dollars = _list_price(listed, total, cached, written, kept_long, None if uncounted else output)
            if dollars is None:
                return None
        return pico if (pico := to_pico(dollars)) <= _MOST else None

    def _read(self) -> dict[str, Any]:
        return {row[0]: row[1:] for row in self._rows.all()}


def _list_price(
    listed: Listed, total: int, cached: int, written: int, kept_long: int, output: int | None
) -> Decimal | None:
    if (floors := _tier_floors(listed)) is None:
        return None
    floor = floors[max(bisect_right(floors, total) - 1, 0)]
    base, fresh, read, write, write_long, answer = _line(listed, floor)
    if output is None and answer:
        return None
    writes = (written - kept_long) * write + kept_long * write_long
    return base + (total - floor) * fresh + cached * read + writes + (output or 0) * answer


@lru_cache(maxsize=1024)
def _tier_floors(listed: Listed) -> list[int] | None:
    """The least input at which each of a model's tiers applies."""
    if (prices := _listing(listed)) is None:
        return None
    return sorted({1} | {tier.start + 1 for price in vars(prices).values() for tier in getattr(price, "tiers", ())})


@lru_cache(maxsize=4096)
def _line(listed: Listed, floor: int) -> tuple[Decimal, ...]:
    """The price at a tier's floor, and what one more token of each kind adds to it.

    Within a tier a price is linear. Asking genai-prices about every call would be a third of the cost of ingest.
    """
    from genai_prices import Usage

    def price(*more: str) -> Decimal:
        counts = {"input_tokens": floor, "cache_read_tokens": 0, "cache_write_tokens": 0, "output_tokens": 0}
        counts |= {f"{kind}_tokens": counts.get(f"{kind}_tokens", 0) + 1 for kind in more}
        return Decimal(_listing(listed).calc_price(Usage(**counts))["total_price"])

    base = price()
    kinds = (["input"], ["cache_read"], ["cache_write"], ["cache_write", "cache_write_1h"], ["output"])
    return base, *(price(*more) - base for more in kinds)


@lru_cache(maxsize=1024)
def _listing(listed: Listed) -> Any:
    from genai_prices import Usage, calc_price  # slow to import, and its search is most of the cost of a price

    model, seller = listed
    bare = model.rpartition("/")[2]
    tries: list[tuple[str, str | None]]
    if _VARIANT.search(bare) and not bare.startswith("ft:"):
        return None  # genai-prices matches the start of a name, and would charge the maker's price
    if seller:
        tries = [(model.removeprefix(f"{seller}/"), seller), (bare, seller), (f"openai/{bare}", seller)]
    elif bare.startswith("gpt-oss"):
        return None  # many sell it, at prices that differ several times over, and its maker does not
    else:
        tries = [(bare, None), (bare, "aws"), (bare, "openai")]  # the last two find Bedrock's names and embeddings
    for name, provider in tries:
        try:
            return calc_price(Usage(), name, provider_id=provider).model_price
        except LookupError:
            continue
    return None
