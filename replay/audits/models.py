from __future__ import annotations

import json
import uuid
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from papayya.evidence.format.layout import BOUNDARIES
from papayya.ledger.claims import Claimable
from papayya.ledger.models import Item, Project


class SealedRun(Claimable):
    """One archive, as it was received, with its latest audit. The archive is never changed."""

    class State(models.TextChoices):
        QUEUED = "queued", "queued"
        PASSED = "passed", "passed"
        FAILED = "failed", "failed"
        QUARANTINED = "quarantined", "quarantined"  # it fails integrity
        UNAUDITED = "unaudited", "unaudited"  # `error` says why

    class Origin(models.TextChoices):
        UPLOADED = "uploaded", "uploaded"
        SEALED = "sealed", "sealed here"

    project = models.ForeignKey(Project, models.CASCADE, related_name="sealed_runs", db_index=False)
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=255)
    origin = models.CharField(max_length=10, choices=Origin)
    archive = models.FileField(max_length=255)
    digest = models.CharField(max_length=64)  # of all its files
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.CharField(max_length=200)

    # What the run says of itself.
    producer = models.CharField(max_length=255)
    run_id = models.CharField(max_length=255, blank=True)
    item = models.ForeignKey(Item, models.CASCADE, null=True, blank=True, related_name="sealed_runs")
    item_name = models.CharField(max_length=255, blank=True)  # its item_id, also where this server has no such item
    tenant = models.CharField(max_length=255, blank=True)
    manifest_digest = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)  # as fingerprint.txt states it
    intact = models.BooleanField()  # judged alone
    known_manifest = models.CharField(max_length=64, blank=True)  # the digest that it should have had, if another

    policy = models.CharField(max_length=20, default="strict")
    state = models.CharField(max_length=12, choices=State, default=State.QUEUED)
    boundary = models.CharField(max_length=12, choices=[(name, name) for name in BOUNDARIES], blank=True)
    audited_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)
    # JSON as text, because findings quote the run, which may hold NUL.
    report_text = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_sealed_run_a_digest")]
        indexes = [
            models.Index(fields=["project", "run_id"], name="sealed_run_identity"),
            models.Index(fields=["id"], name="sealed_run_queued", condition=Q(state="queued")),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def report(self) -> dict[str, Any] | None:
        return json.loads(self.report_text or "null")

    @property
    def last_link(self) -> Correction | None:
        return max(self.corrects.all(), key=lambda link: link.pk, default=None)


class Correction(models.Model):
    """Someone's word that `new` corrects `old`, and what the audit of `new` made of it."""

    new = models.ForeignKey(SealedRun, models.CASCADE, related_name="corrects", db_index=False)
    old = models.ForeignKey(SealedRun, models.CASCADE, related_name="corrected_by")
    recovered = models.BooleanField(null=True, blank=True)  # null until `new` has been audited
    unrelated = models.BooleanField(default=False)
    recovery_text = models.TextField(blank=True)  # JSON, which quotes both runs

    class Meta:
        constraints = [models.UniqueConstraint(fields=["new", "old"], name="one_correction_a_pair")]

    @property
    def recovery(self) -> dict[str, Any] | None:
        return json.loads(self.recovery_text or "null")
