from __future__ import annotations

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from papayya.site.access import project_of, switch_to


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    switch_to(request, project_of(request))
    return redirect("admin:index")


root = [path("admin/switch/", admin.site.admin_view(switch), name="switch_project")]
