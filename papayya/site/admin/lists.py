"""Lists of a model. Staff see only their own project's rows, and cannot edit them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from papayya.core.errors import Refused
from papayya.site.admin.access import allowed, project_of, require
from papayya.site.admin.display import COUNT_CAP, labelled, url_of
from papayya.site.admin.navigation import entry_of
from papayya.site.admin.views import find_row, follow_the_form, is_key, refuse_control_characters


def column(heading: str, cell: Callable[[Any], Any], ordering: str | None = None) -> Callable[[Any], Any]:
    """An entry of `list_display`, whose cells are `cell(row)`. With `ordering`, a field's name, it can be sorted."""
    return admin.display(lambda row: cell(row), description=heading, ordering=ordering)


def link(url: str, text: object, style: str = "") -> str:
    return format_html('<a class="{}" href="{}">{}</a>', style, url, text)


def button(row: Any, route: str, label: str, confirm: str = "") -> str:
    """A cell that posts to one of the row's operations. With `confirm`, the browser asks that question first."""
    html = '<button class="pp-button pp-small {}" formaction="{}" data-confirm="{}">{}</button>'
    return format_html(html, "pp-danger" if confirm else "", url_of(row, route), confirm, label)


def values_filter(field: str) -> type[admin.SimpleListFilter]:
    """Django's own filters on text and relations would offer other projects' values."""

    class Values(admin.SimpleListFilter):
        title = parameter_name = field.partition("__")[0]

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            values = model_admin.get_queryset(request).order_by(field).values_list(field, flat=True).distinct()[:200]
            return [(value, value) for value in dict.fromkeys([*values, self.value()]) if value]

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            return queryset.filter(**{field: self.value()}) if self.value() else queryset

    return Values


class CappedPaginator(Paginator):
    """Stops counting one past COUNT_CAP, so that a list of a million rows opens as fast as a short one."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: COUNT_CAP + 1].count())


class _List(ChangeList):
    model_admin: RecordAdmin

    def get_filters_params(self, params: Any = None) -> Any:
        given = super().get_filters_params(params)
        return {name: value for name, value in given.items() if name not in self.model_admin.own_parameters}

    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        self.model_admin.annotate_page(self.result_list)

    def url_for_result(self, result: Any) -> str:
        return url_of(result)


class RecordAdmin(ModelAdmin):
    """The list of a model whose rows are written only by operations. A row's own page is an ordinary view."""

    project_path = "project"
    view_needs = "view"
    buttons_on: dict[
        str, str
    ] = {}  # "item", "cohort", "preview" or "episode": a template to add to that page's buttons
    own_parameters: tuple[str, ...] = ()  # of the list's address, which are not filters
    intro = ""
    empty = "Nothing is here yet."
    change_list_template = "admin/list.html"
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    paginator = CappedPaginator
    ordering: Any = ("-pk",)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        """More context for `change_list_template`."""
        return {}

    def annotate_page(self, rows: Any) -> None:
        """Set attributes on the rows of one page, for columns that would otherwise run a query for each row."""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(**{self.project_path: project_of(request)})

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _List

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, self.view_needs)
        if response := refuse_control_characters(request):
            return response
        follow_the_form(request)
        try:
            if not all(map(is_key, request.POST.getlist(ACTION_CHECKBOX_NAME))):
                raise Refused("The selected rows are not in this list. Select them again.")
            entry = entry_of(request.path)
            context = {"title": entry.title if entry else capfirst(self.opts.verbose_name_plural), "entry": entry}
            context |= self.list_context(request) if request.method != "POST" else {}
            return super().changelist_view(request, context)
        except Refused as refusal:
            messages.error(request, labelled(refusal.message))
            return redirect(request.get_full_path() if request.method == "POST" else request.path)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """Reached only for a row that has no page of its own."""
        require(request, "view")
        find_row(request, self.model.objects, object_id, self.project_path)
        require(request, self.view_needs)
        return HttpResponseNotAllowed(["GET"]) if request.method == "POST" else redirect("../../")

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if not (url.name or "").endswith(("_history", "_delete"))]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return allowed(request, self.view_needs)

    has_module_permission = has_view_permission

    def has_triage_permission(self, request: HttpRequest) -> bool:
        return allowed(request, "triage")

    def has_release_permission(self, request: HttpRequest) -> bool:
        return allowed(request, "release")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_add_permission = has_delete_permission = has_change_permission
