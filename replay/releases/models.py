from __future__ import annotations

import uuid

from django.db import models
from django.db.models import Case, OuterRef, Q, Subquery, When
from django.utils import timezone

from papayya.ledger.models import Item, Project, Run
from recovery.models import Preview


class Release(models.Model):
    """One all-or-nothing re-execution of a preview. `states.py` holds the machine that `state` follows."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        CANCELLING = "cancelling"  # what had started is finishing
        CANCELLED = "cancelled"
        FINISHED = "finished"

    class Effects(models.TextChoices):
        RUN = "run", "run them"
        DEFER = "defer", "leave them out"

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    preview = models.OneToOneField(Preview, models.RESTRICT, related_name="release")  # so a resend is recognised
    run = models.OneToOneField(Run, models.RESTRICT, related_name="release")  # holds the re-drives
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    latest = models.BooleanField(default=False)
    include_superseded = models.BooleanField(default=False)
    reuse_recorded = models.BooleanField(default=False)
    effects = models.CharField(max_length=5, choices=Effects, default=Effects.RUN)
    doubts = models.BooleanField(default=False)  # off in those that were admitted before there were profiles
    allow_answers = models.JSONField(default=list)
    versions = models.JSONField(default=list)
    released = models.PositiveIntegerField(default=0)
    skipped = models.JSONField(default=dict)  # by cause
    notes = models.JSONField(default=list)

    state = models.CharField(max_length=10, choices=State, default=State.RUNNING, db_index=True)
    pause_code = models.CharField(max_length=20, blank=True)
    pause_reason = models.TextField(blank=True)
    pauses = models.PositiveIntegerField(default=0)

    canary = models.PositiveIntegerField(default=0)
    min_recovered = models.FloatField(default=0.8)
    hold = models.BooleanField(default=False)
    rate = models.FloatField(null=True, blank=True)  # items a second
    max_cost = models.BigIntegerField(null=True, blank=True)  # picodollars
    max_failures = models.PositiveIntegerField(default=20)  # in a row; 0 is no limit

    # What steering needs, kept as it goes so that no batch has to count the whole release.
    admitting = models.JSONField(null=True, blank=True)  # how far an admission in parts has come, until it is complete
    gated = models.BooleanField(default=False)  # all but the canary are waiting
    in_flight = models.IntegerField(default=0)  # handed to the runner, and not finished
    frontier = models.BigIntegerField(default=0)  # no re-drive up to this key is held
    next_slot = models.DateTimeField(null=True, blank=True)
    done = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    failure_streak = models.PositiveIntegerField(default=0)
    cancelled = models.PositiveIntegerField(default=0)
    spent = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def pending(self) -> int:
        return self.released - self.done - self.cancelled


class Member(models.Model):
    """One source and its re-drive. The figures are copies, so a later regrade or rate card cannot move them."""

    class Verdict(models.TextChoices):
        RECOVERED = "recovered", "recovered"
        STILL_NOT_OK = "still_not_ok", "still not ok"
        NEWLY_BROKEN = "newly_broken", "newly broken"
        STILL_OK = "still_ok", "still ok"
        NEEDS_REVIEW = "needs_review", "needs review"
        PENDING = "pending", "pending"
        CANCELLED = "cancelled", "cancelled"

    release = models.ForeignKey(Release, models.CASCADE, related_name="members", db_index=False)
    source = models.ForeignKey(Item, models.RESTRICT, related_name="releases")
    redrive = models.OneToOneField(Item, models.RESTRICT, related_name="membership")
    symptom = models.JSONField(null=True, blank=True)  # in place of the preview's, where this item's differs
    before_triage = models.CharField(max_length=12, blank=True)  # what a cancel restores
    before_outcome = models.CharField(max_length=8)
    before_cost = models.BigIntegerField(null=True)
    before_unpriced = models.PositiveIntegerField()

    verdict = models.CharField(max_length=12, choices=Verdict, default=Verdict.PENDING)
    reason = models.CharField(max_length=255, blank=True)
    doubt = models.CharField(
        max_length=255, blank=True, db_default=""
    )  # why it needed review, once a person has decided
    after_outcome = models.CharField(max_length=8, blank=True)
    after_cost = models.BigIntegerField(null=True)
    after_unpriced = models.PositiveIntegerField(default=0)
    changes = models.TextField(blank=True)  # `core.diffing.changed_paths` as JSON; text, so that equal ones group
    reused = models.PositiveIntegerField(default=0)  # model calls that were answered from the source
    saved = models.BigIntegerField(null=True)  # what they would have cost
    saved_unpriced = models.PositiveIntegerField(default=0)
    applied_at = models.DateTimeField(null=True, blank=True)  # when the feed's reader acknowledged it

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source"], condition=Q(verdict="pending"), name="one_live_release_a_source")
        ]
        indexes = [
            models.Index(fields=["release", "verdict", "applied_at"], name="member_verdict"),
            models.Index(fields=["release", "source"], name="member_source"),
        ]

    @property
    def purged(self) -> bool:
        return any(item.purged_at or item.state == Item.State.PURGED for item in (self.source, self.redrive))


def holds_of(side: str, test: Q) -> Subquery:
    """A test on a member's source or re-drive, as one lookup by key.

    With a join, a page reads past its end on SQLite, and PostgreSQL plans by statistics from before the release.
    """
    item = Item.objects.filter(pk=OuterRef(side)).annotate(holds=Case(When(test, then=True), default=False))
    return Subquery(item.values("holds"))


class RecentAnswers(models.Model):
    """Digests of a live release's latest answers, by which many inputs are seen to give one answer."""

    release = models.OneToOneField(Release, models.CASCADE, primary_key=True, related_name="+")
    seen = models.JSONField(default=list)  # each is a member's key, its input's digest, and its likenesses' digests
