"""From a record to the rows that are derived from it. Ingest, the runner and `regrade` all write through here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from papayya.core.grading import GRADER_VERSION, Grade, grade
from papayya.core.record import TOKEN_KINDS, Record, input_problem, is_model_call
from papayya.core.validation import serialise
from papayya.ledger import bulk
from papayya.ledger.costs.prices import Pricer, seller_of
from papayya.ledger.counts import tallies
from papayya.ledger.models import ItemRecord, Step
from papayya.ledger.recording import shapes
from papayya.ledger.search import index
from papayya.sdk.traces.names import is_named_for_its_conversation

_NO_CALL = {"billable": False, "model": "", "seller": "", "cost": None} | dict.fromkeys(TOKEN_KINDS)


@dataclass(slots=True)
class Entry:
    """A clean record with all that follows from it. Making one is the slow part, and needs no lock."""

    record: Record
    stored: dict[str, Any]  # the record, as the columns of an `ItemRecord`
    grade: Grade
    calls: list[dict[str, Any]]  # each step's columns for its model call
    document: dict[str, Any] | None  # its columns for content search
    pk: int = 0  # its item, once that has a row
    agent_pk: int = 0
    outline: int = 0  # once its steps are written
    first: int = 0  # the position of its first step, where it holds only the steps that are being appended

    @property
    def cost(self) -> int | None:
        priced = [call["cost"] for call in self.calls if call["cost"] is not None]
        return sum(priced) if priced else None

    @property
    def unpriced(self) -> int:
        return sum(call["billable"] and call["cost"] is None for call in self.calls)

    def columns(self) -> dict[str, Any]:
        running = self.record.get("running")
        return {
            "outcome": "" if running else self.grade.outcome,
            "reason": "" if running else self.grade.reason,
            "grader": GRADER_VERSION,
            "outline": self.outline,
            "input_problem": input_problem(self.record),
            "in_conversation": is_named_for_its_conversation(self.record) or None,
            "duration_ms": self.record.get("duration_ms"),
            "model": next((call["model"] for call in reversed(self.calls) if call["model"]), ""),
            "cost": self.cost,
            "unpriced": self.unpriced,
        }


def make_entry(record: Record, pricer: Pricer) -> Entry:
    body = serialise(record)
    return Entry(
        record,
        ItemRecord.columns_for(body),
        grade(record),
        [_call(step, pricer) for step in record["steps"]],
        index.columns_of(record),
    )


def keep_prices_current(entries: Iterable[Entry], pricer: Pricer) -> bool:
    """Whether they changed. Call it under `locks.lock_items`: a repricing that has begun would never see these rows."""
    if changed := pricer.refresh():
        for entry in entries:
            entry.calls = [_call(step, pricer) for step in entry.record["steps"]]
    return changed


def write_steps(entries: Sequence[Entry], *, replacing: Sequence[int] = ()) -> None:
    if replacing:
        tallies.forget(replacing)
        Step.objects.filter(item__among=replacing).delete()
    interned = iter(shapes.intern((entry.agent_pk, facts) for entry in entries for facts in entry.grade.steps))
    rows = []
    for entry in entries:
        own = list(islice(interned, len(entry.calls)))
        entry.outline = shapes.outline(own)
        for at, facts, call, (shape, variants) in zip(count(entry.first), entry.grade.steps, entry.calls, own):
            columns = {"shape_id": shape, "variants": variants, "size": facts.size, "count": facts.count}
            rows.append({"item_id": entry.pk, "position": at, **columns, **call})
    bulk.insert_rows(Step, rows)
    index.write({entry.pk: entry.document for entry in entries}, replacing=replacing)


def _call(step: Any, pricer: Pricer) -> dict[str, Any]:
    llm = step.get("llm")
    if llm is None:
        return _NO_CALL
    if not is_model_call(step):
        return _NO_CALL | {"model": llm.get("model", "")}
    # A call that raised before any usage was reported is not billed.
    billable = not step.get("reused") and ("error" not in step or "input_tokens" in llm)
    cost = pricer.cost(llm) if billable else 0 if step.get("reused") else None
    columns = {"billable": billable, "model": llm.get("model", ""), "seller": seller_of(llm), "cost": cost}
    return columns | {kind: llm.get(kind) for kind in TOKEN_KINDS}
