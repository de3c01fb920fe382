"""The feed of items that need a person, and what that person can do about them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from papayya.ledger import audit
from papayya.ledger.models import Item, Project
from recovery.cohorts.selection import select

ACTIONS = {"acknowledge": Item.Triage.ACKNOWLEDGED, "dismiss": Item.Triage.DISMISSED, "reopen": Item.Triage.OPEN}
_NAMED_IN_THE_LOG = 20


def feed(project: Project, terms: Mapping[str, Any]) -> QuerySet[Item]:
    """Unlike a written predicate, the feed holds flagged items, and the re-drives that ended not ok."""
    return select(project, terms, feed=True).items


@transaction.atomic
def triage(project: Project, items: QuerySet[Item], action: str, *, actor: str) -> int:
    """Returns how many items changed. One that has not finished, or is already so marked, does not."""
    changing = Item.objects.filter(project=project, pk__in=items.values("pk"), state=Item.State.FINISHED)
    changing = changing.exclude(triage=ACTIONS[action])
    named = [str(id) for id in changing.values_list("uuid", flat=True)[:_NAMED_IN_THE_LOG]]
    changed = changing.update(triage=ACTIONS[action])
    if changed:
        subject = named[0] if changed == 1 else f"{changed:,} items"
        audit.note(project, actor, f"triage.{action}", subject, count=changed, first=named)
    return changed
