from __future__ import annotations

import uuid

from django.db import models
from django.utils import timezone

from papayya.core.conditions import Condition
from papayya.ledger.models import Agent, Item, Project

NEEDED = 200


class Cursor(models.Model):
    """How far a project's items have been scanned. Whoever changes drift's state raises `revision` first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    sequence = models.BigIntegerField(default=0)
    revision = models.BigIntegerField(default=0)
    scanned_at = models.DateTimeField(null=True, blank=True)


class Watch(models.Model):
    """What the detector remembers of an agent beside its baselines and episodes."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="drift_watch")
    unwatched_steps = models.BigIntegerField(default=0)  # recorded under a label past the limit
    state = models.TextField()


class Baseline(models.Model):
    """What a step's facts normally are, for one tenant or for the pool. The other columns are read off `state`."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="baselines", db_index=False)
    label = models.CharField(max_length=255)
    pooled = models.BooleanField(default=False)
    tenant = models.CharField(max_length=255, blank=True)
    own = models.BooleanField(default=False)  # its tenant has left the pool
    armed = models.BooleanField(default=False)
    seen = models.BigIntegerField(default=0)  # the items that it has learned from
    size_floor = models.BigIntegerField(null=True, blank=True)
    size_ceiling = models.BigIntegerField(null=True, blank=True)
    count_floor = models.BigIntegerField(null=True, blank=True)
    watched_fields = models.PositiveIntegerField(default=0)
    unwatched = models.BigIntegerField(default=0)  # keys and reasons that are, or were, past the limits
    state = models.TextField()  # JSON as text, because the order of its keys matters

    needed = NEEDED

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "label", "pooled", "tenant"], name="one_baseline")]

    def __str__(self) -> str:
        return f"{self.label} ({'pooled' if self.pooled else self.tenant or 'no tenant'})"


class Episode(models.Model):
    """A period in which a step's facts moved. `story` is the detector's account; the other columns are read off it."""

    class State(models.TextChoices):
        OPEN = "open", "open"
        ACKNOWLEDGED = "acknowledged", "acknowledged"
        CLOSED = "closed", "closed"
        ACCEPTED = "accepted", "accepted"

    LIVE = (State.OPEN, State.ACKNOWLEDGED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="episodes")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="episodes", db_index=False)
    number = models.PositiveIntegerField()  # among its agent's
    label = models.CharField(max_length=255)
    state = models.CharField(max_length=12, choices=State, default=State.OPEN)
    story = models.JSONField(default=dict)

    conditions = models.JSONField(default=list)  # as text, in the order in which they tripped
    tenants = models.JSONField(default=list)  # "" stands for the items that have none
    more_tenants = models.BooleanField(default=False)  # too many small tenants to name
    count = models.PositiveBigIntegerField(default=0)  # its items, as of the last scan
    rate_before = models.FloatField(default=0)  # of the first condition
    rate_after = models.FloatField(default=0)
    normal_share = models.FloatField(default=0)  # of normal items that meet its loosest condition too
    changes = models.JSONField(default=list)  # at the onset: [{"what": "version" or "model", "before", "after"}]

    first_item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    detected_item = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    onset_at = models.DateTimeField()  # these three are by the items' own clock
    detected_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_episode_a_number")]

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def threshold(self) -> int | None:
        """That of the first condition, if it has one."""
        argument = Condition.parse(self.conditions[0]).argument
        return argument if isinstance(argument, int) else None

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
