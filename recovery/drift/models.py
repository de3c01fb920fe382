from __future__ import annotations

import shlex
import uuid
from typing import Any

from django.db import models
from django.utils import timezone

from papayya.core.conditions import Condition
from papayya.core.expressions.terms import Found, Meets, Term
from papayya.core.text import counted
from papayya.ledger.models import Agent, Item, Project
from recovery.drift.detector.keys import term_of
from recovery.drift.detector.limits import NEEDED
from recovery.drift.wording import sentence_of, span

PURGED = "purged"  # in place of a condition that quoted items whose values are gone


class Cursor(models.Model):
    """How far a project's items have been scanned. Whoever changes drift's state raises `revision` first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    sequence = models.BigIntegerField(default=0)
    finding = models.BigIntegerField(default=0, db_default=0)  # the key of the last watched finding that was read
    revision = models.BigIntegerField(default=0)
    scanned_at = models.DateTimeField(null=True, blank=True)


class AgentWatch(models.Model):
    """The detector's state for an agent's live episodes."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="+")
    state = models.TextField()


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
    relearning = models.JSONField(default=list, db_default=[])  # what was accepted; `seen` then counts up to `needed`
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
    label = models.CharField(max_length=255)  # of the first step to show it
    number = models.PositiveIntegerField()  # among its step's
    state = models.CharField(max_length=12, choices=State, default=State.OPEN)

    # What it selects: [{"tenant", "condition", "normal_share"}], with "label" where that is not the episode's.
    # A null tenant is every one that is not `outside`.
    thresholds = models.JSONField(default=list)
    outside = models.JSONField(default=list)
    first_sequence = models.BigIntegerField()
    last_sequence = models.BigIntegerField(null=True, blank=True)

    tenants = models.JSONField(default=list)  # "" stands for the items that have none
    more_tenants = models.BooleanField(default=False)  # too many small tenants to name
    count = models.PositiveBigIntegerField(default=0)  # its items, as of the last scan
    rate_before = models.FloatField(default=0)  # of the first condition
    rate_after = models.FloatField(default=0)  # the share of its tenants' items that it selects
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
    def entries(self) -> list[dict[str, Any]]:
        return [{"label": self.label} | entry for entry in self.thresholds]

    @property
    def conditions(self) -> list[str]:
        """In the order in which they tripped."""
        return list(dict.fromkeys(entry["condition"] for entry in self.thresholds))

    @property
    def terms(self) -> list[Term]:
        """Its conditions, each once, without those that a purge has erased."""
        named = dict.fromkeys((entry["label"], entry["condition"]) for entry in self.entries)
        return [term_of(label, condition) for label, condition in named if condition != PURGED]

    @property
    def checks(self) -> list[str]:
        """The names of the user's checks that it selects by."""
        return [term.name for term in self.terms if isinstance(term, Found)]

    @property
    def first_condition(self) -> Condition | None:
        """None if that is about a value, a phrase or a check."""
        return next((term.condition for term in self.terms[:1] if isinstance(term, Meets)), None)

    @property
    def threshold(self) -> int | None:
        """That of the first condition, if it has one."""
        argument = self.first_condition and self.first_condition.argument
        return argument if isinstance(argument, int) else None

    @property
    def normal_share(self) -> float:
        """The share of normal items that meet its loosest condition too."""
        return max(entry["normal_share"] for entry in self.thresholds)

    @property
    def sentence(self) -> str:
        return sentence_of(self.terms[0]) if self.terms else f'The "{self.label}" step gave text that was since purged'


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


class Heartbeat(models.Model):
    """When an agent's items arrive, or those of one of its tenants, and when the next is due."""

    class Mode(models.TextChoices):
        LEARNED = "learned"
        PERIOD = "period"
        SCHEDULE = "schedule"
        OFF = "off"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="heartbeats", db_index=False)
    tenant = models.CharField(max_length=255, blank=True)  # empty for the agent as a whole

    # What the user stated.
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.LEARNED)
    period_seconds = models.PositiveIntegerField(null=True, blank=True)
    schedule = models.CharField(max_length=100, blank=True)  # a cron expression
    time_zone = models.CharField(max_length=64, blank=True)
    grace_seconds = models.PositiveIntegerField(null=True, blank=True)
    stated_at = models.DateTimeField(null=True, blank=True)

    # What scans have seen.
    first_slot = models.IntegerField(default=0)
    counts = models.JSONField(default=list)  # see `Rhythm`
    last_item_at = models.DateTimeField(null=True, blank=True)
    imported_at = models.DateTimeField(null=True, blank=True)  # if that item was history when it arrived

    # What checks have made of both.
    due_at = models.DateTimeField(null=True, blank=True)
    resumed_at = models.DateTimeField(null=True, blank=True)  # the end of the last silence that it was part of
    check_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "tenant"], name="one_heartbeat")]

    def __str__(self) -> str:
        return f"{self.agent.name}, for the tenant {self.tenant}," if self.tenant else self.agent.name

    @property
    def expectation(self) -> str:
        grace = f", with {span(self.grace_seconds or 0)} of grace"
        if self.mode == self.Mode.PERIOD:
            return f"an item every {span(self.period_seconds or 0)}{grace}"
        if self.mode == self.Mode.SCHEDULE:
            return f'an item at "{self.schedule}" in {self.time_zone}{grace}'
        if self.mode == self.Mode.OFF:
            return "not watched"
        if self.imported_at:
            return "not watched, as its latest items were imported"
        return "its learned rhythm" if self.due_at else "still learning its rhythm"


class Silence(models.Model):
    """A period in which no items came, or far fewer than usual."""

    class Kind(models.TextChoices):
        STOPPED = "stopped"
        FEWER = "fewer"

    heartbeat = models.ForeignKey(Heartbeat, models.CASCADE, related_name="silences")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    since = models.DateTimeField()  # the last item, or the start of the hours that had too few
    seen = models.PositiveBigIntegerField(default=0)  # items, from then until it was noticed
    expected = models.PositiveBigIntegerField(null=True, blank=True)  # by the learned rhythm, if that says
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["heartbeat"], condition=models.Q(closed_at=None), name="one_open_silence")
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def state(self) -> str:
        return "closed" if self.closed_at else "open"

    @property
    def sentence(self) -> str:
        if self.kind == self.Kind.STOPPED:
            return f"{self.heartbeat} stopped sending items"
        return f"{self.heartbeat} sent {counted(self.seen, 'item')} where {self.expected:,} or more are usual"
