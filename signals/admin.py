from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.utils.html import format_html
from django.utils.text import Truncator

from papayya.core.text import printable
from papayya.site.admin.display import ago, badge, person, url_of
from papayya.site.admin.lists import RecordAdmin, column, link
from signals.models import Signal
from signals.naming import with_items


@admin.register(Signal)
class SignalAdmin(RecordAdmin):
    intro = "What people said about items. A signal is evidence: it changes no outcome, and is never edited."
    change_list_template = "admin/signals/list.html"
    list_display = (
        "about",
        column("verdict", lambda signal: badge(signal.verdict)),
        column("reason", lambda signal: printable(Truncator(signal.reason).chars(200))),
        "agent",
        "tenant",
        column("from", lambda signal: f"{signal.source} · {person(signal.created_by)}"),
        column("when", lambda signal: ago(signal.occurred_at)),
    )
    list_display_links = None
    sortable_by = ()
    list_filter = ("verdict", "source")
    search_fields = ("item_id__exact",)
    search_help_text = "Search by your item_id"

    def annotate_page(self, rows: Any) -> None:
        with_items(list(rows))

    @admin.display(description="item")
    def about(self, signal: Any) -> str:
        if signal.item:
            return link(url_of(signal.item), signal.item)
        hint = "It will name an item as soon as one with this agent, tenant and item_id has finished."
        return format_html('{} <i title="{}">{}</i>', signal.item_id, hint, badge("names no item yet"))
