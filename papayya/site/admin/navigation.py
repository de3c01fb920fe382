"""The admin's name, look and sidebar."""

from __future__ import annotations

from typing import Any

from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse

from papayya.site.admin.access import GROUPS, allowed, chosen_project, projects_of

_SECTIONS = ("", "Monitor", "Evidence", "Repairs", "Settings")
_ORDER = (
    "Overview",
    "Triage",
    "Recovery",
    "Releases",
    "Drift",
    "Agents",
    "Signals",
    "Project",
    "API keys",
    "Rate card",
    "Alerts",
    "People",
)
_INDIGO = {
    "50": "#eef2ff", "100": "#e0e7ff", "200": "#c7d2fe", "300": "#a5b4fc", "400": "#818cf8", "500": "#7c83f7",
    "600": "#4f46e5", "700": "#4338ca", "800": "#3730a3", "900": "#312e81", "950": "#1e1b4b",
}  # fmt: skip


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    """The overview, and every admin that declares a `sidebar` entry and that this person may see."""
    from django.contrib import admin  # settings import this module before the apps are loaded

    entries: list[tuple[str, ...]] = [("", "Overview", "space_dashboard", reverse("admin:index"))]
    for model, model_admin in admin.site._registry.items():
        if (entry := getattr(model_admin, "sidebar", None)) and model_admin.has_view_permission(request):
            link = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
            entries.append((*entry, link))
    entries.sort(key=lambda entry: _ORDER.index(entry[1]) if entry[1] in _ORDER else len(_ORDER))
    items: dict[str, list[dict[str, Any]]] = {section: [] for section in _SECTIONS}
    for section, title, icon, link in entries:
        items[section].append({"title": title, "icon": icon, "link": link})
        if title == "Drift":  # its tabs are other models' lists
            items[section][-1]["active"] = request.path.startswith("/admin/drift/")
    return [{"title": section, "items": items[section], "collapsible": section == "Settings"} for section in _SECTIONS]


def every_page(request: HttpRequest) -> dict[str, Any]:
    if not getattr(request.user, "is_staff", False):
        return {}
    can = {ability: allowed(request, ability) for ability in GROUPS.values()}
    return {"can": can, "project": chosen_project(request), "projects": projects_of(request)}


UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Papayya",
    "SITE_HEADER": "Papayya",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": lambda request: static("console/logo.svg")}],
    "SHOW_HISTORY": False,
    "COLORS": {"primary": _INDIGO},
    "STYLES": [lambda request, name=name: static(f"console/{name}.css") for name in ("base", "pages")],
    "SCRIPTS": [lambda request: static("console/console.js")],
    "LOGIN": {"form": "papayya.console.logins.LoginForm"},
    "GLOBAL_CALLBACK": "papayya.site.admin.navigation.every_page",
    "SIDEBAR": {"navigation": sidebar},
}
