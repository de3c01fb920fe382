from __future__ import annotations

import shlex
import uuid

from django.db import models
from django.utils import timezone

from papayya.core.conditions import Condition
from papayya.ledger.models import Agent, Item, Project
from recovery.drift.detector.limits import NEEDED


class Cursor(models.Model):
    """How far a project's items have been scanned. Whoever changes drift's state raises `revision` first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    sequence = models.BigIntegerField(default=0)
    revision = models.BigIntegerField(default=0)
    scanned_at = models.DateTimeField(null=True, blank=True)


class Watch(models.Model):
    """What the detector remembers of one step beside its baselines."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="drift_watches", db_index=False)
    label = models.CharField(max_length=255)
    unwatched_steps = models.BigIntegerField(default=0)  # on `output`: the agent's steps under labels past the limit
    state = models.TextField()  # JSON as text, here and below, because the order of its keys matters

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "label"], name="one_watch_a_step")]


class Baseline(models.Model):
    """What is normal for a step, for one tenant or the pool. `state` and `learned` decide the other columns."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="baselines", db_index=False)
    label = models.CharField(max_length=255)
    pooled = models.BooleanField(default=False)
    tenant = models.CharField(max_length=255, blank=True)
    armed = models.BooleanField(default=False)
    seen = models.BigIntegerField(default=0)  # the items that it has learned from
    size_floor = models.BigIntegerField(null=True, blank=True)
    size_ceiling = models.BigIntegerField(null=True, blank=True)
    count_floor = models.BigIntegerField(null=True, blank=True)
    watched_fields = models.PositiveIntegerField(default=0)
    unwatched = models.BigIntegerField(default=0)  # keys and reasons that are, or were, past the limits
    state = models.TextField()
    learned = models.TextField()  # large, and rewritten only when a block of items joins it

    needed = NEEDED

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "label", "pooled", "tenant"], name="one_baseline")]

    def __str__(self) -> str:
        return f"{self.label} ({'pooled' if self.pooled else self.tenant or 'no tenant'})"


class Episode(models.Model):
    """A period in which a step's facts moved. It needs none of its items, so it outlives them."""

    class State(models.TextChoices):
        OPEN = "open", "open"
        ACKNOWLEDGED = "acknowledged", "acknowledged"
        CLOSED = "closed", "closed"
        ACCEPTED = "accepted", "accepted"

    LIVE = (State.OPEN, State.ACKNOWLEDGED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="episodes")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="episodes", db_index=False)
    label = models.CharField(max_length=255)
    number = models.PositiveIntegerField()  # among its step's
    state = models.CharField(max_length=12, choices=State, default=State.OPEN)

    # What it selects: [{"tenant", "condition", "normal_share"}]. A null tenant is every one that is not `outside`.
    thresholds = models.JSONField(default=list)
    outside = models.JSONField(default=list)
    first_sequence = models.BigIntegerField()
    last_sequence = models.BigIntegerField(null=True, blank=True)

    tenants = models.JSONField(default=list)  # "" stands for the items that have none
    more_tenants = models.BooleanField(default=False)  # too many small tenants to name
    count = models.PositiveBigIntegerField(default=0)  # its items, as of the last scan
    rate_before = models.FloatField(default=0)  # of the first condition
    rate_after = models.FloatField(default=0)
    changes = models.JSONField(default=list)  # at the onset: [{"what": "version" or "model", "before", "after"}]

    first_item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    detected_item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    onset_at = models.DateTimeField()  # these three are by the items' own clock
    detected_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "label", "number"], name="one_episode_a_number")]

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def conditions(self) -> list[str]:
        """In the order in which they tripped."""
        return list(dict.fromkeys(entry["condition"] for entry in self.thresholds))

    @property
    def threshold(self) -> int | None:
        """That of the first condition, if it has one."""
        argument = Condition.parse(self.conditions[0]).argument
        return argument if isinstance(argument, int) else None

    @property
    def normal_share(self) -> float:
        """The share of normal items that meet its loosest condition too."""
        return max(entry["normal_share"] for entry in self.thresholds)

    @property
    def sentence(self) -> str:
        return f'The "{self.label}" step {Condition.parse(self.conditions[0]).sentence()}'


class Notice(models.Model):
    """A provider began to answer with another model, and the agent's version had not changed."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="model_notices")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="model_notices", db_index=False)
    version = models.CharField(max_length=255, blank=True)
    before = models.CharField(max_length=255)
    after = models.CharField(max_length=255)
    first_item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "version", "after"], name="one_notice_a_model")]

    def __str__(self) -> str:
        return f"{self.before} → {self.after}"

    @property
    def selection(self) -> dict[str, str]:
        """The terms that select what the new model served."""
        return {"agent": self.agent.name, "model": self.after, "outcome": "any"}

    @property
    def command(self) -> str:
        return "papayya pull " + " ".join(f"--{name} {shlex.quote(value)}" for name, value in self.selection.items())
