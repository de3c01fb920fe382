"""The triage feed with its actions, and an item's page."""

from __future__ import annotations

import json
import uuid
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from papayya.console.timeline import timeline
from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.ledger.models import Item, ItemRecord, Sequence
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.base import RecordAdmin, cleaned, operation, page
from papayya.site.admin.display import url_of
from recovery.cohorts.downloads import fixtures_zip
from recovery.cohorts.previews import save_preview
from recovery.cohorts.rows import rows_of
from recovery.cohorts.selection import Cohort
from recovery.models import Preview
from recovery.triage.actions import ACTIONS, triage
from recovery.triage.feed import TABS, Feed, suggestions
from replay.releases.models import Member
from signals.naming import signals_of
from signals.recording import record_signal, record_signals

MOST_FLAGGED = 10_000
_DONE = {"acknowledge": "Acknowledged", "dismiss": "Dismissed", "reopen": "Reopened"}
_SIGNALS_SHOWN = 20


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


def _feed(request: HttpRequest) -> Feed:
    if "_feed" not in vars(request):
        vars(request)["_feed"] = Feed(project_of(request), request.GET)
    return vars(request)["_feed"]


class _FeedList(ChangeList):
    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        return _feed(request).items.prefetch_related("agent", "version").order_by("-created_at", "-pk")

    def get_results(self, request: HttpRequest) -> None:
        self.paginator = self.model_admin.get_paginator(request, self.queryset, self.list_per_page)
        self.result_count = self.full_result_count = 0  # the template counts, and only if it shows a list
        self.result_list, self.show_admin_actions = [], True


@admin.register(Item)
class ItemAdmin(RecordAdmin):
    sidebar = ("", "Triage", "inbox")
    change_list_template = "admin/triage/feed.html"
    detail_template = "admin/console/item.html"
    actions = ("acknowledge", "dismiss", "reopen", "flag", "download_fixtures", "release")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Item]:
        return super().get_queryset(request).select_related("project", "agent", "version", "run", "replayed_from")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _FeedList

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if context := getattr(response, "context_data", None):
            feed, number = _feed(request), request.GET.get("p")
            # Read before the rows are, so that "Select all" never takes an item that came after the page.
            last = Sequence.objects.filter(project=feed.project).values_list("last", flat=True).first()
            shown = feed.groups(number) if feed.grouped else context["cl"].paginator.get_page(number)
            context |= {"feed": feed, "tabs": TABS, "suggestions": suggestions(feed.project), "page": shown}
            context |= {"up_to": last or 0, "rows": [] if feed.grouped else rows_of(feed.project, shown)}
        return response

    @admin.action(description="Acknowledge", permissions=["triage"])
    def acknowledge(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, _triage(request, _chosen(request, items), "acknowledge"))

    @admin.action(description="Dismiss", permissions=["triage"])
    def dismiss(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, _triage(request, _chosen(request, items), "dismiss"))

    @admin.action(description="Reopen", permissions=["triage"])
    def reopen(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, _triage(request, _chosen(request, items), "reopen"))

    @admin.action(description="Flag", permissions=["triage"])
    def flag(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        chosen = list(_chosen(request, items).prefetch_related("agent")[: MOST_FLAGGED + 1])
        if len(chosen) > MOST_FLAGGED:
            raise Refused(f"At most {MOST_FLAGGED:,} items can be flagged at once. Narrow the filters.")
        mine = f"dashboard:{request.user.pk}"
        sent = [{"item": item, "source": "dashboard", "external_id": f"{mine}:{item.uuid}"} for item in chosen]
        for start in range(0, len(sent), limits.BATCH_ITEMS):
            record_signals(project_of(request), sent[start : start + limits.BATCH_ITEMS], actor=actor_of(request))
        messages.success(request, f"Flagged {counted(len(sent), 'item')}.")

    @admin.action(description="Download fixtures", permissions=["view"])
    def download_fixtures(self, request: HttpRequest, items: QuerySet[Item]) -> Any:
        return fixtures_zip(_preview(request, _chosen(request, items)))

    @admin.action(description="Release…", permissions=["release"])
    def release(self, request: HttpRequest, items: QuerySet[Item]) -> HttpResponse:
        return redirect(url_of(_preview(request, _chosen(request, items))))

    def detail(self, request: HttpRequest, item: Item) -> dict[str, Any]:
        signals = list(signals_of(item).reverse())
        attempts = Member.objects.select_related("release", "source", "redrive").order_by("-pk")
        return timeline(item, request.GET.get("p")) | {
            "signals": signals[:_SIGNALS_SHOWN],
            "signal_count": len(signals),
            "flagged": any(signal.verdict != "good" for signal in signals),
            "redrives": attempts.filter(source=item),
            "membership": attempts.filter(redrive=item).first(),
            "form": FlagForm(initial={"once": uuid.uuid4()}),
        }

    @operation("triage")
    def mark(self, request: HttpRequest, item: Item) -> str:
        if (action := request.POST.get("action", "")) not in ACTIONS:
            raise Refused(f"The action must be one of {', '.join(ACTIONS)}.")
        return _triage(request, Item.objects.filter(pk=item.pk), action)

    @operation("triage")
    def wrong(self, request: HttpRequest, item: Item) -> str:
        fields = cleaned(FlagForm(request.POST))
        once, verdict = fields.pop("once"), "bad" if fields["corrected_output"] is None else "corrected"
        sent = {"item": item, "verdict": verdict, "source": "dashboard", "external_id": once and f"dashboard:{once}"}
        if (recorded := record_signal(item.project, sent | fields, actor=actor_of(request))).clashed:
            raise Refused(f"This form was sent before, as {recorded.signal.verdict}. Open it again to add another.")
        return "Flagged. Its outcome stays as it was graded, and it can now be selected by its flag."

    @page()
    def record(self, request: HttpRequest, item: Item) -> HttpResponse:
        disposition = {"Content-Disposition": f'attachment; filename="{item.uuid}.json"'}
        return HttpResponse(get_object_or_404(ItemRecord, item=item).body, "application/json", headers=disposition)


def _chosen(request: HttpRequest, items: QuerySet[Item]) -> QuerySet[Item]:
    feed, up_to = _feed(request), request.POST.get("up_to", "")
    if feed.grouped and request.POST.get("select_across") != "1":
        items = feed.in_groups_of(items)
    if up_to.isdecimal() and len(up_to) < 19:
        items = items.filter(sequence__lte=int(up_to))
    if not items.exists():
        raise Refused("None of those items is in this list any more, or none has finished. Nothing was changed.")
    return items.order_by()


def _triage(request: HttpRequest, items: QuerySet[Item], action: str) -> str:
    total = items.count()
    changed = triage(project_of(request), items, action, actor=actor_of(request))
    rest = f" {total - changed:,} needed no change." if total > changed else ""
    return f"{_DONE[action]} {counted(changed, 'item')}.{rest}"


def _preview(request: HttpRequest, items: QuerySet[Item]) -> Preview:
    terms = {"picked": True, "outcome": "any", "include_triaged": True}
    terms |= {"flagged": True} if "flagged" in _feed(request).terms else {}
    preview = save_preview(Cohort(project_of(request), items, terms), actor=actor_of(request))
    if not preview.items.exclude(triage=Item.Triage.OPEN).exists():  # so one that is triaged from now on is skipped
        del preview.terms["include_triaged"]
        preview.save(update_fields=["terms"])
    return preview
