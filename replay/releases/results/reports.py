"""What a release did: its totals, the paths that changed, and each item's diff."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from papayya.core.diffing import CUT, diff_steps
from papayya.core.errors import Refused, not_found
from papayya.core.text import identifier
from papayya.ledger.lookup import find_by_prefix, find_item
from papayya.ledger.models import ItemRecord, Project
from papayya.ledger.totals import total_cost
from papayya.runner import workers
from replay.releases.models import Member, Release
from replay.releases.superseding import OVERTAKEN

MOST_PATHS = 100


def find_release(project: Project, reference: str) -> Release:
    """By its id, or a unique prefix of it."""
    return find_by_prefix(project.releases.all(), reference, "release", "papayya releases list")


def find_member(release: Release, reference: str) -> Member:
    """By the `item_id` or id of its source, or by the id of its re-drive."""
    members = release.members.select_related("source", "redrive")
    named = list(members.filter(source__item_id=identifier(reference, "The id"))[:2])
    if len(named) > 1:
        message = f'Several items of this release are named "{reference}". Give the id of one.'
        raise Refused(message, code="ambiguous_item", status=409)
    if named:
        return named[0]
    item = find_item(release.project, reference, or_gone=True)
    if member := members.filter(Q(source=item) | Q(redrive=item)).first():
        return member
    raise not_found(f'"{reference}" is not part of release {release}.')


def for_listing(members: QuerySet[Member]) -> QuerySet[Member]:
    return members.select_related("source", "redrive__agent", "redrive__version")


def verdict_counts(release: Release) -> dict[str, int]:
    found = dict(release.members.order_by().values_list("verdict").annotate(Count("pk")))
    return {verdict: found.get(verdict, 0) for verdict in Member.Verdict.values}


def overtaken(release: Release) -> int:
    """How many of the cancelled items were skipped at their start, because they had been superseded."""
    return (
        release.members.filter(verdict=Member.Verdict.CANCELLED, reason=OVERTAKEN).count() if release.cancelled else 0
    )


def costs(release: Release) -> dict[str, int | None]:
    """Of the items that have run, so that before and after compare like with like."""
    ran = release.members.exclude(after_outcome="")
    before, before_unpriced = total_cost(ran, "before_cost", "before_unpriced")
    after, unpriced = total_cost(ran, "after_cost", "after_unpriced")
    return {"before_cost": before, "before_unpriced": before_unpriced, "after_cost": after, "unpriced": unpriced}


def reuse(release: Release) -> dict[str, int | None]:
    """The model calls that `reuse_recorded` answered from the sources, and what they would have cost."""
    members = release.members.filter(reused__gt=0) if release.reuse_recorded else release.members.none()
    saved, unpriced = total_cost(members, "saved", "saved_unpriced")
    return {"calls": members.aggregate(calls=Sum("reused"))["calls"] or 0, "saved": saved, "unpriced": unpriced}


def no_worker(release: Release) -> list[str]:
    versions = [(entry["agent"], entry["version"]) for entry in release.versions]
    return workers.unattended(release.project, versions) if release.pending else []


def changes_by_path(release: Release) -> dict[str, Any]:
    """In how many items each path changed, commonest first."""
    tally: Counter[tuple[str, str, str]] = Counter()
    groups = release.members.exclude(changes="").order_by().values_list("changes").annotate(Count("pk"))
    for changes, items in groups.iterator():
        for label, path, change in json.loads(changes):
            tally[label, path, change] += items
    undercounted = tally.pop(CUT, 0)
    commonest = sorted(tally.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_PATHS]
    listed = [{"step": label, "path": path, "change": change, "items": n} for (label, path, change), n in commonest]
    return {"of": release.done, "changes": listed, "total": len(tally), "undercounted": undercounted}


def step_diff(member: Member) -> list[dict[str, Any]]:
    """Empty until the re-drive has run, and once either side is purged."""
    records = ItemRecord.objects.in_bulk([member.source_id, member.redrive_id])
    if not member.after_outcome or member.purged or len(records) < 2:
        return []
    return diff_steps(records[member.source_id].load(), records[member.redrive_id].load())
