"""No row here holds a value of a payload. JSON is kept as text wherever its exact spelling is hashed or replayed."""

from __future__ import annotations

import json
import uuid
from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone

from papayya.core.repair.contracts import Contract
from papayya.core.repair.schemas import Schema
from papayya.core.repair.vocabulary import Operation
from papayya.ledger.claims import Claimable
from papayya.ledger.models import Agent, Item, Project


class Integration(models.Model):
    """A source of payloads. Its row lock is held by whatever adds evidence or approves a repair."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="integrations")
    name = models.CharField(max_length=255)
    given = models.TextField(blank=True)  # the shape read from a JSON Schema, which stands in place of `learned`
    learned = models.TextField(blank=True)
    learned_from = models.PositiveBigIntegerField(default=0)
    declared = models.JSONField(default=dict)  # a `Contract`
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_integration_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def contract(self) -> Contract:
        return Contract(**self.declared)

    @property
    def expected(self) -> Schema | None:
        text = self.given or self.learned
        return self.contract.applied_to(json.loads(text)) if text else None

    @property
    def current(self) -> Decision | None:
        """The last approval, whose adapter is the current implementation."""
        return self.decisions.filter(approved=True).defer("result").order_by("-pk").first()

    @property
    def adapter_version(self) -> str | None:
        text = self.adapter_text if hasattr(self, "adapter_text") else getattr(self.current, "adapter", None)
        return json.loads(text)["version"] if text else None


class PayloadShape(models.Model):
    """Most observations share their shape, so it is stored once."""

    integration = models.ForeignKey(Integration, models.CASCADE, related_name="shapes", db_index=False)
    digest = models.CharField(max_length=64)
    body = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["integration", "digest"], name="one_payload_shape")]


class Observation(models.Model):
    integration = models.ForeignKey(Integration, models.CASCADE, related_name="observations", db_index=False)
    uuid = models.UUIDField(default=uuid.uuid4)
    shape = models.ForeignKey(PayloadShape, models.CASCADE, related_name="observations")
    accepted = models.BooleanField()  # by the code that received it: a healthy payload was
    status_code = models.PositiveSmallIntegerField(null=True, blank=True)
    object_type = models.CharField(max_length=64, blank=True)
    approved_by = models.CharField(max_length=200, blank=True)
    observed_at = models.DateTimeField(default=timezone.now)
    # The approved adapter that was last run on a payload of this shape, and whether it passed.
    replayed_with = models.ForeignKey("Decision", models.SET_NULL, null=True, blank=True, related_name="+")
    repaired = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["integration", "uuid"], name="one_observation_an_id")]


class Incident(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="incidents")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    integration = models.ForeignKey(Integration, models.CASCADE, related_name="incidents")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")
    step = models.CharField(max_length=255, blank=True)  # whose output the payloads are; empty for the input
    episode = models.UUIDField(null=True, blank=True)
    # Without a snapshot, which is its links, the evidence is the timeline: what failed from `since` up to `until`.
    has_snapshot = models.BooleanField(default=True)
    since = models.DateTimeField(null=True, blank=True)
    until = models.DateTimeField(null=True, blank=True)
    choices = models.TextField(default="{}")
    notes = models.JSONField(default=list)
    opened_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.uuid)


class Link(models.Model):
    """One observation as evidence of one incident. It is missing until it is reconciled."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="links", db_index=False)
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="links")
    item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    reconciled_at = models.DateTimeField(null=True, blank=True)
    reconciled_by = models.CharField(max_length=200, blank=True)  # "release:ID", or an actor

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "observation"], name="linked_once")]


class Dataset(models.Model):
    """A trigger refuses every update. Only `erasing.py` replaces one."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="datasets")
    basis = models.CharField(max_length=64)  # a digest of all that it was built from
    evidence_count = models.PositiveIntegerField()
    manifest = models.TextField()
    digest = models.CharField(max_length=64)  # of the manifest, which holds that of the content
    content = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.uuid)

    @cached_property
    def parsed(self) -> dict[str, Any]:
        return json.loads(self.content)


class Proposal(Claimable):
    class State(models.TextChoices):
        QUEUED = "queued", "queued"
        RUNNING = "running", "running"
        PASSED = "passed", "passed"
        FAILED = "failed", "failed"
        UNSAFE = "unsafe", "unsafe"
        ERROR = "error", "error"

    LIVE = (State.QUEUED, State.RUNNING)

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="proposals")
    dataset = models.ForeignKey(Dataset, models.RESTRICT, related_name="proposals")
    dataset_digest = models.CharField(max_length=64)
    submitted = models.BooleanField(default=False)  # by someone; otherwise Papayya derives it
    candidate = models.TextField(blank=True)  # its operations, or for an unsafe one whatever was sent
    baseline = models.TextField(default="[]")  # the operations of the adapter that was current when it was requested
    state = models.CharField(max_length=8, choices=State, default=State.QUEUED, db_index=True)
    error_code = models.CharField(max_length=60, blank=True)
    error = models.TextField(blank=True)
    requested_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def operations(self) -> list[Operation]:
        return json.loads(self.candidate) if self.candidate and self.state != self.State.UNSAFE else []


class Replay(models.Model):
    """A completed run of one adapter on a proposal's dataset."""

    class Role(models.TextChoices):
        CURRENT = "current"
        PROPOSED = "proposed"

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="replays", db_index=False)
    role = models.CharField(max_length=8, choices=Role)
    passed = models.BooleanField()
    report = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["proposal", "role"], name="one_replay_a_role")]

    @cached_property
    def parsed(self) -> dict[str, Any]:
        return json.loads(self.report)


class Decision(models.Model):
    """A trigger refuses every update."""

    proposal = models.OneToOneField(Proposal, models.CASCADE, related_name="decision")
    integration = models.ForeignKey(Integration, models.CASCADE, related_name="decisions")
    approved = models.BooleanField()
    actor = models.CharField(max_length=200)
    note = models.TextField(blank=True)
    result = models.TextField()  # the manifest, the candidate and both reports, as they were
    adapter = models.TextField(blank=True)  # the file, if it was approved
    created_at = models.DateTimeField(default=timezone.now)

    @cached_property
    def file(self) -> dict[str, Any]:
        return json.loads(self.adapter)

    @cached_property
    def superseded_by(self) -> Proposal | None:
        """The proposal of the integration's current adapter, if that was approved after this one."""
        current = self.integration.current if self.approved else None
        return current.proposal if current and current != self else None


def with_adapters(integrations: models.QuerySet[Integration]) -> models.QuerySet[Integration]:
    """For a list, so that `adapter_version` needs no query of its own."""
    approvals = Decision.objects.filter(integration=models.OuterRef("pk"), approved=True).order_by("-pk")
    return integrations.annotate(adapter_text=models.Subquery(approvals.values("adapter")[:1]))
