"""What every admin page shares: staff see their own projects only, and recorded data is read-only."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.admin import ModelAdmin

COUNT_CAP = 10_000


def projects_of(request: HttpRequest) -> QuerySet[Any]:
    projects = apps.get_model("ledger", "Project").objects.all()
    return projects if getattr(request.user, "is_superuser", False) else projects.filter(members=request.user.pk)


def actor_of(request: HttpRequest) -> str:
    return f"user:{request.user.get_username()}"


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}" if moment else "-"


class CappedPaginator(Paginator):
    """Stops counting one past COUNT_CAP, so that a list of a million rows opens as fast as a short one."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: COUNT_CAP + 1].count())


class ProjectAdmin(ModelAdmin):
    project_path = "project"
    show_full_result_count = False
    paginator = CappedPaginator

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        mine = list(projects_of(request).values_list("pk", flat=True))
        return super().get_queryset(request).filter(**{f"{self.project_path}__in": mine})


class RecordAdmin(ProjectAdmin):
    """For rows that only operations write. A page may be addressed by the row's public `uuid` too."""

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if object_id.isdecimal() or not hasattr(self.model, "uuid"):
            return super().get_object(request, object_id, from_field)
        try:
            return self.get_queryset(request).filter(uuid=object_id).first()
        except ValidationError:
            return None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
