"""An error that arrives as text, in the terms in which the SDK would have recorded it."""

from __future__ import annotations

from papayya.core.record import Error
from papayya.sdk.failures import category_of


def describe_error(kind: str, message: str, status: int = 0) -> Error:
    """`kind` may be qualified, as in `openai.RateLimitError`."""
    category = category_of(kind, status if 400 <= status < 600 else 0, message) or "code"
    return {"type": kind.rpartition(".")[2] or "Error", "message": message, "category": category}
