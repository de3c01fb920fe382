from __future__ import annotations

import uuid

from django.db import models
from django.utils import timezone

from papayya.ledger.models import Agent, Item, Project


class Case(models.Model):
    class State(models.TextChoices):
        OPEN = "open", "open"
        RESOLVED = "resolved", "resolved"
        REGRESSED = "regressed", "regressed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="cases")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    title = models.CharField(max_length=255)
    owner = models.CharField(max_length=255)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    created_at = models.DateTimeField(default=timezone.now)

    terms = models.JSONField()  # the selection that defines it, with times resolved
    symptom = models.JSONField(null=True, blank=True)  # a `core.verdicts.Symptom`
    agents = models.ManyToManyField(Agent, related_name="+")  # those of its items
    joined = models.PositiveIntegerField(default=0)  # its items, with those that have been purged since

    onset_at = models.DateTimeField(null=True, blank=True)
    items_before = models.PositiveIntegerField(default=0)  # the items that were looked at before the onset
    matches_before = models.PositiveIntegerField(default=0)  # those of them that met the condition

    # These three are sequence numbers: the project's last at that moment.
    opened_after = models.BigIntegerField()
    watched_after = models.BigIntegerField(null=True, blank=True)  # its first resolution
    resolved_after = models.BigIntegerField(null=True, blank=True)  # its latest
    resolved_at = models.DateTimeField(null=True, blank=True)
    fixed_in = models.JSONField(default=list)  # [{"agent", "version", "since", "seen"}]; see `versions.py`

    cursor = models.BigIntegerField(default=0)  # the last sequence number that it has looked at
    problem = models.TextField(blank=True)  # why its terms could not be read the last time
    revision = models.BigIntegerField(default=0)  # whoever changes its state or its items raises this

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def items(self) -> models.QuerySet[Item]:
        """The affected items that have not been purged."""
        return Item.objects.filter(in_cases__case=self, in_cases__role__in=CaseItem.AFFECTED, state=Item.State.FINISHED)

    @property
    def ordinary_rate(self) -> float:
        return self.matches_before / self.items_before if self.items_before else 0.0


class CaseItem(models.Model):
    """An item that met a case's definition."""

    class Role(models.TextChoices):
        MEMBER = "member"
        STRAGGLER = "straggler"  # it joined while the case was resolved, and is from before the fix
        SIGHTING = "sighting"  # from after the fix; it joins only if such items exceed their ordinary rate
        REDRIVE = "redrive"  # it shows the symptom, and so has not put its source right

    AFFECTED = (Role.MEMBER, Role.STRAGGLER)

    case = models.ForeignKey(Case, models.CASCADE, related_name="rows", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="in_cases")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "item"], name="in_a_case_once")]


class Event(models.Model):
    """What was said of a case, or done to it. The rest of its timeline is read from where it is kept."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    kind = models.CharField(max_length=12)
    text = models.TextField()
