"""Cost is an estimate: tokens times the project's rate card, or else the list prices that genai-prices bundles."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from papayya.core.money import to_pico
from papayya.ledger.models import Project, Rate

_MOST = 10**15  # $1,000: a call that seems dearer has wrong counts or a wrong rate, and an item's sum must fit a column


class Pricer:
    def __init__(self, project: Project) -> None:
        self._card = {rate.model: rate for rate in Rate.objects.filter(project=project)}

    def cost(self, call: Mapping[str, Any]) -> int | None:
        """Picodollars for one call, in the terms of `core.record.Llm`; None when it cannot be priced."""
        model = call.get("model")
        if not model or call.get("input_tokens") is None:
            return None
        tokens = [call.get(kind) or 0 for kind in ("input_tokens", "cached_tokens", "cache_write_tokens")]
        if tokens[1] + tokens[2] > tokens[0]:
            return None
        rate = self._card.get(model)
        output = call.get("output_tokens") or 0
        dollars = _by_card(rate, *tokens, output) if rate else _by_list(model, *tokens, output)
        return None if dollars is None or to_pico(dollars) > _MOST else to_pico(dollars)


def _by_card(rate: Rate, total: int, cached: int, written: int, output: int) -> Decimal:
    """Cached tokens with no rate of their own cost what fresh ones do."""
    return (
        (total - cached - written) * rate.input
        + cached * (rate.input if rate.cached_input is None else rate.cached_input)
        + written * (rate.input if rate.cache_write is None else rate.cache_write)
        + output * rate.output
    ).scaleb(-6)


def _by_list(model: str, total: int, cached: int, written: int, output: int) -> Decimal | None:
    from genai_prices import Usage, calc_price  # slow to import

    usage = Usage(input_tokens=total, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output)
    try:
        return calc_price(usage, model.rpartition("/")[2]).total_price
    except (LookupError, ValueError):
        return None
