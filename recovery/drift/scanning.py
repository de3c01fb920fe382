"""A scan folds a project's new items into its baselines and episodes, a stretch at a time.

The reading and the folding take no lock. A stretch is saved only if the cursor's revision is still the one that it
started from, so scans may overlap or be killed, and each item still counts exactly once.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F
from django.dispatch import Signal
from django.utils import timezone

from papayya.core.record import OUTPUT
from papayya.ledger.models import Project, Sequence
from recovery.drift.detector.agents import Detector
from recovery.drift.models import Cursor
from recovery.drift.scans import episode_rows, findings, notices, reading
from recovery.drift.scans.notices import Swap
from recovery.drift.scans.reading import Arrival
from recovery.drift.scans.store import Store
from recovery.drift.silence import arrivals, checking

project_scanned = Signal()  # with `project`, at the end of a scan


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
    started, now, scanned = time.monotonic(), timezone.now(), Scanned()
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
    if not scanned.behind:
        checking.check(project, now)
        while rows := findings.read(cursor):
            if not _scan_findings(project, cursor, rows, scanned) and give_way:
                break
            cursor.refresh_from_db()
            if seconds is not None and time.monotonic() - started >= seconds:
                scanned.behind = len(findings.read(cursor))
                break
    project_scanned.send(Project, project=project)
    return scanned


def _scan_stretch(project: Project, cursor: Cursor, last: int, scanned: Scanned) -> bool:
    stretch = reading.read(project, cursor.sequence, last)
    tenants = stretch.tenants()
    stores = {agent: Store(agent, tenants) for agent in stretch.agents()}
    detectors = {agent: store.detector() for agent, store in stores.items()}
    swaps = [swap for one in stretch.arrivals() for swap in _fold(stores[one.agent], detectors[one.agent], one)]
    large = {agent: watcher.own for agent, store in stores.items() if (watcher := store.watcher(OUTPUT))}
    heartbeats = arrivals.count(project, cursor.sequence, stretch.through, large)
    with _saving(project, cursor, stores, detectors, scanned, sequence=stretch.through) as is_saved:
        if is_saved:
            arrivals.save(heartbeats)
            scanned.notices += notices.record(project, swaps)
            scanned.items += stretch.through - cursor.sequence
    return is_saved


def _scan_findings(project: Project, cursor: Cursor, rows: list[Any], scanned: Scanned) -> bool:
    stores = {agent: Store(agent) for agent in dict.fromkeys(row["agent"] for row in rows)}
    detectors = {agent: store.detector() for agent, store in stores.items()}
    for agent, store in stores.items():
        findings.fold(store, detectors[agent], [row for row in rows if row["agent"] == agent])
    with _saving(project, cursor, stores, detectors, scanned, finding=rows[-1]["pk"]) as is_saved:
        return is_saved


@contextmanager
def _saving(
    project: Project,
    cursor: Cursor,
    stores: dict[int, Store],
    detectors: dict[int, Detector],
    scanned: Scanned,
    **to: int,
) -> Iterator[bool]:
    """Move the cursor and save what was learned, in one transaction. Gives False if another has moved it first."""
    writes = [store.writes(detectors[agent]) for agent, store in stores.items()]
    episodes = [
        episode_rows.row_of(project, agent, live, cursor.sequence, to.get("sequence", cursor.sequence))
        for agent, detector in detectors.items()
        for live in detector.changed
    ]
    with transaction.atomic():
        unchanged = Cursor.objects.filter(project=project, revision=cursor.revision)
        if is_first := bool(unchanged.update(revision=F("revision") + 1, scanned_at=timezone.now(), **to)):
            for rows in writes:
                rows.save()
            for episode in episodes:
                opened, closed = episode_rows.record(episode)
                scanned.opened += opened
                scanned.closed += closed
        yield is_first


def _fold(store: Store, detector: Detector, arrival: Arrival) -> Iterator[Swap]:
    if arrival.answers is not None:
        store.ledger.hear(arrival.sequence, arrival.tenant, arrival.answers)
    for label, visit in detector.observe(arrival.samples).items():
        sample, history = visit.sample, visit.watcher.model_history
        if label in arrival.models and (before := history.replaced_by(sample.model, sample.version)):
            yield Swap(arrival.agent, sample.version, before, sample.model, sample.sequence)
