from __future__ import annotations

import uuid

from django.db import models
from django.utils import timezone

from papayya.core.conditions import Condition
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Meets
from papayya.core.expressions.tree import Expression, sentence
from papayya.core.verdicts import Symptom
from papayya.ledger.models import Agent, Item, Project
from papayya.ledger.search import queries


class Preview(models.Model):
    """A cohort's membership, saved at one moment. A release takes one, and can only remove from it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="previews")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    terms = models.JSONField(default=dict)  # as they were given, with times resolved
    symptom = models.JSONField(null=True, blank=True)  # a `core.verdicts.Symptom`, shared by all members
    notes = models.JSONField(default=list)
    profiles = models.JSONField(null=True, blank=True)  # read them with `cohorts.health.profiles_of`
    total = models.PositiveIntegerField(default=0)
    unsearchable = models.PositiveIntegerField(default=0)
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


class Probe(models.Model):
    """A predicate that was derived from one item. Nothing in it ever moves."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="probes")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    example = models.ForeignKey(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="probes")
    tenant = models.CharField(max_length=255, blank=True)  # "" is the items that have none
    all_tenants = models.BooleanField(default=False)
    label = models.CharField(max_length=255)
    condition = models.CharField(max_length=300)  # with its threshold, if it has one
    where = models.TextField(blank=True)  # in place of the condition, for a phrase or a value of the example's
    since = models.DateTimeField()
    until = models.DateTimeField()
    sequence = models.BigIntegerField()  # the project's last at derivation, which keeps back-dated items out
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def expression(self) -> Expression:
        return parse(self.where) if self.where else Meets(self.label, Condition.parse(self.condition))

    @property
    def why(self) -> str:
        whose = "" if self.all_tenants else f' of the tenant "{self.tenant}"' if self.tenant else ""
        said = sentence(self.expression)
        return f"every item{whose} " + (f"where {said}" if self.where else f"whose {said.removeprefix('the ')}")

    @property
    def symptom(self) -> Symptom:
        return {"where": self.where} if self.where else {"signs": [{"label": self.label, "condition": self.condition}]}

    @property
    def scope(self) -> dict[str, object]:
        """The lookups for all the items that it could select, whatever the condition."""
        terms = {"agent": self.agent_id, "state": Item.State.FINISHED, "sequence__lte": self.sequence}
        terms |= {"created_at__gte": self.since, "created_at__lt": self.until}
        return terms if self.all_tenants else terms | {"tenant": self.tenant}

    @property
    def filters(self) -> queries.Filters:
        return queries.filters(self.expression, queries.Scope(self.project_id, [self.agent_id]))

    @property
    def items(self) -> models.QuerySet[Item]:
        return Item.objects.filter(self.filters.true, **self.scope)
