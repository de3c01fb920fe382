"""Leaving out a re-drive that has gone stale between admission and its start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from papayya.ledger import audit, quota
from papayya.ledger.models import Item
from papayya.runner import jobs
from papayya.runner.models import Job
from replay.releases.models import Member, Release
from replay.releases.steering import return_to_triage, steer
from replay.releases.superseding import OVERTAKEN, superseded


def skip_superseded(keys: Sequence[int], **signal: Any) -> list[int]:
    """Cancel those of the claimed re-drives whose sources are superseded by now, and return their keys.

    The caller holds the lock under which records are written, so no newer item can arrive unseen meanwhile.
    """
    sources = Item.objects.filter(pk__among=keys).values("replayed_from")
    stale = list(Item.objects.filter(superseded(), pk__in=sources).values_list("pk", flat=True))
    if not stale:
        return []
    by_release = defaultdict(list)
    members = Member.objects.filter(redrive__among=keys, source__among=stale, release__include_superseded=False)
    for release_key, redrive in members.values_list("release", "redrive"):
        by_release[release_key].append(redrive)
    for release in Release.objects.filter(pk__in=by_release).order_by("pk").select_for_update(no_key=True):
        _skip(release, by_release[release.pk])
    return [redrive for redrives in by_release.values() for redrive in redrives]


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
