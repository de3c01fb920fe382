"""Releasing a preview: every item is queued and its quota reserved, or none is.

That is one transaction, except for a large release on SQLite, which has one writer at a time. There, the first
transaction makes the decision and reserves all the quota, and the items are then queued in parts, between which others
may write. Nothing runs until the last part is in, and a sweep goes on from wherever a crash left off.
"""

from __future__ import annotations

import time
from typing import Any

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger import audit, locks, quota
from papayya.ledger.models import AgentVersion, Item, Run
from papayya.site import reads
from recovery.cohorts.health import profiles_of
from recovery.cohorts.sampling import spread
from recovery.models import Preview
from replay.releases.admission.options import Options
from replay.releases.admission.planning import Plan
from replay.releases.admission.queueing import queue_redrives
from replay.releases.models import Release
from replay.releases.steering import lock, steer

PART = 1_000
ABANDONED_SECONDS = 5
_MANNER = ("latest", "include_superseded", "reuse_recorded", "effects", "allow_answers")
_BRAKES = ("min_recovered", "hold", "rate", "max_cost", "max_failures")


def release_preview(preview: Preview, options: Options, *, actor: str) -> tuple[Release, bool]:
    """The release, and whether it is new: a preview that was released before gives its first release."""
    profiles_of(preview)  # it opens records, which must not wait under the lock
    admit = _admit_in_parts if connection.vendor == "sqlite" and preview.total > PART else _admit_at_once
    try:
        new = None if Release.objects.filter(preview=preview).exists() else admit(preview, options, actor)
    except IntegrityError:  # the constraints stand behind the lock
        message = "Another release took some of these items at the same moment. Nothing was released; try again."
        raise Refused(message, code="conflict", status=409) from None
    return _queue_the_rest(new or Release.objects.get(preview=preview)), new is not None


def resume_abandoned() -> None:
    for release in Release.objects.filter(admitting__at__lt=time.time() - ABANDONED_SECONDS):
        _queue_the_rest(release)


@transaction.atomic
def _admit_at_once(preview: Preview, options: Options, actor: str) -> Release | None:
    locks.lock_admission(preview.project)
    if Release.objects.filter(preview=preview).exists():
        return None
    plan = Plan.of(preview, options)
    release = _create(plan, actor)
    release.released = queue_redrives(plan, release, plan.releasable(), first=_canary(plan))
    _describe(release, plan, plan.skipped(release), plan.versions(_sources(release)))
    _accept(release, plan)
    steer(release)
    return release


def _admit_in_parts(preview: Preview, options: Options, actor: str) -> Release | None:
    reads.lift_limit()
    plan = Plan.of(preview, options)
    skipped, versions, canary = plan.skipped(), plan.versions(plan.releasable()), _canary(plan)
    with transaction.atomic():
        if Release.objects.filter(preview=preview).exists():
            return None
        release = _create(plan, actor)
        release.released = sum(version["items"] for version in versions)
        _describe(release, plan, skipped, versions)
        _accept(release, plan)
        queued = queue_redrives(plan, release, plan.releasable().filter(pk__among=canary))
        current = [version.pk for version in plan.current.values()]
        release.admitting = {"versions": current, "after": 0, "queued": queued, "at": time.time()}
        release.save()
    return release


def _queue_the_rest(release: Release) -> Release:
    while release.admitting:
        with transaction.atomic():
            release = lock(release)
            if release.admitting:  # or else another has just finished it
                _queue_a_part(release, release.admitting)
                steer(release)
    return release


def _queue_a_part(release: Release, progress: dict[str, Any]) -> None:
    """Each item is judged as its part is queued, so one that was triaged or taken meanwhile is left out."""
    current = {version.agent_id: version for version in AgentVersion.objects.filter(pk__in=progress["versions"])}
    plan = Plan(release.preview, Options(**{name: getattr(release, name) for name in _MANNER}), current)
    members = release.preview.members.filter(item__gt=progress["after"]).order_by("item_id")
    if keys := list(members.values_list("item", flat=True)[:PART]):
        part = plan.releasable().filter(pk__among=keys)
        queued = queue_redrives(plan, release, part, most=release.released - progress["queued"])
        progress.update(after=keys[-1], queued=progress["queued"] + queued, at=time.time())
        return
    release.admitting = None
    if left_out := release.released - progress["queued"]:
        assert release.run.usage
        quota.give_back(release.run.usage, left_out)
        release.released -= left_out
        release.canary = min(release.canary, release.released)
        _describe(release, plan, plan.skipped(release), plan.versions(_sources(release)))


def _create(plan: Plan, actor: str) -> Release:
    project = plan.preview.project
    return Release.objects.create(
        project=project,
        preview=plan.preview,
        run=Run.objects.create(project=project, origin=Item.Origin.RELEASE, started_at=timezone.now()),
        created_by=actor,
        doubts=True,
        **{name: getattr(plan.options, name) for name in (*_MANNER, *_BRAKES)},
    )


def _canary(plan: Plan) -> list[int]:
    return spread(plan.releasable(), plan.options.canary) if plan.options.canary else []


def _sources(release: Release) -> QuerySet[Item]:
    return Item.objects.filter(releases__release=release)


def _describe(release: Release, plan: Plan, skipped: dict[str, int], versions: list[dict[str, Any]]) -> None:
    release.skipped, release.versions, release.notes = skipped, versions, plan.notes(versions, skipped)


def _accept(release: Release, plan: Plan) -> None:
    """Reserve the quota, or refuse."""
    preview, options, project = plan.preview, plan.options, release.project
    if not release.released:
        nothing = "Nothing was released." if preview.total else "No item matches, so nothing was released."
        raise Refused(
            "\n".join([nothing, *release.notes]),
            code="nothing_to_release",
            status=409,
            cohort_total=preview.total,
            **{f"skipped_{cause}": number for cause, number in release.skipped.items()},
        )
    release.run.usage = quota.reserve(project, release.released)
    release.run.save()
    release.canary = min(options.canary, release.released)
    release.gated = bool(release.canary or options.hold)
    Preview.objects.filter(pk=preview.pk).update(expires_at=None)
    audit.note(
        project, release.created_by, "release.admit", release, released=release.released, versions=release.versions
    )
