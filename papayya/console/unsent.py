"""A form that was sent after its login had ended. It is not acted on: the person is taken back to send it again."""

from __future__ import annotations

from urllib.parse import urlencode, urlsplit

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views import csrf

from papayya.site.admin.access import projects_of, switch_to
from papayya.site.admin.views import is_key, own_page
from papayya.site.middleware import Handler


def expired_logins(respond: Handler) -> Handler:
    """Django would lead from the login to the form's action, which takes only a POST."""

    def middleware(request: HttpRequest) -> HttpResponse:
        expired = _is_our_form(request) and not request.user.is_authenticated
        return _leave(request) if expired else respond(request)

    return middleware


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Logging in again, in another tab, changes the token that this tab's forms hold."""
    return _leave(request) if _is_our_form(request) else csrf.csrf_failure(request, reason)


def back_to_the_form(request: HttpRequest) -> HttpResponse:
    """Reached once the person is logged in. `static/console/drafts.js` fills the form in again."""
    key = request.GET.get("project", "")
    if is_key(key) and (project := projects_of(request).filter(pk=key).first()):
        switch_to(request, project)
    messages.error(request, "Your login had ended, so nothing was changed. Send it again.")
    return redirect(own_page(request, request.GET.get("page", "")) or "admin:index")


def _is_our_form(request: HttpRequest) -> bool:
    """Sent from one of our pages, and not in order to log in or out."""
    if request.method != "POST" or not request.path.startswith("/admin/") or request.path == reverse("admin:logout"):
        return False
    page = own_page(request, request.headers.get("Referer", ""))
    return bool(page) and reverse("admin:login") not in (request.path, urlsplit(page).path)


def _leave(request: HttpRequest) -> HttpResponse:
    query = {"page": request.headers["Referer"], "project": request.POST.get("in_project", "")}
    return redirect(f"{reverse('unsent')}?{urlencode(query)}")
