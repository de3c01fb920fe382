"""The login form, which stops looking at passwords after a few wrong ones."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from unfold.forms import AuthenticationForm

from papayya.console.models import LoginAttempt

MINUTES = 10
MOST_FROM_ONE_ADDRESS = 5  # for one username
MOST = 50  # for one username from anywhere, or for any from one address


class LoginForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        username = salted_hmac("login", self.cleaned_data["username"].casefold()).hexdigest()
        address = _address(self.request)[:64]
        attempts = LoginAttempt.objects.all()
        attempts.filter(at__lt=timezone.now() - timedelta(minutes=MINUTES)).delete()
        # Counted before the password is checked, so that guesses sent at once are counted too.
        attempt = attempts.create(username=username, address=address)
        own = attempts.filter(username=username, address=address)
        widest = max(attempts.filter(username=username).count(), attempts.filter(address=address).count())
        if own.count() > MOST_FROM_ONE_ADDRESS or widest > MOST:
            attempt.delete()
            raise ValidationError(f"Too many failed logins. Wait {MINUTES} minutes, and try again.", "throttled")
        data = super().clean()
        own.delete()
        return data


def _address(request: HttpRequest) -> str:
    """Behind the proxy, the hop that it added. Those before it are the client's own word."""
    hops = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return hops.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", "")
