"""Removing kept runs, with their archives and whatever other runs quote of them."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from papayya.ledger import audit
from replay.audits.models import SealedRun


@transaction.atomic
def purge(runs: QuerySet[SealedRun], *, actor: str) -> int:
    """Select `runs` by `item`, `item_name`, `tenant` or `created_at`. Deleting an item removes its own likewise."""
    chosen = list(runs.select_related("project").defer("report_text"))
    for run in chosen:
        audit.note(run.project, actor, "sealed_run.purge", run.uuid)
        run.delete()
    return len(chosen)


def remove_traces(instance: SealedRun, **signal: Any) -> None:
    storage, name = instance.archive.storage, str(instance.archive)
    transaction.on_commit(lambda: storage.delete(name), robust=True)
