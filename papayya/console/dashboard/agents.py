from __future__ import annotations

from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.console.dashboard.figures import Figures
from papayya.core.text import counted
from papayya.intake import visibility
from papayya.ledger.models import Agent, AgentVersion, Item, Run
from papayya.runner import cancelling, readiness, workers
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.links import feed_url
from papayya.site.admin.views import operation, page, page_of, render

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
        "runs": _unfinished_runs(agent),
    }
    return render(request, "admin/dashboard/agent.html", str(agent), row=agent, **context)


@page("view", Run.objects)
def run_items(request: HttpRequest, run: Run) -> HttpResponse:
    return redirect(feed_url(triage="any", run=run.uuid))


@operation("release", Run.objects)
def cancel_run(request: HttpRequest, run: Run) -> str:
    cancelled = cancelling.cancel(run, actor=actor_of(request))
    return f"Cancelled {counted(cancelled, 'item')}. Items that had already started will finish."


def _unfinished_runs(agent: Agent) -> QuerySet[Run]:
    runs = Run.objects.filter(origin=Item.Origin.RUN, version__agent=agent, jobs__held=False)
    return runs.annotate(left=Count("jobs")).order_by("pk")
