from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from papayya.core.expressions.terms import Found
from papayya.core.findings import ERROR, FOUND
from papayya.ledger.models import Check
from papayya.site.admin.links import cohort_url
from papayya.site.admin.lists import RecordAdmin, column, link
from papayya.site.admin.views import page, render
from recovery.checks import reports

_SHOWN = 10


@admin.register(Check)
class CheckAdmin(RecordAdmin):
    intro = "Your own functions and judges, which you run over stored items. Their findings change no outcome."
    empty = "No check has been run. Declare one with @papayya.check, and run it with: papayya check run NAME"
    list_select_related = ("current",)
    ordering = ("name",)
    list_display = (
        column("check", str),
        column("version", lambda check: check.current),
        column("checked", lambda check: f"{check.totals['checked']:,} of {check.items:,}"),
        column("found", lambda check: link(cohort_url(where=str(Found(check.name))), f"{check.totals['found']:,}")),
        column("rate", lambda check: "-" if check.totals["rate"] is None else f"{check.totals['rate']:.1%}"),
        column("errors", lambda check: f"{check.totals['errors']:,}"),
    )

    def annotate_page(self, rows: Any) -> None:
        for check in rows:
            check.totals = reports.totals(check.current)
            check.items = max(sum(row["items"] for row in reports.coverage(check.current)), check.totals["checked"])


@page("view", Check.objects.select_related("project", "current"))
def detail(request: HttpRequest, check: Any) -> HttpResponse:
    latest = check.current.findings.select_related("item").order_by("-pk")
    context = {
        "where": str(Found(check.name)),
        "versions": [reports.totals(version) for version in check.versions.order_by("-pk")[:_SHOWN]],
        "coverage": reports.coverage(check.current),
        "agreement": reports.agreement(check),
        "lists": {
            "Latest findings": latest.filter(result=FOUND)[:_SHOWN],
            "Errors": latest.filter(result=ERROR)[:_SHOWN],
        },
    }
    return render(request, "admin/checks/check.html", f"Check {check}", row=check, **context)
