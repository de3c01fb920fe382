"""Workers take leases on a version, and claim its jobs. They share its `concurrency` as slots, so it is a true limit.

Every change is made under `locks.lock_items`, and renews the lease. A worker that had to wait for that lock is
therefore ahead of any sweep that would end its lease.
"""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from papayya.core import limits
from papayya.core.record import Error, Record
from papayya.ledger import locks
from papayya.ledger.models import AgentVersion, Item, ItemRecord, Project
from papayya.ledger.recording import ingest
from papayya.runner import cancelling, jobs
from papayya.runner.models import WAITING, Job, WorkerLease
from papayya.sdk.executor.child import failed_record
from papayya.sdk.work import Work, input_of

# Sent with claimed re-drives: `works` to add to, and the records of their `sources`, both by the re-drive's key.
redrives_claimed = Signal()
# Sent before that, under `locks.lock_items`, with their `keys`. A receiver returns the keys that it has cancelled.
redrives_starting = Signal()

LEASE_SECONDS = settings.LEASE_SECONDS
MOST_ATTEMPTS = 5
_CLAIM_BYTES = 32 * limits.MIB
_RECORDED_AT_ONCE = {"postgresql": 500, "sqlite": 150}  # on SQLite, every other writer waits meanwhile
_ASK_AGAIN_SECONDS = 0.2  # for a worker that waits for another to give up a slot
_LOST: Error = {
    "type": "WorkerLost",
    "category": "code",
    "message": f"A worker was lost on each of this item's {MOST_ATTEMPTS} attempts. Check the workers' logs.",
}
_GONE: Error = {"type": "InputGone", "category": "code", "message": "The record that held the input was deleted."}


