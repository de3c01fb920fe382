from __future__ import annotations

from django.db import models

from papayya.ledger.models.projects import Project


class Rate(models.Model):
    """One line of a project's rate card, in dollars for a million tokens."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rates")
    model = models.CharField(max_length=255)
    input = models.DecimalField(max_digits=12, decimal_places=6)
    output = models.DecimalField(max_digits=12, decimal_places=6)
    cached_input = models.DecimalField(max_digits=12, decimal_places=6, null=True, blank=True)
    cache_write = models.DecimalField(max_digits=12, decimal_places=6, null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "model"], name="one_rate_a_model")]

    def __str__(self) -> str:
        return self.model


class Repricing(models.Model):
    """The calls of one model that are still to be priced again, since its rate changed."""

    project = models.ForeignKey(Project, models.CASCADE)
    model = models.CharField(max_length=255)
    after = models.BigIntegerField(default=0)  # the last step that is done

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "model"], name="one_repricing_a_model")]
