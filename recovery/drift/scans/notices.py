"""A provider that starts to answer with another model."""

from __future__ import annotations

from typing import NamedTuple

from django.utils import timezone

from papayya.ledger.models import Item, Project
from recovery.drift import alerts
from recovery.drift.models import Notice

MOST_FOR_A_VERSION = 20


class Swap(NamedTuple):
    agent: int
    version: str
    before: str
    after: str
    sequence: int


def record(project: Project, swaps: list[Swap]) -> int:
    """Save and announce those that are new, and return how many that is."""
    known: dict[tuple[int, str], set[str]] = {}
    saved = 0
    for agent, version, before, after, sequence in swaps:
        if (agent, version) not in known:
            known[agent, version] = set(
                Notice.objects.filter(agent=agent, version=version).values_list("after", flat=True)
            )
        models = known[agent, version]
        if after not in models and len(models) < MOST_FOR_A_VERSION:
            models.add(after)
            item = Item.objects.filter(project=project, sequence=sequence).first()
            at = item.created_at if item else timezone.now()
            notice = Notice.objects.create(
                project=project, agent_id=agent, version=version, before=before, after=after, first_item=item, at=at
            )
            alerts.noticed(notice)
            saved += 1
    return saved
