"""An alert is saved with the change that it is about, and sent after both have committed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction

from papayya.alerts.models import Alert, Channel, Delivery
from papayya.alerts.tasks import send_alerts
from papayya.core.text import clip
from papayya.ledger.models import Project
from papayya.site.celery import after_commit


def announce(
    project: Project,
    *,
    key: str,
    kind: str,
    title: str,
    facts: Mapping[str, Any],
    path: str,
    channels: Iterable[Channel] | None = None,
) -> Alert:
    """Send an alert to each of the project's channels, unless one with this `key` exists already.

    `facts` are names and numbers, or lists of them, and never payload values. `path` starts with `/admin/`.
    """
    with transaction.atomic():
        content = {"kind": kind, "title": clip(title), "facts": list(facts.items()), "path": path}
        alert, new = Alert.objects.get_or_create(project=project, key=key, defaults=content)
        if new:
            targets = Channel.objects.filter(project=project) if channels is None else channels
            if Delivery.objects.bulk_create(Delivery(alert=alert, channel=channel) for channel in targets):
                after_commit(send_alerts)
    return alert
