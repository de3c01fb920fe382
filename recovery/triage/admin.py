"""The triage feed, and its actions on the selected items."""

from __future__ import annotations

import uuid
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.views.main import ChangeList
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.ledger.models import Item, Sequence
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import url_of
from papayya.site.admin.lists import RecordAdmin, link
from papayya.site.admin.views import cleaned, is_key
from recovery.cohorts.downloads import fixtures_zip
from recovery.cohorts.forms import suggestions
from recovery.cohorts.rows import rows_of
from recovery.models import Preview
from recovery.triage.actions import preview_picked, triage
from recovery.triage.feed import TABS, Feed
from signals.flags import flagged_among
from signals.recording import record_signals

MOST_FLAGGED = 10_000
_DONE = {"acknowledge": "Acknowledged", "dismiss": "Dismissed", "reopen": "Reopened"}


class _FlagMany(forms.Form):
    reason = forms.CharField(
        label="What was wrong?", required=False, max_length=2_000, widget=forms.Textarea({"rows": 2})
    )
    once = forms.UUIDField(required=False, widget=forms.HiddenInput)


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
    change_list_template = "admin/triage/feed.html"
    actions = ("acknowledge", "dismiss", "reopen", "flag", "download_fixtures", "release")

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
            context["form"] = _FlagMany(initial={"once": uuid.uuid4()})
            where = context["where"] = feed.terms.get("where", "")
            context |= {"up_to": last or 0, "rows": [] if feed.grouped else rows_of(feed.project, shown, where=where)}
        return response

    @admin.action(description="Acknowledge", permissions=["triage"])
    def acknowledge(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, apply_triage(request, _chosen(request, items), "acknowledge"))

    @admin.action(description="Dismiss", permissions=["triage"])
    def dismiss(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, apply_triage(request, _chosen(request, items), "dismiss"))

    @admin.action(description="Reopen", permissions=["triage"])
    def reopen(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        messages.success(request, apply_triage(request, _chosen(request, items), "reopen"))

    @admin.action(description="Flag", permissions=["triage"])
    def flag(self, request: HttpRequest, items: QuerySet[Item]) -> None:
        chosen = list(_chosen(request, items).prefetch_related("agent")[: MOST_FLAGGED + 1])
        if len(chosen) > MOST_FLAGGED:
            raise Refused(f"At most {MOST_FLAGGED:,} items can be flagged at once. Narrow the filters.")
        fields = cleaned(_FlagMany(request.POST))
        batch = fields["once"] or uuid.uuid4()
        if not (stored := _flag(request, chosen, fields["reason"], batch)):
            messages.info(request, "All that you selected had been flagged already. Nothing was stored.")
            return
        rest = f" {len(chosen) - stored:,} had been flagged already." if stored < len(chosen) else ""
        undo = link(f"{reverse('admin:signals_signal_changelist')}?batch={batch}", "See or withdraw these flags")
        messages.success(request, format_html("Flagged {}.{} {}", counted(stored, "item"), rest, undo))

    @admin.action(description="Download fixtures", permissions=["view"])
    def download_fixtures(self, request: HttpRequest, items: QuerySet[Item]) -> Any:
        return fixtures_zip(_preview(request, _chosen(request, items)), actor=actor_of(request))

    @admin.action(description="Release…", permissions=["release"])
    def release(self, request: HttpRequest, items: QuerySet[Item]) -> HttpResponse:
        return redirect(url_of(_preview(request, _chosen(request, items))))


def _chosen(request: HttpRequest, items: QuerySet[Item]) -> QuerySet[Item]:
    feed, up_to = _feed(request), request.POST.get("up_to", "")
    if request.POST.get("select_across") != "1":
        ticked = feed.project.items.filter(pk__in=request.POST.getlist(ACTION_CHECKBOX_NAME))
        if feed.grouped:  # a group is named by one of its items, which may have left the list since
            items = feed.in_groups_of(ticked)
        elif items.exists() and (gone := ticked.count() - items.count()):
            messages.warning(
                request, f"{gone:,} of those that you selected had left this list, and stayed as they were."
            )
    if is_key(up_to):
        items = items.filter(sequence__lte=int(up_to))
    if not items.exists():
        raise Refused("None of those items is in this list any more, or none has finished. Nothing was changed.")
    return items.order_by()


@transaction.atomic
def _flag(request: HttpRequest, items: list[Item], reason: str, batch: uuid.UUID) -> int:
    """Returns how many signals were stored. With no reason to add, an open item that has a flag gets no second one."""
    project, stored = project_of(request), 0
    for start in range(0, len(items), limits.BATCH_ITEMS):
        some = items[start : start + limits.BATCH_ITEMS]
        known = set() if reason else flagged_among(project, [item.pk for item in some if not item.triage])
        sent = [
            {"item": item, "source": "dashboard", "reason": reason, "external_id": f"dashboard:{batch}:{item.uuid}"}
            for item in some
            if item.pk not in known
        ]
        for result in record_signals(project, sent, actor=actor_of(request)):
            if isinstance(result, Refused):
                raise result
            stored += result.created
    return stored


def apply_triage(request: HttpRequest, items: QuerySet[Item], action: str) -> str:
    total = items.count()
    changed = triage(project_of(request), items, action, actor=actor_of(request))
    rest = f" {total - changed:,} needed no change." if total > changed else ""
    return f"{_DONE[action]} {counted(changed, 'item')}.{rest}"


def _preview(request: HttpRequest, items: QuerySet[Item]) -> Preview:
    feed = _feed(request)
    by_name = not feed.grouped and request.POST.get("select_across") != "1"
    return preview_picked(
        feed.project, items, by_name=by_name, flagged="flagged" in feed.terms, actor=actor_of(request)
    )
