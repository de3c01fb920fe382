from __future__ import annotations

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, re_path
from django.views.decorators.http import require_POST
from django.views.generic import RedirectView

from papayya.console.overview import overview
from papayya.site.access import project_of, switch_to


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    switch_to(request, project_of(request))
    return redirect("admin:index")


root = [
    path("admin/", admin.site.admin_view(overview)),
    path("admin/switch/", admin.site.admin_view(switch), name="switch_project"),
    # Django would list an app's tables at these addresses.
    path("admin/recovery/", RedirectView.as_view(pattern_name="admin:recovery_preview_changelist")),
    path("admin/releases/", RedirectView.as_view(pattern_name="admin:releases_release_changelist")),
    path("admin/drift/", RedirectView.as_view(pattern_name="admin:drift_episode_changelist")),
    re_path(r"^admin/(?:alerts|auth|ledger|signals)/$", RedirectView.as_view(pattern_name="admin:index")),
]
