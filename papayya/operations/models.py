from __future__ import annotations

import uuid

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from papayya.ledger.models import Project

MOST_DAYS = 36_500
_DAYS = [MinValueValidator(1), MaxValueValidator(MOST_DAYS)]


class Heartbeat(models.Model):
    """When a task from beat last ran on a queue, which shows that beat, the broker and a worker were all alive."""

    queue = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()


class Purge(models.Model):
    """A deletion, done in batches. The row holds its place, and stays as the record of what was asked."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="purges")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    older_than = models.DateTimeField(null=True, blank=True)
    agent = models.CharField(max_length=255, blank=True)
    tenant = models.CharField(max_length=255, blank=True)
    item_id = models.CharField(max_length=255, blank=True)
    payloads_only = models.BooleanField(default=False)
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    after = models.BigIntegerField(default=0)  # the key of the last item that it has looked at
    last = models.BigIntegerField(default=0)  # the newest item when it was asked for; later ones are not its business
    items = models.PositiveBigIntegerField(default=0)
    signals = models.PositiveBigIntegerField(default=0)
    sealed_runs = models.PositiveBigIntegerField(default=0)
    spared = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.uuid)


class Retention(models.Model):
    """With no row, or no number, everything is kept."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    payload_days = models.PositiveIntegerField(
        "Keep payloads, in days",
        null=True,
        blank=True,
        validators=_DAYS,
        help_text="Older items lose their inputs and outputs, and keep their facts. Empty keeps them for ever.",
    )
    item_days = models.PositiveIntegerField(
        "Keep items, in days",
        null=True,
        blank=True,
        validators=_DAYS,
        help_text="Older items are deleted. Empty keeps them for ever.",
    )

    class Meta:
        verbose_name_plural = "retention"

    def __str__(self) -> str:
        return f"Retention of {self.project}"
