from __future__ import annotations

import json
import uuid
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.feedback import SOURCES, VERDICTS
from papayya.ledger.models import Item, Project

FLAGS = ("bad", "corrected")  # the verdicts that make an item flagged
STANDING_FLAG: dict[str, Any] = {"verdict__in": FLAGS, "withdrawn_at": None}  # a filter on signals


class Signal(models.Model):
    """A person's judgement of one item. Unless it is pinned, `signals.naming` finds that item at each read."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="signals", db_index=False)
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    external_id = models.CharField(max_length=255, blank=True)

    pinned = models.ForeignKey(Item, models.CASCADE, null=True, blank=True, related_name="+")
    agent = models.CharField(max_length=255, blank=True)  # a name, since a signal may come before its agent's items
    item_id = models.CharField(max_length=255, blank=True)
    tenant = models.CharField(max_length=255, blank=True)
    # `item_id` again, when it has the form of our ids: it may be that of an item which is still on its way.
    item_uuid = models.UUIDField(null=True, blank=True, db_index=True)

    verdict = models.CharField(max_length=10, choices=[(word, word) for word in VERDICTS])
    source = models.CharField(max_length=10, choices=[(word, word) for word in SOURCES])
    reason = models.TextField(blank=True)
    correction = models.TextField(blank=True)  # the corrected output as JSON text, for the reasons of `ItemRecord`
    occurred_at = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.CharField(max_length=200)
    withdrawn_at = models.DateTimeField(null=True, blank=True)  # from then on it is shown, and counts for nothing

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "external_id"], condition=~Q(external_id=""), name="one_signal_an_external_id"
            )
        ]
        indexes = [
            models.Index(fields=["item_id", "tenant", "project", "verdict"], name="signal_name"),
            models.Index(fields=["project", "verdict"], name="signal_verdict"),
        ]

    def __str__(self) -> str:
        return f"{self.verdict}: {self.item_id or self.pinned}"

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise Refused("A signal is evidence, and is never changed. Record another one.")
        super().save(**options)

    @property
    def flags(self) -> bool:
        return self.verdict in FLAGS and not self.withdrawn_at

    @property
    def corrected_output(self) -> Any:
        return json.loads(self.correction) if self.correction else None
