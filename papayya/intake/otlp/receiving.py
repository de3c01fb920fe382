"""Spans on their way to the ledger.

A trace becomes an item once it has its root and a model or agent span. Until then its spans are held: the root ends
last and often carries the names, so an item made sooner would be filed under the wrong agent.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from papayya.core import jsontext, limits
from papayya.intake.models import HeldSpans, TraceIntake
from papayya.intake.otlp.rules import rules_of
from papayya.intake.otlp.twins import join_twins
from papayya.ledger import bulk
from papayya.ledger.models import Item, Project
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.tasks import SILENCE
from papayya.sdk.traces import assembly
from papayya.sdk.traces.names import Rules
from papayya.sdk.traces.spans import Span
from papayya.sdk.traces.steps import SpanStep, read_span

LONGEST_HOLD = timedelta(days=1)  # for a trace that never falls silent


@dataclass
class Rejected:
    spans: int = 0
    message: str = ""
    unread: str = ""  # set when the request ended traces, and no span of theirs was understood

    def add(self, spans: int, message: str) -> None:
        self.spans, self.message = self.spans + spans, self.message or message


def receive(project: Project, spans: Iterable[Span]) -> Rejected:
    rules, rejected = rules_of(project), Rejected()
    arrived: dict[str, list[SpanStep]] = defaultdict(list)
    for span in spans:
        if fault := span.fault:
            rejected.add(1, fault)
        else:
            arrived[span.trace].append(read_span(span, rules))
    join_twins(project, arrived)
    ids = list(arrived)
    for start in range(0, len(ids), limits.BATCH_ITEMS):
        some = ids[start : start + limits.BATCH_ITEMS]
        _settle(project, rules, {id: arrived[id] for id in some}, rejected)
        # Another request may have brought the rest of a trace meanwhile. Each looks after it has written, so one
        # of the two sees it all, and neither needs a lock.
        _settle(project, rules, {id: [] for id in some}, rejected)
    _count(project, rejected)
    rejected.unread = _unread(project, arrived)
    return rejected


def overdue() -> QuerySet[HeldSpans]:
    now = timezone.now()
    recent = HeldSpans.objects.filter(
        project=OuterRef("project"), trace=OuterRef("trace"), arrived_at__gte=now - SILENCE
    )
    silent = ~Q(Exists(recent)) | Q(arrived_at__lt=now - LONGEST_HOLD)
    return HeldSpans.objects.filter(silent, arrived_at__lt=now - SILENCE)


def give_up(project: Project, ids: Collection[str]) -> None:
    """Stop waiting: a trace with a model or agent span becomes an incomplete item, and any other is dropped."""
    rejected = Rejected()
    _settle(project, rules_of(project), {id: [] for id in ids}, rejected, waiting=False)
    _count(project, rejected)
    with transaction.atomic():
        rows = HeldSpans.objects.filter(project=project, trace__in=ids)
        rows = rows.exclude(trace__in=rows.filter(relevant=True).values("trace"))
        dropped = len(set(rows.select_for_update().values_list("trace", flat=True)))
        rows.delete()
        _tally(project, dropped_traces=F("dropped_traces") + dropped)


def status(project: Project) -> dict[str, Any]:
    row = TraceIntake.objects.filter(project=project).first() or TraceIntake()
    held = HeldSpans.objects.filter(project=project).values("trace").distinct()
    rootless = held.filter(relevant=True).count()
    return {
        "traces_awaiting_root": rootless,
        "traces_without_llm": held.count() - rootless,
        "dropped_traces": row.dropped_traces,
        "rejected_spans": row.rejected_spans,
        "last_rejection": row.last_rejection or None,
    }


def _settle(
    project: Project, rules: Rules, arrived: dict[str, list[SpanStep]], rejected: Rejected, *, waiting: bool = True
) -> None:
    """Store each trace that is ready or is an item already, with what was held of it, and hold the others."""
    needs_root = waiting and rules.wait_for_root
    held = HeldSpans.objects.filter(project=project)
    rows = held.filter(trace__among=list(arrived)).values_list("trace", "relevant", "rooted").distinct()
    held_parts = [(trace.hex, relevant, rooted) for trace, relevant, rooted in rows]
    parts = held_parts + [(id, *_flags(steps)) for id, steps in arrived.items() if steps]
    if not parts:
        return
    likely = {id for id, relevant, _ in parts if relevant} & {id for id, _, rooted in parts if rooted or not needs_root}
    # Most traces arrive whole, and then it does not matter whether they are known.
    whole = {id for id in likely if any(not step["span"]["parent"] for step in arrived[id])}
    items = Item.objects.filter(project=project, uuid__among={id for id, *_ in parts} - whole)
    certain = whole | {id.hex for id in items.values_list("uuid", flat=True)}
    earlier, keys = _read(held.filter(trace__among=(likely | certain) & {id for id, *_ in held_parts}))
    ready = {}
    for id, steps in arrived.items():
        if id in certain or id in likely:
            spans = assembly.by_id([*earlier.get(id, ()), *steps])
            if spans and (id in certain or not needs_root or assembly.find_root(spans)):
                ready[id] = spans
    _store(project, rules, ready, rejected)
    if taken := [key for key, id in keys.items() if id in ready]:
        held.filter(pk__among=taken).delete()
    _hold(project, {id: steps for id, steps in arrived.items() if steps and id not in ready})


def _unread(project: Project, arrived: dict[str, list[SpanStep]]) -> str:
    steps = [step for own in arrived.values() for step in own]
    roots = [step for step in steps if assembly.may_be_root(step)]
    if not roots or any(map(assembly.is_relevant, steps)):
        return ""
    if Item.objects.filter(project=project, uuid__among=list(arrived)).exists():
        return ""
    return (
        f'No span was a model call or an agent, in a trace such as "{roots[0]["label"]}". '
        "Instrument the model's client, or set papayya.input on the agent's span."
    )


def _read(rows: QuerySet[HeldSpans]) -> tuple[dict[str, list[SpanStep]], dict[int, str]]:
    """The steps of each trace, and the trace of each row."""
    steps: dict[str, list[SpanStep]] = defaultdict(list)
    keys = {}
    for key, trace, text in rows.order_by("pk").values_list("pk", "trace", "steps"):
        steps[trace.hex] += json.loads(text)
        keys[key] = trace.hex
    return steps, keys


def _flags(steps: list[SpanStep]) -> tuple[bool, bool]:
    return any(map(assembly.is_relevant, steps)), any(map(assembly.may_be_root, steps))


def _store(project: Project, rules: Rules, ready: dict[str, assembly.Spans], rejected: Rejected) -> None:
    if not ready:
        return
    records = [assembly.assemble(id, spans, rules) for id, spans in ready.items()]
    receipt = ingest(project, records, origin=Item.Origin.OTLP, merge=partial(assembly.merge, rules))
    for rejection in receipt.rejected:
        id = records[rejection["index"]]["id"]
        rejected.add(len(ready[id]), f"Trace {id}: {rejection['message']}")


def _hold(project: Project, arrived: dict[str, list[SpanStep]]) -> None:
    rows = [
        {"project_id": project.pk, "trace": id, "steps": jsontext.dumps(steps)}
        | dict(zip(("relevant", "rooted"), _flags(steps), strict=True))
        for id, steps in arrived.items()
    ]
    if rows:
        with transaction.atomic():
            bulk.insert_rows(HeldSpans, rows)


def _count(project: Project, rejected: Rejected) -> None:
    if rejected.spans:
        _tally(project, rejected_spans=F("rejected_spans") + rejected.spans, last_rejection=rejected.message)


def _tally(project: Project, **changes: Any) -> None:
    TraceIntake.objects.get_or_create(project=project)
    TraceIntake.objects.filter(project=project).update(**changes)
