"""An alert as a webhook request or an email, and one attempt to send it."""

from __future__ import annotations

import base64
import hmac
import html
import time
from typing import Any

import httpx
from django.conf import settings
from django.core.mail import EmailMessage

from papayya import __version__
from papayya.alerts.models import Alert, Channel
from papayya.core import jsontext
from papayya.core.text import clip
from papayya.core.times import iso

FORMAT_VERSION = 1
TIMEOUT = 10
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Undelivered(Exception):
    """Its message is shown to staff, so it never holds the address."""


def send(alert: Alert, channel: Channel) -> None:
    (_post if channel.kind == Channel.Kind.WEBHOOK else _mail)(alert, channel)


def _post(alert: Alert, channel: Channel) -> None:
    body = jsontext.dumps(
        {
            "version": FORMAT_VERSION,
            "id": str(alert.uuid),
            "kind": alert.kind,
            "project": alert.project.name,
            "title": alert.title,
            "facts": dict(alert.facts),
            "url": alert.url,
            "created_at": iso(alert.created_at),
            # Slack shows this key. Unescaped, a tenant named <!channel> would page everyone.
            "text": html.escape(_text(alert), quote=False),
        }
    )
    stamp = str(int(time.time()))
    secret = base64.b64decode(channel.secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(secret, f"{alert.uuid}.{stamp}.{body}".encode(), "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"papayya/{__version__}",
        "Webhook-Id": str(alert.uuid),
        "Webhook-Timestamp": stamp,
        "Webhook-Signature": f"v1,{signature}",
    }
    url = httpx.URL(channel.address)
    try:
        with (
            httpx.Client(timeout=TIMEOUT, follow_redirects=False, trust_env=url.host not in _LOOPBACK) as client,
            client.stream("POST", url, content=body, headers=headers) as response,  # the answer's body is never read
        ):
            if response.is_redirect:
                raise Undelivered(f"It answered {response.status_code}. No redirect is followed: give the new address.")
            if not response.is_success:
                raise Undelivered(f"It answered {response.status_code}.")
    except httpx.HTTPError as error:
        raise Undelivered(f"It did not answer ({type(error).__name__}).") from None


def _mail(alert: Alert, channel: Channel) -> None:
    if not settings.EMAIL_URL:
        raise Undelivered("This server cannot send email. Set PAPAYYA_EMAIL_URL and restart it.")
    headers = {"Message-ID": f"<{alert.uuid}.{channel.pk}@papayya>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(f"[Papayya] {alert.title}", _text(alert), to=[channel.address], headers=headers).send()
    except OSError as error:  # smtplib's errors are among these
        raise Undelivered(f"The mail server did not take it ({type(error).__name__}: {error}).") from None


def _text(alert: Alert) -> str:
    facts = [f"{name.replace('_', ' ')}: {_spelt(value)}" for name, value in alert.facts if value not in (None, "", [])]
    return "\n".join([alert.title, *facts, alert.url])


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_spelt(inner)}" for name, inner in value.items()]
    if isinstance(value, list):
        return clip(", ".join("(none)" if inner is None else _spelt(inner) for inner in value), 1_000)
    return clip(str(value), 1_000)
