"""Rebuild outcomes, facts and costs from the stored records."""

from __future__ import annotations

from collections.abc import Iterator

from django.db import transaction

from papayya.core.grading import GRADER_VERSION
from papayya.ledger import bulk, locks
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Item, ItemRecord, Project
from papayya.ledger.recording.derived import make_entry, write_steps
from papayya.ledger.tagging import write_tags


def regrade(
    project: Project, *, after: int = 0, stale_only: bool = False, batch: int = 200
) -> Iterator[tuple[int, int, int]]:
    """Commit a batch at a time, and yield its last key, its size, and how many outcomes or reasons changed."""
    records = ItemRecord.objects.filter(item__project=project, item__state=Item.State.FINISHED)
    if stale_only:
        records = records.filter(item__grader__lt=GRADER_VERSION)
    while True:
        with transaction.atomic():
            locks.lock_items(project)
            pricer, entries, changed = Pricer(project), [], 0
            for stored in records.filter(pk__gt=after).select_related("item").order_by("pk")[:batch]:
                entry = make_entry(stored.load(), pricer)
                entry.pk, entry.agent_pk = stored.pk, stored.item.agent_id
                changed += (entry.grade.outcome, entry.grade.reason) != (stored.item.outcome, stored.item.reason)
                entries.append(entry)
            if not entries:
                return
            write_steps(entries, replacing=[entry.pk for entry in entries])
            bulk.update_rows(Item, [entry.columns() | {"id": entry.pk} for entry in entries])
            write_tags({entry.pk: entry.record for entry in entries}, replacing=[entry.pk for entry in entries])
        after = entries[-1].pk
        yield after, len(entries), changed
