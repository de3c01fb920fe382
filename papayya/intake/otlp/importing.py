"""Traces from a file. Nothing more of them is on its way, so none is held."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from papayya.core.errors import Refused
from papayya.intake.otlp.rules import rules_of
from papayya.intake.otlp.twins import join_twins
from papayya.ledger.models import Item, Project
from papayya.ledger.recording.ingest import Receipt, ingest
from papayya.sdk.traces import assembly
from papayya.sdk.traces.spans import Span
from papayya.sdk.traces.steps import SpanStep, read_span


def import_spans(project: Project, spans: Iterable[Span], run: str | None) -> Receipt:
    """A trace that is an item already gains the spans that it lacks."""
    rules = replace(rules_of(project), wait_for_root=False)
    arrived: dict[str, list[SpanStep]] = {}
    for span in spans:
        if span.fault:
            raise Refused(span.fault)
        arrived.setdefault(span.trace, []).append(read_span(span, rules))
    join_twins(project, arrived)
    records = [assembly.assemble(id, assembly.by_id(steps), rules) | {"run": run} for id, steps in arrived.items()]

    def merge(stored: Any, sent: Any) -> Any:
        return None if stored.get("purged") else assembly.merge(rules, stored, sent)

    return ingest(project, records, origin=Item.Origin.IMPORT, merge=merge)
