"""What every admin page shares: staff see their own projects only, and recorded data is read-only."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from papayya.core.errors import Refused
from papayya.core.text import storable
from papayya.site.admin.access import allowed, project_of, projects_of, require, switch_to
from papayya.site.admin.display import COUNT_CAP, plainly, url_of

_NOT_TEXT = "The address holds a control character, which no name may. Remove it."


def render(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    return TemplateResponse(request, template, admin.site.each_context(request) | {"title": title} | context)


def back(request: HttpRequest, otherwise: str = "admin:index") -> HttpResponse:
    """To the page that the form was on."""
    came_from = request.headers.get("Referer", "")
    return redirect(came_from if url_has_allowed_host_and_scheme(came_from, request.get_host()) else otherwise)


def page_of(request: HttpRequest, rows: Any, size: int = 25) -> Page:
    """With an exact total, unlike a list that is only browsed."""
    return Paginator(rows, size).get_page(request.GET.get("p"))


def cleaned(form: BaseForm) -> dict[str, Any]:
    """A small form's values, or a refusal that names the first field at fault."""
    for name, errors in form.errors.items():
        raise Refused(f"{form[name].label}: {errors[0]}" if name in form.fields else str(errors[0]))
    return form.cleaned_data


def values_filter(field: str, title: str = "") -> type[admin.SimpleListFilter]:
    """Django's own filters on text and relations would offer other projects' values."""

    class Values(admin.SimpleListFilter):
        parameter_name = field.partition("__")[0]

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            values = model_admin.in_project(request).order_by(field).values_list(field, flat=True).distinct()[:200]
            return [(value, value) for value in dict.fromkeys([*values, self.value()]) if value]

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            return queryset.filter(**{field: self.value()}) if self.value() else queryset

    Values.title = title or field.partition("__")[0]
    return Values


def page(needs: str = "view", *, detail: bool = True, methods: tuple[str, ...] = ("GET", "HEAD", "POST")) -> Callable:
    """Serve an admin's method at `ID/name/`, or without `detail` at `name/`, as `admin:APP_MODEL_name`."""

    def mark(method: Any) -> Any:
        method.route = (needs, detail, methods)
        return method

    return mark


def operation(needs: str, *, detail: bool = True) -> Callable:
    """A `page` for POST only. It returns a response, or a sentence to show on the page that it came from."""
    return page(needs, detail=detail, methods=("POST",))


def _is_text(request: HttpRequest) -> bool:
    return storable("".join(name + "".join(values) for name, values in request.GET.lists()))


def _is_key(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


class CappedPaginator(Paginator):
    """Stops counting one past COUNT_CAP, so that a list of a million rows opens as fast as a short one."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: COUNT_CAP + 1].count())


class _List(ChangeList):
    model_admin: RecordAdmin

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        self.root_queryset = self.model_admin.in_project(request)
        return super().get_queryset(request, exclude_parameters)

    def get_filters_params(self, params: Any = None) -> Any:
        given = super().get_filters_params(params)
        return {name: value for name, value in given.items() if name not in self.model_admin.own_parameters}

    def url_for_result(self, result: Any) -> str:
        return url_of(result)


class RecordAdmin(ModelAdmin):
    """For rows that only operations write. A list holds the chosen project's; opening a row chooses its project."""

    project_path = "project"
    view_needs = "view"
    sidebar: tuple[str, str, str] | None = None  # section, title, icon
    buttons_on: dict[str, str] = {}  # "item", "preview" or "episode": a template to add to that page's buttons
    own_parameters: tuple[str, ...] = ()  # of the list's address, which are not filters
    intro = ""
    empty = "Nothing is here yet."
    detail_template = ""
    change_list_template = "admin/list.html"
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    paginator = CappedPaginator

    def detail(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """The context of `detail_template`, beside `row`."""
        return {}

    def listing(self, request: HttpRequest) -> dict[str, Any]:
        """More context for `change_list_template`."""
        return {}

    def render(self, request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
        crumbs = [(self._title, self._list_url)]
        return render(request, template, title, **{"crumbs": crumbs} | context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(**{f"{self.project_path}__in": projects_of(request)})

    def in_project(self, request: HttpRequest) -> QuerySet[Any]:
        return self.get_queryset(request).filter(**{self.project_path: project_of(request).pk})

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _List

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        field = "pk" if _is_key(object_id) else "uuid"
        try:
            found = hasattr(self.model, field) and list(self.get_queryset(request).filter(**{field: object_id})[:50])
        except ValidationError:
            found = []
        if not found:
            raise Http404
        # Senders choose items' ids, so two projects may hold the same one.
        row = next((row for row in found if self._project(row) == project_of(request)), found[0])
        switch_to(request, self._project(row))
        return row

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, self.view_needs)
        if not _is_text(request):
            return HttpResponseBadRequest(_NOT_TEXT)
        try:
            if not all(map(_is_key, request.POST.getlist(ACTION_CHECKBOX_NAME))):
                raise Refused("The selection is not of rows in this list. Select them again.")
            context = {"title": self._title} | (self.listing(request) if request.method != "POST" else {})
            return super().changelist_view(request, context)
        except Refused as refusal:
            messages.error(request, plainly(refusal.message))
            return redirect(request.get_full_path() if request.method == "POST" else self._list_url)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        require(request, self.view_needs)
        row = self.get_object(request, object_id)
        if request.method == "POST":
            return HttpResponseNotAllowed(["GET"])
        if not self.detail_template:
            return redirect(self._list_url)
        return self.render(request, self.detail_template, **{"title": str(row), "row": row} | self.detail(request, row))

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        routes = [
            path(
                f"{'<str:object_id>/' if route[1] else ''}{name.replace('_', '-')}/",
                self.admin_site.admin_view(self._view(getattr(self, name), route[0], route[2])),
                name=f"{prefix}_{name}",
            )
            for name in dir(type(self))
            if (route := getattr(getattr(type(self), name), "route", None))
        ]
        return routes + [url for url in super().get_urls() if not (url.name or "").endswith(("_history", "_delete"))]

    def _view(self, method: Callable, needs: str, methods: tuple[str, ...]) -> Callable:
        def view(request: HttpRequest, object_id: str = "") -> HttpResponse:
            require(request, needs)
            if not _is_text(request):
                return HttpResponseBadRequest(_NOT_TEXT)
            if request.method not in methods:
                return HttpResponseNotAllowed(methods)
            rows = [self.get_object(request, object_id)] if object_id else []
            home = url_of(rows[0]) if rows and self.detail_template else self._list_url
            try:
                answer = method(request, *rows)
            except Refused as refusal:
                messages.error(request, plainly(refusal.message))
                return back(request, home) if request.method == "POST" else redirect(home)
            if isinstance(answer, str):
                messages.success(request, answer)
                return back(request, home)
            return answer

        return view

    def _project(self, row: Any) -> Any:
        return reduce(getattr, self.project_path.split("__"), row)

    @property
    def _title(self) -> str:
        return self.sidebar[1] if self.sidebar else str(capfirst(self.opts.verbose_name_plural))

    @property
    def _list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def has_module_permission(self, request: HttpRequest) -> bool:
        return allowed(request, self.view_needs)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return allowed(request, self.view_needs)

    def has_triage_permission(self, request: HttpRequest) -> bool:
        return allowed(request, "triage")

    def has_release_permission(self, request: HttpRequest) -> bool:
        return allowed(request, "release")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
