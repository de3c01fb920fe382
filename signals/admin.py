from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from papayya.site.admin.base import RecordAdmin
from signals.models import Signal
from signals.naming import with_items


@admin.register(Signal)
class SignalAdmin(RecordAdmin):
    sidebar = ("Monitor", "Signals", "flag")
    intro = "What people said about items. A signal is evidence: it changes no outcome, and is never edited."
    change_list_template = "admin/signals/list.html"
    list_filter = ("verdict", "source")
    search_fields = ("item_id__exact",)
    search_help_text = "Search by your item_id"
    ordering = ("-pk",)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if context := getattr(response, "context_data", None):
            context["signals"] = with_items(list(context["cl"].result_list))
        return response
