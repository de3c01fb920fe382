"""What staff can do to a project's channels. No API route leads here: a key must not choose where the server calls."""

from __future__ import annotations

import base64
import secrets
import uuid

import httpx
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone

from papayya.alerts.models import ADDRESS_CHARS, Alert, Channel, Delivery
from papayya.alerts.outbox import announce
from papayya.alerts.tasks import send_alerts
from papayya.core.errors import Refused
from papayya.core.text import clip, storable
from papayya.ledger import audit, locks
from papayya.ledger.models import Project
from papayya.site.celery import after_commit

MOST_CHANNELS = 20


@transaction.atomic
def add_channel(project: Project, kind: str, address: str, *, actor: str, name: str = "") -> Channel:
    """A webhook's `secret` is for showing once."""
    address = clean_address(kind, address)
    locks.lock_admission(project)
    channels = Channel.objects.filter(project=project)
    if channels.filter(address=address).exists():
        raise Refused("Alerts go to that address already.", code="duplicate_channel", status=409, field="address")
    if channels.count() >= MOST_CHANNELS:
        raise Refused(f"A project has at most {MOST_CHANNELS} channels. Remove one first.", code="too_many_channels")
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}" if kind == Channel.Kind.WEBHOOK else ""
    channel = Channel.objects.create(project=project, kind=kind, address=address, secret=secret, name=clip(name, 100))
    audit.note(project, actor, "channel.add", channel, kind=kind)
    return channel


@transaction.atomic
def remove_channel(channel: Channel, *, actor: str) -> None:
    """What was still waiting for it is not sent."""
    audit.note(channel.project, actor, "channel.remove", channel, kind=channel.kind)
    channel.delete()


@transaction.atomic
def send_test(channel: Channel, *, actor: str) -> Alert:
    audit.note(channel.project, actor, "channel.test", channel)
    return announce(
        channel.project,
        key=f"test:{uuid.uuid4()}",
        kind="test",
        title="This channel receives Papayya's alerts",
        facts={"project": channel.project.name},
        path="/admin/",
        channels=[channel],
    )


@transaction.atomic
def retry(delivery: Delivery, *, actor: str) -> None:
    failed = Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.FAILED)
    if not failed.update(state=Delivery.State.PENDING, attempts=0, due_at=timezone.now()):
        raise Refused("Only a delivery that has failed for good can be retried.", code="not_failed", status=409)
    audit.note(delivery.alert.project, actor, "alert.retry", delivery.alert.uuid, channel=str(delivery.channel))
    after_commit(send_alerts)


def clean_address(kind: str, address: str) -> str:
    address = address.strip()
    if kind not in Channel.Kind.values:
        raise Refused('The kind of a channel must be "webhook" or "email".', field="kind")
    if len(address) > ADDRESS_CHARS:
        raise Refused(f"The address has {len(address):,} characters. Shorten it to {ADDRESS_CHARS:,}.", field="address")
    if kind == Channel.Kind.WEBHOOK:
        if not _is_url(address):
            raise Refused("Give the webhook's whole address, starting with https:// or http://.", field="address")
        return address
    try:
        validate_email(address)
    except ValidationError:
        raise Refused("Give one email address, such as oncall@example.com.", field="address") from None
    if not settings.EMAIL_URL:
        raise Refused("This server cannot send email. Set PAPAYYA_EMAIL_URL and restart it.", field="kind")
    return address


def _is_url(address: str) -> bool:
    try:
        url = httpx.URL(address)
        reachable = url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) < 65_536
    except (httpx.InvalidURL, ValueError):
        return False
    return reachable and storable(address) and " " not in address
