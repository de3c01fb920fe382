"""An item's record, laid out for its page."""

from __future__ import annotations

from datetime import datetime
from itertools import islice
from typing import Any

from django.core.paginator import Paginator
from django.http import QueryDict

from papayya.console.conversation.layout import TURNS_A_PAGE, shown_turns
from papayya.console.conversation.turns import conversation_of
from papayya.console.folding import Finder, matches
from papayya.core.errors import Refused
from papayya.core.record import Record, Step, error_of, holder, last_step
from papayya.core.times import parse_time
from papayya.core.values import plain
from papayya.ledger.models import Item
from papayya.ledger.models import Step as Row
from papayya.site.admin.display import answer_at, answer_of, one_line

_STEPS_A_PAGE = 50
_OPENED = 3  # of the steps that are not ok


def timeline(item: Item, query: QueryDict, find: Finder | None = None) -> dict[str, Any]:
    """A conversation is shown as one, unless the address asks for its `step`s."""
    if not hasattr(item, "record"):
        return {}
    record = item.record.load()
    # A step may have been added since the record was read.
    steps = list(item.steps.select_related("shape").filter(position__lt=len(record["steps"])).order_by("position"))
    wrong = [step for step in steps if step.shape.outcome != Item.Outcome.OK and not step.shape.echo]
    culprit = next((step for step in wrong if step.shape.reason == item.reason), None)
    conversation = None if item.purged_at else conversation_of(record)
    context: dict[str, Any] = {
        "record": record,
        "find": lambda: find,  # a template calls what it is given
        "output": answer_of(record),
        "last": holder(record["steps"], -1) if last_step(record) else None,
        "error": error_of(record),
        "culprit": culprit,
        "tokens_in": sum(step.input_tokens or 0 for step in steps),
        "tokens_out": sum(step.output_tokens or 0 for step in steps),
        "is_conversation": bool(conversation),
    }
    if conversation and "step" not in query:
        turns = shown_turns(conversation, steps, find)
        first = next((at for at, turn in enumerate(turns) if turn.matches), None)
        first = next((at for at, turn in enumerate(turns) if turn.fault), 0) if first is None else first
        page = Paginator(turns, TURNS_A_PAGE).get_page(query.get("p") or first // TURNS_A_PAGE + 1)
        shown = any(turn.fault == culprit for turn in page)
        return context | {"conversation": conversation, "page": page, "turns": page, "culprit_shown": shown}
    context |= _steps(record, steps, wrong, query, find)
    return context | {"culprit_shown": culprit in context["page"]}


def _steps(record: Record, steps: list[Row], wrong: list[Row], query: QueryDict, find: Finder | None) -> dict[str, Any]:
    asked = [step for step in steps if str(step.position) == query.get("step")]
    found = (step for step in steps if not step.shape.echo and matches(find, _answer(record, step)))
    opened = asked or [*islice(found, _OPENED), *wrong[:_OPENED]]
    first_page = opened[0].position // _STEPS_A_PAGE + 1 if opened else 1
    page, spans = Paginator(steps, _STEPS_A_PAGE).get_page(query.get("p") or first_page), _spans(record)
    shown = [
        {
            "row": step,
            "facts": step.shape,
            "recorded": record["steps"][step.position],
            "line": _line(record, step),
            "span": spans[step.position],
            "open": step in opened,
            "raw": step in asked,
        }
        for step in page
    ]
    return {"page": page, "steps": shown}


def _answer(record: Record, step: Row) -> Any:
    return answer_at(record["steps"], step.position)


def _line(record: Record, step: Row) -> str:
    recorded = record["steps"][step.position]
    return one_line(plain(_answer(record, step)), 160) if recorded.keys() & {"output", "error"} else ""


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
