"""Logging in through an OpenID Connect provider. django-allauth speaks the protocol; this finds the account."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialLogin
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from papayya.console.people import accounts
from papayya.core.text import clip
from papayya.site.signon import PROVIDER

logger = logging.getLogger(__name__)
_SETTINGS = "Whoever runs this server should check the PAPAYYA_OIDC_ variables and its log."


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        if not sociallogin.is_existing:
            # An unverified address is not even stored: its real owner would later join the account that held it.
            email = next((each.email for each in sociallogin.email_addresses if each.verified), "")
            sociallogin.email_addresses = []
            sociallogin.user.email, sociallogin.user.is_staff = email, True  # staff with no role can open nothing
            if owner := _owner_of(email, sociallogin.account.uid):
                _require_active(request, owner)
                with transaction.atomic():
                    sociallogin.connect(request, owner)
                    accounts.note(owner, f"user:{owner.username}", "signon")
        _require_active(request, sociallogin.user)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        if exception:
            logger.warning("Sign-on failed: %s", clip(str(exception), 500))
            raise ImmediateHttpResponse(_refuse(request, f"The provider's answer could not be used. {_SETTINGS}"))
        if "error" in request.GET:
            logger.warning("The provider refused a sign-on: %s", clip(request.GET["error"], 100))
            raise ImmediateHttpResponse(_refuse(request, "The sign-on was cancelled, or the provider refused it."))
        raise ImmediateHttpResponse(_refuse(request, "That sign-on has expired. Start it again."))


def _owner_of(email: str, uid: str) -> User | None:
    """The one account with this address, unless someone else at the same provider has it: addresses get reassigned."""
    owners = [
        user for user in User.objects.filter(email__iexact=email) if email and user.email.lower() == email.lower()
    ]
    taken = User.objects.filter(socialaccount__uid__startswith=uid.partition(":")[0])
    return owners[0] if len(owners) == 1 and not taken.filter(pk=owners[0].pk).exists() else None


def _require_active(request: HttpRequest, user: User) -> None:
    if not user.is_active:
        raise ImmediateHttpResponse(_refuse(request, "Your account here is inactive. A superuser can restore it."))


def _refuse(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("admin:login")


def _with_provider(view: Callable[[HttpRequest, Any], HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def configured(request: HttpRequest, **route: str) -> HttpResponse:
        if not get_adapter().list_apps(request, PROVIDER):
            raise Http404
        try:
            return view(request, get_adapter().get_provider(request, PROVIDER))
        except (OSError, KeyError) as error:  # no answer, or a document that lacks what OpenID Connect requires
            logger.warning("The sign-on provider cannot be used: %r", error)
            return _refuse(request, f"The provider did not answer as an OpenID Connect provider should. {_SETTINGS}")

    return configured


@require_POST
@_with_provider
def start(request: HttpRequest, provider: Any) -> HttpResponse:
    wanted = request.POST.get("next", "")
    ours = url_has_allowed_host_and_scheme(wanted, request.get_host(), request.is_secure())
    return provider.redirect(request, process="login", next_url=wanted if ours else None)


@_with_provider
def finish(request: HttpRequest, provider: Any) -> HttpResponse:
    from allauth.socialaccount.providers.openid_connect.views import callback

    return callback(request, PROVIDER)
