"""The feed of items that need a person, and what that person can do about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet, Subquery

from papayya.ledger import audit
from papayya.ledger.models import Item, Project
from recovery.cohorts.previews import save_preview
from recovery.cohorts.selection import Cohort, select
from recovery.models import Preview
from recovery.standing import SET_ASIDE, as_sources, attempts, untriaged

ACTIONS = {"acknowledge": Item.Triage.ACKNOWLEDGED, "dismiss": Item.Triage.DISMISSED, "reopen": Item.Triage.OPEN}
_NAMED_IN_THE_LOG = 20
BY_NAME = "by name"  # the term `picked` of a preview whose rows were ticked one by one


def feed(project: Project, terms: Mapping[str, Any]) -> QuerySet[Item]:
    """Unlike a written predicate, the feed holds flagged items, and the re-drives that ended not ok."""
    return select(project, terms, feed=True).items


@transaction.atomic
def preview_picked(project: Project, items: QuerySet[Item], *, by_name: bool, flagged: bool, actor: str) -> Preview:
    """A preview of rows of the feed, in which each re-drive gives way to the source that it stands for."""
    terms = {"picked": BY_NAME if by_name else True, "outcome": "any", "include_triaged": True}
    preview = save_preview(
        Cohort(project, as_sources(items), terms | ({"flagged": True} if flagged else {})), actor=actor
    )
    if not preview.items.exclude(untriaged(project)).exists():  # so one that is triaged from now on is skipped
        del preview.terms["include_triaged"]
        preview.save(update_fields=["terms"])
    return preview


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


def reopen_flagged(project: Project, keys: Sequence[int], actor: str, **signal: Any) -> None:
    """Whoever set these items aside had not seen the flags that have just been recorded on them."""
    latest = Subquery(attempts().values("pk")[:1])
    sources = as_sources(Item.objects.filter(pk__in=keys)).annotate(latest=latest)
    pairs = sources.filter(Q(pk__in=keys) | Q(latest__in=keys)).values_list("pk", "latest")
    released = [source for source, redrive in pairs if redrive]
    marked = Item.objects.filter(triage__in=SET_ASIDE)
    # A source that has been released stands as its latest re-drive does.
    marked.filter(pk__in=released).update(triage=Item.Triage.REPLAYED)
    triage(project, marked.filter(pk__in=[redrive or source for source, redrive in pairs]), "reopen", actor=actor)
