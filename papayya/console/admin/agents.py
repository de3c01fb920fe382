from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import Max
from django.http import HttpRequest, HttpResponse

from papayya.console.dashboard.figures import Figures
from papayya.ledger.models import Agent, AgentVersion
from papayya.runner import readiness, workers
from papayya.site.admin.access import project_of, require
from papayya.site.admin.base import RecordAdmin, page, page_of, render

_ROWS = 8
_A_PAGE = 25


@admin.register(Agent)
class AgentAdmin(RecordAdmin):
    sidebar = ("Monitor", "Agents", "smart_toy")
    detail_template = "admin/dashboard/agent.html"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, "view")
        figures = Figures(project_of(request), request.GET.get("span", ""))
        shown = page_of(request, figures.by_agent_and_tenant()[0])
        return render(request, "admin/dashboard/agents.html", "Agents", window=figures.window, page=shown)

    @page(detail=False)
    def tenants(self, request: HttpRequest) -> HttpResponse:
        figures = Figures(project_of(request), request.GET.get("span", ""))
        _, tenants, total = figures.by_agent_and_tenant(_A_PAGE)
        shown = page_of(request, range(total), _A_PAGE)
        shown.object_list = figures.by_agent_and_tenant(_A_PAGE, shown[0])[1] if shown.has_previous() else tenants
        return self.render(request, "admin/dashboard/agents.html", "Tenants", window=figures.window, page=shown)

    def detail(self, request: HttpRequest, agent: Agent) -> dict[str, Any]:
        figures, ready = Figures(agent.project, request.GET.get("span", ""), agent), readiness.of(agent)
        versions = agent.versions.annotate(deployed_at=Max("deployments__at")).order_by("-pk")
        _, tenants, tenant_count = figures.by_agent_and_tenant(_ROWS)
        return figures.over_time() | {
            "window": figures.window,
            "reasons": figures.reasons(_ROWS),
            "tenants": tenants,
            "tenant_count": tenant_count,
            "ready": ready,
            "problems": [(items, readiness.PROBLEMS[cause]) for cause, items in ready.problems.items()],
            "versions": [
                (each, each.home == AgentVersion.Home.WORKER and workers.is_connected(each))
                for each in versions[:_ROWS]
            ],
            "version_count": agent.versions.count(),
        }
