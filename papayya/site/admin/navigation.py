"""The admin's name, look and sidebar."""

from __future__ import annotations

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse

from papayya.site.admin.access import GROUPS, allowed, chosen_project, projects_of


class Entry(NamedTuple):
    section: str
    title: str
    icon: str
    route: str
    needs: str = "view"  # an ability; one that no role has, such as "superuser", is left to superusers

    @property
    def url(self) -> str:
        return reverse(f"admin:{self.route}")


_OVERVIEW = Entry("", "Overview", "space_dashboard", "index")
SIDEBAR = (
    Entry("", "Cases", "cases", "cases_case_changelist"),
    Entry("", "Triage", "inbox", "ledger_item_changelist"),
    Entry("", "Recovery", "medical_services", "recovery_preview_changelist"),
    Entry("", "Releases", "rocket_launch", "releases_release_changelist"),
    Entry("Monitor", "Drift", "monitoring", "drift_episode_changelist"),
    Entry("Monitor", "Agents", "smart_toy", "ledger_agent_changelist"),
    Entry("Monitor", "Checks", "rule", "ledger_check_changelist"),
    Entry("Monitor", "Signals", "flag", "signals_signal_changelist"),
    Entry("Evidence", "Sealed runs", "verified_user", "audits_sealedrun_changelist"),
    Entry("Repairs", "Incidents", "build", "repairs_incident_changelist"),
    Entry("Repairs", "Integrations", "cable", "repairs_integration_changelist"),
    Entry("Settings", "Project", "tune", "ledger_project_changelist"),
    Entry("Settings", "API keys", "key", "ledger_apikey_changelist", "administer"),
    Entry("Settings", "Rate card", "payments", "ledger_rate_changelist"),
    Entry("Settings", "Alerts", "notifications", "alerts_channel_changelist", "administer"),
    Entry("Settings", "Retention", "auto_delete", "operations_retention_changelist"),
    Entry("Settings", "People", "group", "auth_user_changelist", "superuser"),
    Entry("Settings", "Audit log", "history", "ledger_auditentry_changelist"),
    Entry("Settings", "OpenTelemetry", "sensors", "intake_traceintake_changelist"),
    Entry("Settings", "Refused requests", "block", "intake_refused"),
)
_INDIGO = {
    "50": "#eef2ff", "100": "#e0e7ff", "200": "#c7d2fe", "300": "#a5b4fc", "400": "#818cf8", "500": "#7c83f7",
    "600": "#4f46e5", "700": "#4338ca", "800": "#3730a3", "900": "#312e81", "950": "#1e1b4b",
}  # fmt: skip


def entry_of(path: str) -> Entry | None:
    """The sidebar's entry that a page belongs under."""
    return next((entry for entry in SIDEBAR if path.startswith(entry.url)), None)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    sections: dict[str, list[dict[str, Any]]] = {}
    for entry in (_OVERVIEW, *SIDEBAR):
        item: dict[str, Any] = {"title": entry.title, "icon": entry.icon, "link": entry.url}
        if entry.title == "Drift":  # its tabs are other models' lists
            item["active"] = request.path.startswith("/admin/drift/")
        if entry is _OVERVIEW or allowed(request, entry.needs):
            sections.setdefault(entry.section, []).append(item)
    return [{"title": name, "items": items, "collapsible": name == "Settings"} for name, items in sections.items()]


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
    "STYLES": [lambda request, name=name: static(f"console/{name}.css") for name in ("base", "pages", "search")],
    "SCRIPTS": [lambda request, name=name: static(f"console/{name}.js") for name in ("console", "drafts", "search")],
    "LOGIN": {"form": "papayya.console.logins.LoginForm"},
    "GLOBAL_CALLBACK": "papayya.site.admin.navigation.every_page",
    "SIDEBAR": {"navigation": sidebar},
}
