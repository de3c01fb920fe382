"""The home page."""

from __future__ import annotations

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.console.dashboard.attention import concerns
from papayya.console.dashboard.figures import Figures
from papayya.site.admin.access import chosen_project, project_of, require
from papayya.site.admin.views import render
from recovery.cohorts.selection import visible_items

_ROWS = 8
_FIRST_ITEM = """import papayya

@papayya.agent(name="summarizer")
def summarizer(text):
    return {"summary": text[:80]}

summarizer.run("Hello, Papayya.", item_id="first", partition_key="acme")"""


def overview(request: HttpRequest) -> HttpResponse:
    require(request, "view")
    if not chosen_project(request) and getattr(request.user, "is_superuser", False):
        return redirect("admin:ledger_project_changelist")
    project = project_of(request)
    if not visible_items(project).exists():
        exports = f"export PAPAYYA_BASE_URL={settings.PUBLIC_URL}\nexport PAPAYYA_API_KEY=cpk_your_key"
        context = {"exports": exports, "code": _FIRST_ITEM, "concerns": concerns(project)}
        return render(request, "admin/dashboard/welcome.html", "Overview", **context)
    figures = Figures(project, request.GET.get("span", ""))
    agents, tenants, tenant_count = figures.by_agent_and_tenant(_ROWS)
    return render(
        request,
        "admin/dashboard/overview.html",
        "Overview",
        concerns=concerns(project),
        window=figures.window,
        reasons=figures.reasons(_ROWS),
        agents=agents[:_ROWS],
        agent_count=len(agents),
        tenants=tenants,
        tenant_count=tenant_count,
        **figures.over_time(),
    )