class Lease:
    """A worker's slots in a version, and the jobs that it has claimed. This is `drain.Queue` on the database."""

    def __init__(self, row: WorkerLease, seconds: float | None = None) -> None:
        self.version, self.token, self.capacity, self.slots = row.version, row.token, row.capacity, row.slots
        self.seconds = seconds or LEASE_SECONDS
        self.renew_seconds = self.seconds / 6
        self.most = 20  # items in the next claim or transaction, by the size of the last ones
        self._project = row.version.agent.project
        self._row = WorkerLease.objects.filter(token=row.token)
        self._mine = Job.objects.filter(lease=row.token)
        self._cut_short = False  # the last claim left items that are due

    @classmethod
    def take(
        cls, version_pk: int, seconds: float | None = None, capacity: int | None = settings.AGENT_THREADS
    ) -> Lease | None:
        """None if the version has all the workers that it can use. With no `capacity`, if it has any."""
        found = AgentVersion.objects.filter(pk=version_pk)
        version = found.select_related("agent__project").get()
        with transaction.atomic():
            locks.lock_items(version.agent.project)
            _end(version.agent.project, _expired().filter(version=version))
            if not jobs.open_versions(found).exists() or (capacity is None and version.leases.exists()):
                return None
            return cls(version.leases.create(capacity=capacity, expires_at=_in(seconds or LEASE_SECONDS)), seconds)

    def claim(self, limit: int) -> list[Work]:
        with transaction.atomic():
            locks.lock_items(self._project)
            won = self._first_due(min(limit, self.most)) if self._rebalance() else []
            Job.objects.filter(pk__among=won).update(lease=self.token, attempts=F("attempts") + 1)
            answers: Any = redrives_starting.send(Item, keys=won) if won else []
            self._mark_running()
        skipped = {pk for _, keys in answers for pk in keys}
        self._cut_short = len(won) == self.most or bool(skipped)
        works, gone, size = _works([pk for pk in won if pk not in skipped])
        if works:
            self.most = max(1, min(limits.BATCH_ITEMS, _CLAIM_BYTES * len(works) // size))
        if gone:
            self.record([_without_input(work) for work in gone])
            self._cut_short = True
        return works

    def next_due(self) -> float | None:
        if self._cut_short:
            return 0.0
        if not self.slots:
            return _ASK_AGAIN_SECONDS if jobs.waiting().filter(version=self.version).exists() else None
        return jobs.seconds_until_due([self.version.pk])

    def renew(self) -> bool:
        with transaction.atomic():
            locks.lock_items(self._project)
            self._rebalance()
            self._mark_running()
            return self._row.exists()

    def wind_down(self) -> None:
        self.capacity = self.capacity and 0

    def record(self, records: list[Record]) -> None:
        size = min(self.most, _RECORDED_AT_ONCE[connection.vendor])
        for start in range(0, len(records), size):
            ingest.finish(self._project, self._renewing(records[start : start + size]), self._complete)

    def give_back(self, ids: list[str]) -> None:
        """It does not count as an attempt."""
        with transaction.atomic():
            locks.lock_items(self._project)
            keys = list(Item.objects.filter(project=self._project, uuid__among=ids).values_list("pk", flat=True))
            _requeue(self._mine.filter(pk__among=keys), attempts=F("attempts") - 1)

    def end(self) -> None:
        """What is still claimed has used an attempt."""
        with transaction.atomic():
            locks.lock_items(self._project)
            _end(self._project, self._row)

    def _rebalance(self) -> bool:
        """Renew, and move towards a fair share of the slots. Returns whether the worker may claim more.

        A slot is given up only once the worker holds no item for it, so the limit holds whenever the worker hears.
        """
        columns = ("token", "capacity", "slots", "version__concurrency")
        leases = {token: rest for token, *rest in self.version.leases.order_by("pk").values_list(*columns)}
        if self.token not in leases:
            return False
        _, slots, concurrency = leases[self.token]
        if self.capacity is None:
            self.slots = fair = concurrency
        else:
            capacities = {token: capacity or 0 for token, (capacity, *_) in leases.items()}
            fair = fair_shares(concurrency, capacities | {self.token: self.capacity})[self.token]
            unused = concurrency - sum(slots for _, slots, _ in leases.values())
            holding = self._mine.count() if fair < slots else 0
            self.slots = max(min(fair, slots + max(0, unused)), min(slots, holding))
        self._row.update(capacity=self.capacity, slots=self.slots, expires_at=_in(self.seconds))
        return 0 < self.slots <= fair

    def _first_due(self, limit: int) -> list[int]:
        """Runs come first, then paced re-drives, and then the others."""
        runs, paced, unpaced = self._waiting
        due: list[int] = []
        for keys in (runs, paced.filter(not_before__lte=timezone.now()), unpaced):
            if len(due) < limit:
                due += keys[: limit - len(due)]
        return due

    @cached_property
    def _waiting(self) -> tuple[QuerySet[Job, int], ...]:
        """Kept, since building these queries takes longer than running them."""
        waiting = Job.objects.filter(WAITING, version=self.version).order_by("not_before", "item_id")
        keys = waiting.values_list("pk", flat=True)
        redrives = keys.filter(priority=Job.Priority.REDRIVE)
        return keys.filter(priority=Job.Priority.RUN, not_before=None), redrives, redrives.filter(not_before=None)

    def _mark_running(self) -> None:
        """Only the items that have a slot. Those claimed early mostly finish first, and are spared the write."""
        started = list(self._mine.order_by("item_id").values_list("pk", flat=True)[: self.slots])
        Item.objects.filter(pk__among=started, state=Item.State.QUEUED).update(state=Item.State.RUNNING)

    def _renewing(self, records: list[Record]) -> Iterator[Record]:
        """Grading many long records may take longer than the lease lasts."""
        renewed = time.monotonic()
        for record in records:
            if time.monotonic() - renewed > self.renew_seconds:
                self.renew()
                renewed = time.monotonic()
            yield record

    def _complete(self, keys: Sequence[int]) -> Collection[int]:
        self._row.update(expires_at=_in(self.seconds))
        return _dequeue(self._mine, keys)


def fair_shares(slots: int, capacities: Mapping[uuid.UUID, int]) -> dict[uuid.UUID, int]:
    """Equal shares, except that what one worker cannot use goes to the others. Earlier workers get any remainder."""
    shares: dict[uuid.UUID, int] = {}
    for token in sorted(capacities, key=capacities.__getitem__):
        shares[token] = min(capacities[token], math.ceil(slots / (len(capacities) - len(shares))))
        slots -= shares[token]
    return shares


def requeue_expired() -> None:
    for project in Project.objects.filter(pk__in=_expired().values("version__agent__project")):
        with transaction.atomic():
            locks.lock_items(project)
            _end(project, _expired().filter(version__agent__project=project))


def expire_all() -> None:
    """End the lease of every worker of the server, without waiting for it to run out."""
    WorkerLease.objects.filter(version__in=jobs.deployed()).update(expires_at=_in(-1))


def _expired() -> QuerySet[WorkerLease]:
    return WorkerLease.objects.filter(expires_at__lt=timezone.now())


def _in(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def _end(project: Project, leases: QuerySet[WorkerLease]) -> None:
    for lease in list(leases):
        orphans = Job.objects.filter(lease=lease.token)
        works, gone, _ = _works(list(orphans.filter(attempts__gte=MOST_ATTEMPTS).values_list("pk", flat=True)))
        if failures := [failed_record(work, _LOST) for work in works] + [_without_input(work) for work in gone]:
            ingest.finish(project, failures, partial(_dequeue, orphans))
        _requeue(orphans)
        lease.delete()


def _requeue(claimed: QuerySet[Job], **changes: Any) -> None:
    keys = list(claimed.values_list("pk", flat=True))
    Item.objects.filter(pk__among=keys).exclude(state=Item.State.QUEUED).update(state=Item.State.QUEUED)
    Job.objects.filter(pk__among=keys).update(lease=None, **changes)
    cancelling.cancel_returned(keys)


def _dequeue(claimed: QuerySet[Job], keys: Sequence[int]) -> set[int]:
    """Delete the jobs of those of `keys` that are still among `claimed`, and return their keys."""
    held = set(claimed.values_list("pk", flat=True)).intersection(keys)
    Job.objects.filter(pk__among=held).delete()
    return held


def _works(pks: list[int]) -> tuple[list[Work], list[Work], int]:
    """The items that have an input, those that have lost it, and the size of the records that were read."""
    if not pks:
        return [], [], 0
    columns = ("pk", "uuid", "agent__name", "version__name", "item_id", "tenant", "origin", "replayed_from")
    rows = {row["pk"]: row for row in Item.objects.filter(pk__among=pks).values(*columns)}
    # A re-drive has no record until it finishes; its input is in the record of its source.
    holders = {pk: row["replayed_from"] or pk for pk, row in rows.items()}
    records: dict[int, Record] = {}
    size = 0
    for stored in ItemRecord.objects.filter(item__among=holders.values()).iterator(100):
        records[stored.pk] = stored.load()
        size += stored.size or len(stored.plain)
    works: dict[int, Work] = {}
    gone: list[Work] = []
    for pk in pks:
        row = rows[pk]
        work: Work = {
            "id": str(row["uuid"]),
            "agent": row["agent__name"],
            "agent_version": row["version__name"],
            "item_id": row["item_id"] or None,
            "partition_key": row["tenant"] or None,
            "input": None,
            "mode": "redrive" if row["origin"] == Item.Origin.RELEASE else "live",
        }
        if records.get(holders[pk], {}).keys() & {"input", "input_ref"}:
            works[pk] = work | input_of(records[holders[pk]])
        else:
            gone.append(work)
    if redrives := {pk: work for pk, work in works.items() if work["mode"] == "redrive"}:
        redrives_claimed.send(Item, works=redrives, sources={pk: records[holders[pk]] for pk in redrives})
    return list(works.values()), gone, size


def _without_input(work: Work) -> Record:
    record = failed_record(work, _GONE)
    del record["input"]
    return record
