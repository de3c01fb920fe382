from __future__ import annotations

from typing import Any

from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate

from papayya.site.admin.access import GROUPS


class ConsoleConfig(AppConfig):
    name = "papayya.console"

    def ready(self) -> None:
        post_migrate.connect(_make_groups, sender=apps.get_app_config("ledger"))


def _make_groups(**signal: Any) -> None:
    from django.contrib.auth.models import Group, Permission
    from django.contrib.contenttypes.models import ContentType

    if signal.get("apps") and not {"auth", "contenttypes"} <= set(signal["apps"].all_models):
        return  # only some apps were migrated
    ContentType.objects.clear_cache()
    project = ContentType.objects.get_for_model(apps.get_model("ledger", "Project"))
    held = []
    for name, ability in GROUPS.items():
        label = {"name": f"Can {ability} in own projects"}
        held.append(Permission.objects.get_or_create(label, content_type=project, codename=f"{ability}_data")[0])
        Group.objects.get_or_create(name=name)[0].permissions.add(*held)
