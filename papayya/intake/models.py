from __future__ import annotations

from django.db import models
from django.utils import timezone

from papayya.ledger.models import Project


class TraceIntake(models.Model):
    """How a project reads its traces, and what it could not keep of them."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    rules = models.JSONField(default=dict)  # the fields of `otlp.rules.Rules` that differ from the defaults
    dropped_traces = models.PositiveBigIntegerField(default=0)
    rejected_spans = models.PositiveBigIntegerField(default=0)
    last_rejection = models.TextField(blank=True)

    class Meta:
        verbose_name = verbose_name_plural = "OpenTelemetry"

    def __str__(self) -> str:
        return str(self.project)


class HeldSpans(models.Model):
    """What one request brought of a trace that is not an item yet: it lacks its root, or a model or agent span."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    trace = models.UUIDField()
    arrived_at = models.DateTimeField(default=timezone.now, db_index=True)
    relevant = models.BooleanField()  # one of them is a model or agent span
    rooted = models.BooleanField()  # one of them may be the root
    steps = models.TextField()  # JSON, as text for the same reasons as `ItemRecord`

    class Meta:
        indexes = [models.Index(fields=["project", "trace", "arrived_at"], name="held_trace")]


class LoneCall(models.Model):
    """A model call that was a trace by itself. It is kept for an hour, in case a second instrumentation reports it."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    reply = models.UUIDField()  # a digest of the provider's id for its reply
    trace = models.UUIDField()
    span = models.JSONField()  # a digest of its name, its start and its end
    arrived_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["project", "reply"], name="lone_reply")]


class Refusal(models.Model):
    """How often one cause kept one route from storing what was sent, on one day."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, db_index=False)  # none without a valid key
    day = models.DateField()
    route = models.CharField(max_length=100)
    code = models.CharField(max_length=40)
    count = models.PositiveBigIntegerField()
    last_at = models.DateTimeField()
    last_message = models.TextField()
    last_key = models.CharField(max_length=255, blank=True)  # its name

    class Meta:
        indexes = [models.Index(fields=["project", "day"], name="refusal_day")]
