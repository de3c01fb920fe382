"""An item's page: its steps, signals and re-drives, and its buttons."""

from __future__ import annotations

import json
import uuid
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from papayya.console.timeline import timeline
from papayya.core.errors import Refused
from papayya.core.tags import read_tags
from papayya.ledger.models import Item, ItemRecord
from papayya.site.admin.access import actor_of
from papayya.site.admin.views import cleaned, operation, page, render
from recovery.triage.actions import ACTIONS
from recovery.triage.admin import apply_triage
from replay.releases.models import Member
from signals.naming import signals_of
from signals.recording import record_signal

_SIGNALS_SHOWN = 20
_ITEMS = Item.objects.select_related("project", "agent", "version", "run", "replayed_from")


class FlagForm(forms.Form):
    reason = forms.CharField(label="What was wrong?", required=False, widget=forms.Textarea({"rows": 2}))
    corrected_output = forms.CharField(
        label="The right output",
        required=False,
        widget=forms.Textarea({"rows": 3, "class": "pp-mono"}),
        help_text="Optional, as JSON or plain text. A re-drive that returns exactly this counts as recovered.",
    )
    once = forms.UUIDField(required=False, widget=forms.HiddenInput)  # so that a double click is one signal

    def clean_corrected_output(self) -> Any:
        text = self.cleaned_data["corrected_output"].replace("\r\n", "\n")
        try:
            return json.loads(text) if text else None
        except (ValueError, RecursionError):
            if text.startswith(("{", "[")):
                raise forms.ValidationError("It starts like JSON, and is not. Check its quotes and commas.") from None
            return text


@page("view", _ITEMS)
def detail(request: HttpRequest, item: Item) -> HttpResponse:
    signals = list(signals_of(item).reverse())
    attempts = Member.objects.select_related("release", "source", "redrive").order_by("-pk")
    context = timeline(item, request.GET.get("p"))
    tags, tag_problems = read_tags((context.get("record") or {}).get("tags"))
    context |= {
        "tags": tags,
        "tag_problems": tag_problems,
        "signals": signals[:_SIGNALS_SHOWN],
        "signal_count": len(signals),
        "flagged": any(signal.verdict != "good" for signal in signals),
        "redrives": attempts.filter(source=item),
        "membership": attempts.filter(redrive=item).first(),
        "form": FlagForm(initial={"once": uuid.uuid4()}),
    }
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
    if (recorded := record_signal(item.project, sent | fields, actor=actor_of(request))).clashed:
        raise Refused(f"This form was sent before, as {recorded.signal.verdict}. Open it again to add another.")
    return "Flagged. Its outcome stays as it was graded, and it can now be selected by its flag."


@page("view", _ITEMS)
def record(request: HttpRequest, item: Item) -> HttpResponse:
    disposition = {"Content-Disposition": f'attachment; filename="{item.uuid}.json"'}
    return HttpResponse(get_object_or_404(ItemRecord, item=item).body, "application/json", headers=disposition)
