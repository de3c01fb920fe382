"""Who is asking, what they may do, and which project they are looking at."""

from __future__ import annotations

from typing import Any

from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest

# Each role has its own ability and those before it.
GROUPS = {"viewer": "view", "triager": "triage", "releaser": "release", "administrator": "administer"}


def allowed(request: HttpRequest, ability: str) -> bool:
    """Whether this person's role in the project that they are looking at has the ability."""
    if getattr(request.user, "is_superuser", False):
        return True
    project, abilities = chosen_project(request), list(GROUPS.values())
    role = project and _roles(request).get(project.pk)
    return role in GROUPS and ability in abilities[: abilities.index(GROUPS[role]) + 1]


def require(request: HttpRequest, ability: str) -> None:
    """Refuse a person who lacks the ability, now or in any project that this request switches to later."""
    vars(request).setdefault("_required", set()).add(ability)
    if not allowed(request, ability):
        project = project_of(request)
        role = next((role for role, own in GROUPS.items() if own == ability), None)
        if role is None:
            raise PermissionDenied("Only a superuser can do this.")
        raise PermissionDenied(f'This needs the {role} role in "{project}". A superuser can give it to you.')


def _roles(request: HttpRequest) -> dict[int, str]:
    if "_roles" not in vars(request):
        mine = apps.get_model("ledger", "Membership").objects.filter(user=request.user.pk)
        vars(request)["_roles"] = dict(mine.values_list("project", "role"))
    return vars(request)["_roles"]


def actor_of(request: HttpRequest) -> str:
    return f"user:{request.user.get_username()}"


def projects_of(request: HttpRequest) -> QuerySet[Any]:
    projects = apps.get_model("ledger", "Project").objects.order_by("pk")
    return projects if getattr(request.user, "is_superuser", False) else projects.filter(members=request.user.pk)


def project_of(request: HttpRequest) -> Any:
    """The project in the switcher. A form names its own, as another tab may have switched since it was drawn."""
    if project := chosen_project(request):
        return project
    where = "this" if projects_of(request).exists() else "any"
    raise PermissionDenied(
        f'You are logged in as "{request.user}", with no role in {where} project. A superuser can add you.'
    )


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
    for ability in list(vars(request).get("_required", ())):
        require(request, ability)
    if request.session.get("project") != str(project.pk):
        request.session["project"] = str(project.pk)
