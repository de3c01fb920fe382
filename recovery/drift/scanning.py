"""A scan folds a project's new items into its baselines and episodes, a stretch at a time.

The reading and the folding take no lock. A stretch is saved only if the cursor's revision is still the one that it
started from, so scans may overlap or be killed, and each item still counts exactly once.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from papayya.core.record import OUTPUT
from papayya.ledger.models import Project, Sequence
from recovery.drift import episode_rows, notices, reading
from recovery.drift.detector.watchers import Seen
from recovery.drift.models import Cursor
from recovery.drift.notices import Swap
from recovery.drift.reading import Arrival
from recovery.drift.store import Store


@dataclass
class Scanned:
    items: int = 0
    behind: int = 0  # items that had finished when the scan began, and that it left for the next scan
    opened: int = 0
    closed: int = 0
    notices: int = 0


def scan(project: Project, *, seconds: float | None = None, give_way: bool = False) -> Scanned:
    """Scan what has finished so far. With `seconds`, stop after the stretch that uses them up.

    With `give_way`, stop on finding that another scan is at work, and leave the rest to that one.
    """
    started, scanned = time.monotonic(), Scanned()
    last = Sequence.objects.filter(project=project).values_list("last", flat=True).first() or 0
    cursor = Cursor.objects.get_or_create(project=project)[0]
    if cursor.sequence >= last:
        Cursor.objects.filter(project=project).update(scanned_at=timezone.now())
    while cursor.sequence < last:
        if not _scan_stretch(project, cursor, last, scanned) and give_way:
            return scanned
        cursor.refresh_from_db()
        if seconds is not None and time.monotonic() - started >= seconds:
            break
    scanned.behind = max(0, last - cursor.sequence)
    return scanned


def _scan_stretch(project: Project, cursor: Cursor, last: int, scanned: Scanned) -> bool:
    stretch = reading.read(project, cursor.sequence, last)
    tenants = stretch.tenants()
    stores: dict[int, Store] = {}
    swaps: list[Swap] = []
    for arrival in stretch.arrivals():
        if arrival.agent not in stores:
            stores[arrival.agent] = Store(arrival.agent, tenants)
        swaps += _fold(stores[arrival.agent], arrival)
    writes = [store.writes() for store in stores.values()]
    episodes = [
        episode_rows.row_of(project, agent, label, live, cursor.sequence, stretch.through)
        for agent, store in stores.items()
        for label, live in store.episodes()
    ]
    with transaction.atomic():
        unchanged = Cursor.objects.filter(project=project, revision=cursor.revision)
        if not unchanged.update(sequence=stretch.through, revision=F("revision") + 1, scanned_at=timezone.now()):
            return False
        for rows in writes:
            rows.save()
        for episode in episodes:
            opened, closed = episode_rows.record(episode)
            scanned.opened += opened
            scanned.closed += closed
        scanned.notices += notices.record(project, swaps)
    scanned.items += stretch.through - cursor.sequence
    return True


def _fold(store: Store, arrival: Arrival) -> list[Swap]:
    swaps = []
    seen: Seen | None = None
    raised = ""
    for label, sample in arrival.samples.items():
        step = sample.steps[-1]
        # The return value of the step before, or its exception on the way out, makes one episode and not two.
        repeats = label == OUTPUT and (step.echo or (raised and raised == step.error_type))
        raised = step.error_type
        watcher = store.watcher(label, declares=bool(sample.profile.declared))
        seen = watcher.observe(sample, seen if repeats else None) if watcher else None
        history = watcher.model_history if watcher and label in arrival.models else None
        if history is not None and (before := history.replaced_by(sample.model, sample.version)):
            swaps.append(Swap(arrival.agent, sample.version, before, sample.model, sample.sequence))
    return swaps
