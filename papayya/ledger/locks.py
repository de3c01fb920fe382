"""A project's two locks. Take them in this order, and before any row of its items. Both need a transaction.

SQLite has no row locks; there every transaction already holds the one write lock. A request that takes a lock is
a write of a settled size, so the time limit on reads no longer applies to it.
"""

from __future__ import annotations

from papayya.ledger.models import Project, Sequence
from papayya.site import reads


def lock_admission(project: Project) -> Project:
    """Held while work is admitted or its quota given back. Ingest goes on meanwhile. Returns the fresh row."""
    reads.lift_limit()
    return Project.objects.select_for_update(no_key=True).get(pk=project.pk)


def lock_items(project: Project) -> Sequence:
    """Held while records are written, which makes sequence numbers visible in order."""
    reads.lift_limit()
    return Sequence.objects.select_for_update().get_or_create(project=project)[0]
