"""Leaving out a re-drive that has gone stale between admission and its start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db.models import QuerySet

from papayya.ledger import audit, quota
from papayya.runner import jobs
from papayya.runner.models import Job
from replay.releases.models import Member, Release, holds_of
from replay.releases.steering import return_to_triage, steer
from replay.releases.superseding import OVERTAKEN, superseded


def skip_superseded(keys: Sequence[int], **signal: Any) -> list[int]:
    """Cancel those of the claimed re-drives whose sources are superseded by now, and return their keys.

    The caller holds the lock under which records are written, so no newer item can arrive unseen meanwhile.
    """
    by_release = defaultdict(list)
    for release_key, redrive in _stale().filter(redrive__among=keys):
        by_release[release_key].append(redrive)
    if not by_release:
        return []
    for release in Release.objects.filter(pk__in=by_release).order_by("pk").select_for_update(no_key=True):
        _skip(release, by_release[release.pk])
    return [redrive for redrives in by_release.values() for redrive in redrives]


@cache  # building this query takes longer than running it
def _stale() -> QuerySet[Member, tuple[int, int]]:
    members = Member.objects.filter(holds_of("source", superseded()), release__include_superseded=False)
    return members.values_list("release", "redrive")


def _skip(release: Release, redrives: list[int]) -> None:
    count = jobs.cancel(Job.objects.filter(pk__among=redrives))
    members = Member.objects.filter(redrive__among=redrives)
    return_to_triage(members)
    members.update(verdict=Member.Verdict.CANCELLED, reason=OVERTAKEN)
    if release.run.usage:
        quota.give_back(release.run.usage, count)
    release.cancelled += count
    release.in_flight -= count
    release.skipped["superseded"] = release.skipped.get("superseded", 0) + count
    audit.note(release.project, audit.SYSTEM, "release.skip", release, superseded=count)
    steer(release)
