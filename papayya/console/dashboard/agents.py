from __future__ import annotations

from django.db.models import Max
from django.http import HttpRequest, HttpResponse

from papayya.console.dashboard.figures import Figures
from papayya.intake import visibility
from papayya.ledger.models import Agent, AgentVersion
from papayya.runner import readiness, workers
from papayya.site.admin.access import project_of
from papayya.site.admin.views import page, page_of, render

_ROWS = 8
_A_PAGE = 25


@page("view")
def agents(request: HttpRequest) -> HttpResponse:
    figures = Figures(project_of(request), request.GET.get("span", ""))
    shown = page_of(request, figures.by_agent_and_tenant()[0])
    return render(request, "admin/dashboard/agents.html", "Agents", window=figures.window, page=shown)


@page("view")
def tenants(request: HttpRequest) -> HttpResponse:
    figures = Figures(project_of(request), request.GET.get("span", ""))
    _, tenants, total = figures.by_agent_and_tenant(_A_PAGE)
    shown = page_of(request, range(total), _A_PAGE)
    shown.object_list = figures.by_agent_and_tenant(_A_PAGE, shown[0])[1] if shown.has_previous() else tenants
    return render(request, "admin/dashboard/agents.html", "Tenants", window=figures.window, page=shown)


@page("view", Agent.objects)
def detail(request: HttpRequest, agent: Agent) -> HttpResponse:
    figures = Figures(agent.project, request.GET.get("span", ""), agent)
    versions = agent.versions.annotate(deployed_at=Max("deployments__at")).order_by("-pk")
    _, tenants, tenant_count = figures.by_agent_and_tenant(_ROWS)
    context = figures.over_time() | {
        "window": figures.window,
        "reasons": figures.reasons(_ROWS),
        "tenants": tenants,
        "tenant_count": tenant_count,
        "aspects": visibility.of(agent),
        "warning": readiness.warning_of(agent),
        "versions": [
            (each, each.home == AgentVersion.Home.WORKER and workers.is_connected(each)) for each in versions[:_ROWS]
        ],
        "version_count": agent.versions.count(),
    }
    return render(request, "admin/dashboard/agent.html", str(agent), row=agent, **context)
