"""The user's checks, which run elsewhere, and what they said of each item."""

from __future__ import annotations

from django.db import models
from django.utils import timezone

from papayya.core.findings import RESULTS
from papayya.ledger.models.items import Item
from papayya.ledger.models.projects import Project


class Check(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="checks", db_index=False)
    name = models.CharField(max_length=255)
    # The version that was last run, whose findings `check:NAME` selects by.
    current = models.ForeignKey("CheckVersion", models.SET_NULL, null=True, related_name="+")
    watched_after = models.BigIntegerField(null=True)  # the sequence number at which `check watch` first began

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_check_a_name")]

    def __str__(self) -> str:
        return self.name


class CheckVersion(models.Model):
    owner = models.ForeignKey(Check, models.CASCADE, related_name="versions", db_index=False)
    name = models.CharField(max_length=64)
    question = models.TextField(blank=True)  # a judge's
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_check_version_a_name")]

    def __str__(self) -> str:
        return self.name


class Finding(models.Model):
    version = models.ForeignKey(CheckVersion, models.CASCADE, related_name="findings", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="findings")
    result = models.CharField(max_length=10, choices=[(result, result) for result in RESULTS])
    reason = models.TextField(blank=True)  # it may quote the item, and is erased with its values
    watched = models.BooleanField(default=False)  # made as the item arrived, so that these keep the items' order
    calls = models.PositiveIntegerField(default=0)
    cost = models.BigIntegerField(null=True)  # picodollars; it is no part of the item's cost
    unpriced = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "item"], name="judged_once")]
