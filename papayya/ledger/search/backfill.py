"""Making stored items searchable, newest first. It adds their traits, tags and documents, and changes no outcome."""

from __future__ import annotations

from collections.abc import Iterator

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from papayya.core.grading import grade
from papayya.ledger import bulk, locks
from papayya.ledger.counts import tallies
from papayya.ledger.models import Backfill, Item, ItemRecord, Project, SearchDocument, Shape, Step
from papayya.ledger.recording import shapes
from papayya.ledger.search import index
from papayya.ledger.tagging import write_tags

_BATCH = 200


def waiting() -> QuerySet[Item]:
    """It looks each item up by key. With joins, PostgreSQL would read past all that is done to find each batch."""
    version = Coalesce(Subquery(SearchDocument.objects.filter(item=OuterRef("pk")).values("version")), 0)
    record = Subquery(ItemRecord.objects.filter(item=OuterRef("pk")).values("pk"))
    items = Item.objects.filter(state=Item.State.FINISHED, purged_at=None).alias(indexed=version, stored=record)
    return items.filter(indexed__lt=index.VERSION, stored__isnull=False)


def backfill(below: int | None = None) -> Iterator[int]:
    """Commit a batch at a time, and yield its size."""
    while rows := list(_below(below).order_by("-pk").values_list("pk", "project")[:_BATCH]):
        below = rows[-1][0]
        for project in Project.objects.filter(pk__in={project for _, project in rows}):
            _index(project, [pk for pk, own in rows if own == project.pk])
        Backfill.objects.filter(below__gt=below).update(below=below)
        yield len(rows)
    Backfill.objects.all().delete()


def _below(key: int | None) -> QuerySet[Item]:
    return waiting() if key is None else waiting().filter(pk__lt=key)


def _index(project: Project, keys: list[int]) -> None:
    """Records are read before the lock is taken, so any that has been written or purged since is left alone."""
    read = {}
    for row in ItemRecord.objects.filter(item__among=keys).iterator(10):
        record = row.load()
        read[row.pk] = grade(record).steps, index.columns_of(record), {"tags": record.get("tags")}
    with transaction.atomic():
        locks.lock_items(project)
        agents = dict(waiting().filter(pk__among=list(read)).select_for_update(of=["self"]).values_list("pk", "agent"))
        columns = ("pk", "item", "position", "shape", "variants")
        steps = list(Step.objects.filter(item__among=list(agents)).values_list(*columns, named=True))
        known = Shape.objects.select_related("layout").in_bulk({step.shape for step in steps})
        facts, by_item = [], {pk: list[shapes.Stored]() for pk in agents}
        for step in steps:
            old, new = known[step.shape].facts(variants=step.variants), read[step.item][0][step.position]
            old.paths, old.marks = new.paths | old.paths, new.marks
            facts.append((agents[step.item], old))
        interned = list(zip(steps, shapes.intern(facts), strict=True))
        for step, stored in interned:
            by_item[step.item].append(stored)
        tallies.forget(agents)
        bulk.update_rows(Step, [{"id": step.pk, **stored._asdict()} for step, stored in interned])
        bulk.update_rows(Item, [{"id": pk, "outline": shapes.outline(own)} for pk, own in by_item.items()])
        write_tags({pk: read[pk][2] for pk in agents}, replacing=list(agents))
        index.write({pk: read[pk][1] for pk in agents}, replacing=list(agents))
