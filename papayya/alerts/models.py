from __future__ import annotations

import uuid
from urllib.parse import urlsplit

from django.conf import settings
from django.db import models
from django.utils import timezone

from papayya.ledger.claims import Claimable
from papayya.ledger.models import Project

ADDRESS_CHARS = 2_000


class Channel(models.Model):
    """Where a project's alerts go."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook", "webhook"
        EMAIL = "email", "email"

    project = models.ForeignKey(Project, models.CASCADE, related_name="channels")
    kind = models.CharField(max_length=10, choices=Kind)
    address = models.CharField(max_length=ADDRESS_CHARS)
    name = models.CharField(max_length=100, blank=True)
    secret = models.CharField(max_length=100, blank=True, editable=False)  # signs a webhook's requests
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        """Fit to show and to log: the rest of a webhook's address is often its password."""
        if self.kind == self.Kind.EMAIL:
            return f"{self.name} ({self.address})" if self.name else self.address
        parts = urlsplit(self.address)
        return f"{self.name or f'webhook {self.pk}'} ({parts.scheme}://{parts.netloc.rpartition('@')[2]}/…)"


class Alert(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="alerts", db_index=False)
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    key = models.CharField(max_length=255)
    kind = models.CharField(max_length=60)
    title = models.CharField(max_length=255)
    facts = models.JSONField(default=list)  # [name, value] pairs, since PostgreSQL would reorder an object
    path = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_alert_a_key")]

    def __str__(self) -> str:
        return self.title

    @property
    def url(self) -> str:
        return f"{settings.PUBLIC_URL}{self.path}"


class Delivery(Claimable):
    """One alert on its way to one channel."""

    class State(models.TextChoices):
        PENDING = "pending", "pending"
        SENT = "sent", "sent"
        FAILED = "failed", "failed"

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries", db_index=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True, blank=True)
    error = models.CharField(max_length=255, blank=True)  # of the last attempt

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [models.UniqueConstraint(fields=["alert", "channel"], name="delivered_once")]
        indexes = [models.Index(fields=["state", "due_at"], name="delivery_due")]

    def __str__(self) -> str:
        return f"{self.alert} to {self.channel}"
