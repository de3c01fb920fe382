"""Who is asking, what they may do, and which project they are looking at."""

from __future__ import annotations

from typing import Any

from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest

# Each group has its own ability and those before it.
GROUPS = {"viewer": "view", "triager": "triage", "releaser": "release", "administrator": "administer"}


def allowed(request: HttpRequest, ability: str) -> bool:
    return request.user.has_perm(f"ledger.{ability}_data")


def require(request: HttpRequest, ability: str) -> None:
    if not allowed(request, ability):
        group = next(group for group, own in GROUPS.items() if own == ability)
        raise PermissionDenied(f"This needs the {group} role. A superuser can give it to you.")


def role_of(user: Any) -> str:
    names = {group.name for group in user.groups.all()}
    return "superuser" if user.is_superuser else next((name for name in reversed(GROUPS) if name in names), "no role")


def actor_of(request: HttpRequest) -> str:
    return f"user:{request.user.get_username()}"


def projects_of(request: HttpRequest) -> QuerySet[Any]:
    projects = apps.get_model("ledger", "Project").objects.order_by("pk")
    return projects if getattr(request.user, "is_superuser", False) else projects.filter(members=request.user.pk)


def project_of(request: HttpRequest) -> Any:
    """The project in the switcher. A form names its own, as another tab may have switched since it was drawn."""
    if project := chosen_project(request):
        return project
    raise PermissionDenied("You are not a member of this project. A superuser can add you.")


def chosen_project(request: HttpRequest) -> Any:
    if "_project" not in vars(request):
        mine = {str(project.pk): project for project in projects_of(request)}
        if named := request.POST.get("in_project"):
            vars(request)["_project"] = mine.get(named)
        else:
            vars(request)["_project"] = mine.get(request.session.get("project", "")) or next(iter(mine.values()), None)
    return vars(request)["_project"]


def switch_to(request: HttpRequest, project: Any) -> None:
    vars(request)["_project"] = project
    if request.session.get("project") != str(project.pk):
        request.session["project"] = str(project.pk)
