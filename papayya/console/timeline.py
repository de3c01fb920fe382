"""An item's record, laid out for its page."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from django.core.paginator import Paginator

from papayya.core.errors import Refused
from papayya.core.record import Record, Step, error_of, holder, last_step
from papayya.core.times import parse_time
from papayya.ledger.models import Item
from papayya.site.admin.display import answer_of

_STEPS_A_PAGE = 50
_OPENED = 3  # of the steps that are not ok


def timeline(item: Item, number: str | None) -> dict[str, Any]:
    if not hasattr(item, "record"):
        return {}
    record = item.record.load()
    steps = list(item.steps.select_related("shape").order_by("position"))
    wrong = [step for step in steps if step.shape.outcome != Item.Outcome.OK and not step.shape.echo]
    first_page = wrong[0].position // _STEPS_A_PAGE + 1 if wrong else 1
    page = Paginator(steps, _STEPS_A_PAGE).get_page(number or first_page)
    spans = _spans(record)
    return {
        "record": record,
        "output": answer_of(record),
        "last": holder(record["steps"], -1) if last_step(record) else None,
        "error": error_of(record),
        "culprit": next((step for step in wrong if step.shape.reason == item.reason), None),
        "tokens_in": sum(step.input_tokens or 0 for step in steps),
        "tokens_out": sum(step.output_tokens or 0 for step in steps),
        "page": page,
        "steps": [
            {
                "row": step,
                "facts": step.shape,
                "recorded": record["steps"][step.position],
                "span": spans[step.position],
                "open": step in wrong[:_OPENED],
            }
            for step in page
            if step.position < len(spans)  # a step may have been added since the record was read
        ],
    }


def _spans(record: Record) -> list[tuple[str, str] | None]:
    """Each step's offset and width in the whole. One with no time of its own follows the step before."""
    times = [_started(step) for step in record["steps"]]
    origin = min(filter(None, times), default=None)
    spans, end = [], 0.0
    for step, time in zip(record["steps"], times, strict=True):
        start = (time - origin).total_seconds() * 1_000 if time and origin else end
        end = start + (step.get("duration_ms") or 0)
        spans.append((start, step.get("duration_ms")))
    whole = max((start + (length or 0) for start, length in spans), default=0) or 1
    return [None if length is None else (f"{start / whole:.2%}", f"{length / whole:.2%}") for start, length in spans]


def _started(step: Step) -> datetime | None:
    """Ingest stores it as it was sent."""
    try:
        return parse_time(step.get("started_at"), "started_at")
    except Refused:
        return None
