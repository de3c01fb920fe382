"""What the admin's ordinary views share: a role, a row of one's own project, and refusals shown as messages."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from papayya.core.errors import Refused
from papayya.core.text import storable
from papayya.site.admin.access import project_of, projects_of, require, switch_to
from papayya.site.admin.display import labelled, url_of
from papayya.site.admin.navigation import entry_of


def page(needs: str, rows: Any = None, *, via: str = "project", post: bool = False) -> Callable:
    """Make an admin view for people with the ability `needs`. With `post`, it also receives its own form.

    With `rows`, a manager or a queryset, the view is given the row that the URL's `object_id` names.
    `via` is the path from such a row to its project.
    """
    return lambda view: _guarded(view, needs, rows, via, ["GET", "HEAD", "POST"] if post else ["GET", "HEAD"])


def operation(needs: str, rows: Any = None, *, via: str = "project") -> Callable:
    """Like `page`, for POST only. The view returns a response, or a sentence to show on the page that posted."""
    return lambda view: _guarded(view, needs, rows, via, ["POST"])


def _guarded(view: Callable, needs: str, rows: Any, via: str, methods: list[str]) -> Callable:
    @wraps(view)
    def guarded(request: HttpRequest, object_id: str = "") -> HttpResponse:
        require(request, "view")
        if response := refuse_control_characters(request):
            return response
        if request.method not in (*methods, "GET"):
            return HttpResponseNotAllowed(methods)
        follow_the_form(request)
        found = [] if rows is None else [find_row(request, rows, object_id, via)]
        require(request, needs)  # only now, as the row's project may be another, where the role differs
        if request.method not in methods:  # an operation's address, from the history or after a login
            return _back(request, found)
        try:
            if not isinstance(answer := view(request, *found), str):
                return answer
            messages.success(request, answer)
        except Refused as refusal:
            messages.error(request, labelled(refusal.message))
        return _back(request, found)

    return admin.site.admin_view(guarded)


def follow_the_form(request: HttpRequest) -> None:
    """A form in an older tab acts on its own project, so the page that answers it must show that project."""
    if request.POST.get("in_project"):
        switch_to(request, project_of(request))


def own_page(request: HttpRequest, url: str) -> str:
    """`url` if it is an address on this server, else nothing."""
    absolute = url.startswith(("/", "http://", "https://"))
    return url if absolute and url_has_allowed_host_and_scheme(url, request.get_host()) else ""


def _back(request: HttpRequest, rows: list[Any]) -> HttpResponse:
    """Go to the page that posted the form, or else to the nearest page above this one."""
    if request.method == "POST" and (came_from := own_page(request, request.headers.get("Referer", ""))):
        return redirect(came_from)
    above = [*map(url_of, rows), *(url for _, url in _crumbs(request)), reverse("admin:index")]
    return redirect(next(url for url in above if url != request.path))


def _crumbs(request: HttpRequest) -> list[tuple[str, str]]:
    entry = entry_of(request.path)
    return [(entry.title, entry.url)] if entry and entry.url != request.path else []


def render(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    shared = admin.site.each_context(request) | {"title": title, "crumbs": _crumbs(request)}
    return TemplateResponse(request, template, shared | context)


def find_row(request: HttpRequest, rows: Any, object_id: str, via: str = "project") -> Any:
    """Find a row in any of this person's projects, and switch to its project."""
    field, mine = "pk" if is_key(object_id) else "uuid", rows.filter(**{f"{via}__in": projects_of(request)})
    try:
        found = list(mine.filter(**{field: object_id})[:50]) if hasattr(rows.model, field) else []
    except ValidationError:
        found = []
    if not found:
        raise Http404
    # Senders choose items' ids, so two projects may hold the same one.
    by_project = {reduce(getattr, via.split("__"), row): row for row in found}
    project = project_of(request) if project_of(request) in by_project else next(iter(by_project))
    switch_to(request, project)
    return by_project[project]


def page_of(request: HttpRequest, rows: Any, size: int = 25) -> Page:
    """The page of `rows` that the address asks for. Its total is exact, unlike that of a model's list."""
    return Paginator(rows, size).get_page(request.GET.get("p"))


def cleaned(form: BaseForm) -> dict[str, Any]:
    """A small form's values, or a refusal that names each field at fault."""
    faults = [
        f"{form[n].label}: {errors[0]}" if n in form.fields else str(errors[0]) for n, errors in form.errors.items()
    ]
    if faults:
        raise Refused(" ".join(faults))
    return form.cleaned_data


def refuse_control_characters(request: HttpRequest) -> HttpResponse | None:
    if storable("".join(name + "".join(values) for name, values in request.GET.lists())):
        return None
    return HttpResponseBadRequest("The address contains a control character. Remove it and try again.")


def is_key(text: str) -> bool:
    return text.isdecimal() and len(text) < 19
