"""The queue. It is kept apart from `Item`, whose rows are wide and have many indexes, since it changes often."""

from __future__ import annotations

import uuid

from django.db import models
from django.db.models import Q

from papayya.ledger.models import AgentVersion, Item, Run

WAITING = Q(lease=None, held=False)


class Job(models.Model):
    """An item that is queued or running here. The row is deleted when the item finishes or is cancelled."""

    class Priority(models.IntegerChoices):
        RUN = 0
        REDRIVE = 1

    # The item's own row has these constraints, which would cost three lookups for each job.
    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="job", db_constraint=False)
    version = models.ForeignKey(AgentVersion, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="jobs", db_index=False, db_constraint=False)
    priority = models.SmallIntegerField(choices=Priority)
    held = models.BooleanField(default=False)  # with not_before, how a release steers the runner
    not_before = models.DateTimeField(null=True, blank=True)
    lease = models.UUIDField(null=True, blank=True)  # the token of the lease that has claimed it
    attempts = models.SmallIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["version", "priority", "not_before", "item"], name="job_waiting", condition=WAITING),
            models.Index(fields=["lease", "item"], name="job_claimed", condition=Q(lease__isnull=False)),
            models.Index(fields=["run", "item"], name="job_run"),
        ]


class WorkerLease(models.Model):
    """One worker's part in executing a version. The slots of a version's leases add up to at most its concurrency."""

    token = models.UUIDField(default=uuid.uuid4, unique=True)
    version = models.ForeignKey(AgentVersion, models.CASCADE, related_name="leases")
    expires_at = models.DateTimeField()
    # The most slots that the worker can use. One that names none cannot be limited, so it has the version to itself.
    capacity = models.PositiveIntegerField(null=True)
    slots = models.PositiveIntegerField(default=0)  # how many items it may run at once
