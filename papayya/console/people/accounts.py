"""Changes to a person's account, and their entries in the audit log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from papayya.ledger import audit
from papayya.ledger.models import Project


def set_roles(user: User, roles: Mapping[Project, str], *, actor: str) -> None:
    """An empty role takes the person out of that project. Projects that are not named stay as they are."""
    held = dict(user.memberships.values_list("project", "role"))
    for project, role in roles.items():
        if role == held.get(project.pk, ""):
            continue
        if role:
            user.memberships.update_or_create(project=project, defaults={"role": role})
            audit.note(project, actor, "member.set", user.username, role=role)
        else:
            user.memberships.filter(project=project).delete()
            audit.note(project, actor, "member.remove", user.username)


def projects_open_to(user: User) -> list[Project]:
    return list(Project.objects.all() if user.is_superuser else user.projects.all())


def note(user: User, actor: str, change: str, projects: Iterable[Project] = (), **detail: Any) -> None:
    """Log a change in each project that the person can open, and in `projects`. With none at all, in the oldest."""
    for project in {*projects_open_to(user), *projects} or Project.objects.order_by("pk")[:1]:
        audit.note(project, actor, f"member.{change}", user.username, **detail)


def require_another_superuser(user: User) -> None:
    """Call it in the transaction that takes this person's access away, so that two cannot each remove the other."""
    superusers = User.objects.select_for_update().filter(is_superuser=True, is_active=True, is_staff=True)
    able = [each.pk for each in superusers.order_by("pk") if each.has_usable_password()]
    if able == [user.pk]:
        raise ValidationError(
            "This is the only superuser who can log in with a password, so everyone could be locked out. "
            "Make someone else a superuser first."
        )
