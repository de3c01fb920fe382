"""An item's page: its steps, signals and re-drives, and its buttons."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from papayya.console.flagging import FlagForm, stored_as
from papayya.console.timeline import timeline
from papayya.core.errors import Refused
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.tree import spans
from papayya.core.tags import read_tags
from papayya.ledger.models import Item, ItemRecord
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import one_line
from papayya.site.admin.views import cleaned, operation, page, render
from recovery.triage.actions import ACTIONS
from recovery.triage.admin import apply_triage
from replay.releases.models import Member
from signals.naming import signals_of
from signals.recording import record_signal

_SIGNALS_SHOWN = 20
_ITEMS = Item.objects.select_related("project", "agent", "version", "run", "replayed_from")


@page("view", _ITEMS)
def detail(request: HttpRequest, item: Item) -> HttpResponse:
    signals = list(signals_of(item).reverse())
    attempts = Member.objects.select_related("release", "source", "redrive").order_by("-pk")
    context = timeline(item, request.GET, _finder(request.GET.get("where", "")))
    tags, tag_problems = read_tags((context.get("record") or {}).get("tags"))
    context |= {
        "findings": item.findings.select_related("version__owner").order_by("-pk")[:_SIGNALS_SHOWN],
        "tags": tags,
        "tag_problems": tag_problems,
        "signals": signals[:_SIGNALS_SHOWN],
        "signal_count": len(signals),
        "flagged": any(signal.flags for signal in signals),
        "redrives": attempts.filter(source=item),
        "membership": attempts.filter(redrive=item).first(),
    }
    output = None if context.get("error") else context.get("output")
    context["form"] = FlagForm(initial={"once": uuid.uuid4(), "stored_as": stored_as(output)})
    return render(request, "admin/console/item.html", str(item), row=item, **context)


@operation("triage", _ITEMS)
def mark(request: HttpRequest, item: Item) -> str:
    if (action := request.POST.get("action", "")) not in ACTIONS:
        raise Refused(f"The action must be one of {', '.join(ACTIONS)}.")
    return apply_triage(request, Item.objects.filter(pk=item.pk), action)


@operation("triage", _ITEMS)
def wrong(request: HttpRequest, item: Item) -> str:
    fields = cleaned(FlagForm(request.POST))
    once, verdict = fields.pop("once"), "bad" if fields["corrected_output"] is None else "corrected"
    sent = {"item": item, "verdict": verdict, "source": "dashboard", "external_id": once and f"dashboard:{once}"}
    signal = record_signal(item.project, sent | fields, actor=actor_of(request)).signal
    correction = fields["corrected_output"]
    if signal.withdrawn_at or (signal.reason, signal.corrected_output) != (fields["reason"], correction):
        raise Refused("This form had been sent before, so this was not stored. Send it again to add another flag.")
    kind = "text" if isinstance(correction, str) else "JSON"
    stored = "" if correction is None else f" The correction is stored as {kind}: {one_line(correction, 120)}"
    return f"Flagged. Its outcome stays as it was graded, and it can now be selected by its flag.{stored}"


@page("view", _ITEMS)
def record(request: HttpRequest, item: Item) -> HttpResponse:
    disposition = {"Content-Disposition": f'attachment; filename="{item.uuid}.json"'}
    return HttpResponse(get_object_or_404(ItemRecord, item=item).body, "application/json", headers=disposition)


def _finder(where: str) -> Callable[[str], list[tuple[int, int]]]:
    """For marking what the list that led here was searched for. An expression with a mistake marks nothing."""
    try:
        return partial(spans, parse(where)) if where else lambda text: []
    except Refused:
        return lambda text: []
