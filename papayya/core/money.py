"""Costs are whole picodollars, so that they add up exactly on every database. `None` is "not priced", never free."""

from __future__ import annotations

from decimal import Decimal


def to_pico(dollars: Decimal) -> int:
    return round(dollars.scaleb(12))


def usd(pico: int | None) -> str | None:
    """The decimal string that the API, fixtures and `--json` carry."""
    return None if pico is None else f"{Decimal(pico).scaleb(-12).normalize():f}"


def shown(dollars: str | None, unpriced: int = 0) -> str:
    """A cost for people: four decimals, or two significant digits where that takes more."""
    if dollars is None:
        return "not priced"
    amount = Decimal(dollars)
    text = f"${amount:,.{max(4, 1 - amount.adjusted()) if amount else 4}f}"
    return f"{text} + {unpriced:,} not priced" if unpriced else text
