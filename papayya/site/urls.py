"""From each app's `urls` module, `api` goes under `/api/v1/`, `pages` under `/admin/`, `root` at `/`."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView

from papayya import __version__


def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True, "version": __version__})


_modules = [import_module(f"{app}.urls") for app in settings.OUR_APPS if find_spec(f"{app}.urls")]
_pages = [route for module in _modules for route in getattr(module, "pages", ())]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    *(route for module in _modules for route in getattr(module, "root", ())),
    path("admin/", include((_pages + admin.site.get_urls(), "admin"))),
    path("api/v1/", include(([route for module in _modules for route in getattr(module, "api", ())], "api"))),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("healthz", healthz, name="healthz"),
]

handler400 = "papayya.site.api.errors.bad_request"
handler404 = "papayya.site.api.errors.not_found"
handler500 = "papayya.site.api.errors.server_error"
