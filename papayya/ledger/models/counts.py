"""Counts that are kept in advance, for each block of finished items. See `ledger.counts.tallies`."""

from __future__ import annotations

from django.db import models

from papayya.ledger.models.agents import Agent
from papayya.ledger.models.projects import Project


class Block(models.Model):
    """The items with a run of sequence numbers. Whoever changes the facts of one of them deletes its block."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    number = models.IntegerField()
    kinds = models.TextField(blank=True)  # the kinds of condition that were counted; empty until that is done

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_block_a_number")]


class Tally(models.Model):
    """The counts of one agent's items in a block: those of one tenant, or of all."""

    block = models.ForeignKey(Block, models.CASCADE, related_name="tallies")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    tenant = models.CharField(max_length=255, null=True)  # noqa: DJ001 (null is all, and "" the items with none)
    earliest = models.DateTimeField()  # of the items' `created_at`
    latest = models.DateTimeField()
    counts = models.TextField()  # JSON: by label, `counts.counting.Counts`

    class Meta:
        indexes = [models.Index(fields=["agent", "tenant"], name="tally_scope")]


class Histogram(models.Model):
    """How many of a tally's items are past any threshold of one kind, in one step."""

    tally = models.ForeignKey(Tally, models.CASCADE, related_name="+", db_index=False)
    label = models.CharField(max_length=255)
    kind = models.CharField(max_length=40)
    values = models.BinaryField()  # see `counts.histograms`

    class Meta:
        indexes = [models.Index(fields=["tally", "label", "kind"], name="histogram_of")]
