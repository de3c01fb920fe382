from __future__ import annotations

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from papayya.core.errors import Refused
from papayya.core.text import clip, counted
from papayya.ledger.lookup import names_like
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import ago, badge, one_line, person, url_of
from papayya.site.admin.lists import RecordAdmin, column, link
from papayya.site.admin.views import is_key, operation
from signals.models import Signal
from signals.naming import with_items
from signals.recording import withdraw_signals


@admin.register(Signal)
class SignalAdmin(RecordAdmin):
    intro = "What people said about items. A signal changes no outcome. It can be withdrawn, but never edited."
    change_list_template = "admin/signals/list.html"
    list_display = (
        "about",
        column("verdict", lambda signal: badge("withdrawn" if signal.withdrawn_at else signal.verdict)),
        "said",
        "agent",
        "tenant",
        column("from", lambda signal: f"{signal.source} · {person(signal.created_by)}"),
        column("when", lambda signal: ago(signal.occurred_at)),
    )
    list_display_links = None
    sortable_by = ()
    list_filter = ("verdict", "source")
    search_fields = ("item_id",)
    search_help_text = "Search by your item_id"
    actions = ("withdraw",)
    own_parameters = ("batch",)  # the flags that one press of Flag made

    def get_queryset(self, request: HttpRequest) -> QuerySet[Signal]:
        signals, batch = super().get_queryset(request), request.GET.get("batch")
        return signals.filter(external_id__startswith=f"dashboard:{batch}:") if batch else signals

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        text = search_term.strip()
        if text and not (exact := queryset.filter(item_id=text)).exists():
            return queryset.filter(item_id__in=names_like(queryset, text)), False
        return exact if text else queryset, False

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        # Read before the rows are, so that "Select all" never takes a signal that came after the page.
        return {"up_to": project_of(request).signals.order_by("pk").values_list("pk", flat=True).last()}

    def annotate_page(self, rows: Any) -> None:
        with_items(list(rows))

    @admin.display(description="item")
    def about(self, signal: Any) -> str:
        if signal.item:
            return link(url_of(signal.item), signal.item)
        hint = "It will name an item as soon as one with this agent, tenant and item_id has finished."
        return format_html('{} <i title="{}">{}</i>', signal.item_id, hint, badge("names no item yet"))

    @admin.display(description="reason and correction")
    def said(self, signal: Signal) -> str:
        correction = f"→ {one_line(signal.corrected_output, 200)}" if signal.correction else ""
        return format_html('{}<span class="pp-under pp-mono">{}</span>', clip(signal.reason, 200), correction)

    @admin.action(description="Withdraw", permissions=["triage"])
    def withdraw(self, request: HttpRequest, signals: QuerySet[Signal]) -> None:
        if is_key(up_to := request.POST.get("up_to", "")):
            signals = signals.filter(pk__lte=int(up_to))
        messages.success(request, _withdraw(request, signals))


@operation("triage", Signal.objects)
def withdraw(request: HttpRequest, signal: Signal) -> str:
    return _withdraw(request, Signal.objects.filter(pk=signal.pk))


def _withdraw(request: HttpRequest, signals: QuerySet[Signal]) -> str:
    if not (count := withdraw_signals(project_of(request), signals, actor=actor_of(request))):
        raise Refused("What you selected had been withdrawn already. Nothing was changed.")
    return f"Withdrew {counted(count, 'signal')}."
