from __future__ import annotations

import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from papayya.core import money
from papayya.core.record import holder
from papayya.ledger.models import Item
from papayya.ledger.serializers import for_listing
from papayya.site.admin import RecordAdmin
from papayya.site.display import when

_SHOWN_CHARS = 20_000


@admin.register(Item)
class ItemAdmin(RecordAdmin):
    sidebar = ("", "Triage", "inbox")
    list_display = ("__str__", "agent", "tenant", "outcome", "reason", "triage", "created")
    list_filter = ("outcome", "triage", "origin")
    search_fields = ("item_id__exact",)
    ordering = ("-pk",)
    fields = ("uuid", "item_id", "agent", "version", "tenant", "outcome", "reason", "triage", "replayed_from")
    change_form_after_template = "admin/ledger/item/record.html"

    def get_queryset(self, request: HttpRequest) -> Any:
        return for_listing(super().get_queryset(request))

    @admin.display(ordering="created_at")
    def created(self, item: Item) -> str:
        return when(item.created_at)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        item = kwargs["obj"]
        if hasattr(item, "record"):
            record = item.record.load()
            context["input"] = _shown(record.get("input"))
            context["steps"] = [
                {
                    "facts": step.shape,
                    "cost": money.shown(money.usd(step.cost)) if step.billable else "",
                    "value": _shown(
                        record["steps"][step.position].get("error")
                        or holder(record["steps"], step.position).get("output")
                    ),
                }
                for step in item.steps.select_related("shape").order_by("position")
            ]
        return super().render_change_form(request, context, *args, **kwargs)


def _shown(value: Any) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}… ({len(text):,} characters in all)"
