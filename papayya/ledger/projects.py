"""Making and renaming projects. Two names never differ by case alone, as people would mistake one for the other."""

from __future__ import annotations

from django.db import transaction

from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.ledger import audit
from papayya.ledger.models import Project

NAME_CHARS = 100


def find_project(name: str) -> Project | None:
    """By its name in any case. Python compares them, since SQLite knows the cases only of ASCII."""
    alike = [each for each in Project.objects.order_by("pk") if each.name.casefold() == name.casefold()]
    return min(alike, key=lambda each: each.name != name, default=None)


@transaction.atomic
def create_project(name: str, *, actor: str) -> Project:
    project = Project.objects.create(name=_unused(name))
    audit.note(project, actor, "project.create", project)
    return project


@transaction.atomic
def rename_project(project: Project, name: str, *, actor: str) -> None:
    if (name := _unused(name, project)) != project.name:
        audit.note(project, actor, "project.rename", name, was=project.name)
        project.name = name
        project.save(update_fields=["name"])


def _unused(name: str, own: Project | None = None) -> str:
    name = identifier(name.strip(), "The name")
    if len(name) > NAME_CHARS:
        raise Refused(f"The name has {len(name):,} characters. Shorten it to {NAME_CHARS}.")
    if find_project(name) not in (None, own):
        raise Refused(f'A project is named "{name}" already, in this or another case. Choose another name.')
    return name
