from __future__ import annotations

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST
from django.views.generic import RedirectView

from papayya.console.dashboard.overview import overview
from papayya.site.admin.access import project_of, switch_to

_HOMES = {
    "audits": "audits_sealedrun_changelist",
    "drift": "drift_episode_changelist",
    "recovery": "recovery_preview_changelist",
    "releases": "releases_release_changelist",
    "repairs": "repairs_incident_changelist",
}


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    switch_to(request, project_of(request))
    return redirect("admin:index")


root = [
    path("admin/", admin.site.admin_view(overview)),
    path("admin/switch/", admin.site.admin_view(switch), name="switch_project"),
    # Django would list an app's tables at these addresses.
    *(
        path(f"admin/{app.label}/", RedirectView.as_view(pattern_name=f"admin:{_HOMES.get(app.label, 'index')}"))
        for app in apps.get_app_configs()
    ),
]
