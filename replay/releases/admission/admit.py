"""Releasing a preview: every item is queued and its quota reserved in one transaction, or none is."""

from __future__ import annotations

from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import IntegerField, OuterRef, Subquery, Value
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger import audit, bulk, locks, quota
from papayya.ledger.models import Item, Run
from recovery.models import Preview, PreviewMember
from replay.releases.admission.options import Options
from replay.releases.admission.planning import Plan
from replay.releases.admission.queueing import queue_redrives
from replay.releases.models import Member, Release
from replay.releases.steering import steer

_MANNER = ("latest", "include_superseded", "reuse_recorded", "effects")
_BRAKES = ("min_recovered", "hold", "rate", "max_cost", "max_failures")


def release_preview(preview: Preview, options: Options, *, actor: str) -> tuple[Release, bool]:
    """The release, and whether it is new: a preview that was released before gives its first release."""
    try:
        with transaction.atomic():
            locks.lock_admission(preview.project)
            if existing := Release.objects.filter(preview=preview).first():
                return existing, False
            return _admit(Plan.of(preview, options), actor), True
    except IntegrityError:  # the constraints stand behind the lock
        message = "Another release took some of these items at the same moment. Nothing was released; try again."
        raise Refused(message, code="conflict", status=409) from None


def _admit(plan: Plan, actor: str) -> Release:
    preview, options, project = plan.preview, plan.options, plan.preview.project
    run = Run.objects.create(project=project, origin=Item.Origin.RELEASE, started_at=timezone.now())
    release = Release.objects.create(
        project=project,
        preview=preview,
        run=run,
        created_by=actor,
        **{name: getattr(options, name) for name in (*_MANNER, *_BRAKES)},
    )
    release.released = _enlist(plan, release)
    release.skipped = plan.skipped(release)
    sources = Item.objects.filter(releases__release=release)
    release.versions = plan.versions(sources)
    release.notes = plan.notes(release.versions, release.skipped)
    if not release.released:
        raise Refused(
            "\n".join(
                [
                    "Nothing was released." if preview.total else "No item matches, so nothing was released.",
                    *release.notes,
                ]
            ),
            code="nothing_to_release",
            status=409,
            cohort_total=preview.total,
            **{f"skipped_{cause}": number for cause, number in release.skipped.items()},
        )
    run.usage = quota.reserve(project, release.released)
    run.save()

    release.canary = min(options.canary, release.released)
    release.gated = bool(release.canary or options.hold)
    Item.objects.filter(pk__in=release.members.values("source")).update(triage=Item.Triage.REPLAYED)
    Preview.objects.filter(pk=preview.pk).update(expires_at=None)
    audit.note(project, actor, "release.admit", release, released=release.released, versions=release.versions)
    steer(release)
    return release


def _enlist(plan: Plan, release: Release) -> int:
    """Queue the re-drives, and pair each with its source."""
    if not queue_redrives(plan, release, plan.options.canary):
        return 0
    own = PreviewMember.objects.filter(preview=plan.preview, item=OuterRef("replayed_from"))
    columns: dict[str, Any] = {
        "release_id": Value(release.pk),
        "source_id": "replayed_from",
        "redrive_id": "pk",
        "symptom": Subquery(own.values("symptom")),
        **{f"before_{name}": f"replayed_from__{name}" for name in ("triage", "outcome", "cost", "unpriced")},
        "verdict": Value(Member.Verdict.PENDING.value),
        "reason": Value(""),
        "after_outcome": Value(""),
        "after_unpriced": Value(0, IntegerField()),
        "changes": Value(""),
        "reused": Value(0, IntegerField()),
        "saved_unpriced": Value(0, IntegerField()),
    }
    redrives = Item.objects.filter(run=release.run_id).order_by("replayed_from")
    return bulk.insert_selected(Member, list(columns), redrives.values_list(*columns.values()))
