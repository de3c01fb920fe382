"""Delivering results to the user's own code. Each is offered until it is acknowledged, so none is missed."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet, Value
from django.db.models.lookups import Exact
from django.utils import timezone

from papayya.core import record as rec
from papayya.ledger import audit
from papayya.ledger.models import Agent, ItemRecord, Project
from replay.releases.models import Member, Release, holds_of
from replay.releases.superseding import superseded

Verdict = Member.Verdict
GOOD = (Verdict.RECOVERED, Verdict.STILL_OK)
JUDGED = (*GOOD, Verdict.STILL_NOT_OK, Verdict.NEWLY_BROKEN, Verdict.NEEDS_REVIEW)


def waiting(
    project: Project, *, release: Release | None = None, agent: Agent | None = None, verdict: str | None = None
) -> QuerySet[Member]:
    """A result whose source has been superseded since is withheld: writing it would undo the newer one."""
    releases = project.releases.filter(**{"pk": release.pk} if release else {})
    members = Member.objects.filter(
        holds_of("redrive", Q(purged_at=None, **{"agent": agent} if agent else {})),
        release__in=releases,
        verdict__in=[verdict] if verdict else GOOD,
        applied_at=None,
    )
    return members.filter(Q(release__in=releases.filter(include_superseded=True)) | holds_of("source", ~superseded()))


def unwritten(project: Project) -> QuerySet[Member]:
    """Recovered results that exist only here: their effects were deferred, and nobody has applied them."""
    return waiting(project, verdict=Verdict.RECOVERED).filter(release__effects=Release.Effects.DEFER)


def outputs(members: Sequence[Member]) -> dict[int, dict[str, Any]]:
    """By re-drive. What is not the agent's exact return value is never handed back as if it were."""
    found = {member.redrive_id: {"output": None, "output_problem": "none"} for member in members}
    for stored in ItemRecord.objects.filter(item__in=found).iterator(20):
        steps = stored.load()["steps"]
        step: Any = rec.holder(steps, -1) if steps else {}
        problem = step.get("output_loss") if "output" in step and "error" not in step else "none"
        found[stored.pk] = {"output": None if problem else step["output"], "output_problem": problem}
    return found


@transaction.atomic
def acknowledge(project: Project, ids: Sequence[uuid.UUID], *, actor: str) -> int:
    """Mark the results of these re-drives as applied. Returns how many were not marked before."""
    members = Member.objects.filter(
        redrive__project=project, redrive__uuid__in=ids, verdict__in=JUDGED, applied_at=None
    )
    fresh = dict(members.select_for_update(no_key=True, of=["self"]).order_by("pk").values_list("pk", "release__uuid"))
    Member.objects.filter(pk__in=fresh).update(applied_at=timezone.now())
    for release, count in Counter(fresh.values()).items():
        audit.note(project, actor, "release.applied", release, items=count)
    return len(fresh)


def progress(release: Release) -> dict[str, int]:
    """What has become of the release's recovered items. One that was purged before it was applied is in no count."""
    recovered = release.members.filter(verdict=Verdict.RECOVERED)
    kept = recovered.filter(holds_of("redrive", Q(purged_at=None)), applied_at=None)
    stale = Value(False) if release.include_superseded else holds_of("source", superseded())
    left = kept.aggregate(total=Count("pk"), stale=Count("pk", filter=Q(Exact(stale, True))))
    applied = recovered.exclude(applied_at=None).count()
    return {"not_applied": left["total"] - left["stale"], "applied": applied, "superseded": left["stale"]}
