from __future__ import annotations

import uuid

from django.db import models
from django.utils import timezone

from papayya.ledger.models import Item, Project


class Preview(models.Model):
    """A cohort's membership, saved at one moment. A release takes one, and can only remove from it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="previews")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    terms = models.JSONField(default=dict)  # as they were given, with times resolved
    symptom = models.JSONField(null=True, blank=True)  # a `core.verdicts.Symptom`, shared by all members
    notes = models.JSONField(default=list)
    total = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True, db_index=True)  # never, once it is released

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def items(self) -> models.QuerySet[Item]:
        return Item.objects.filter(previewed__preview=self)


class PreviewMember(models.Model):
    preview = models.ForeignKey(Preview, models.CASCADE, related_name="members", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="previewed")
    symptom = models.JSONField(null=True, blank=True)  # in place of the preview's, where this item's differs

    class Meta:
        constraints = [models.UniqueConstraint(fields=["preview", "item"], name="previewed_once")]
