"""The queue is the item rows. One `Lease` holds a version at a time, so an agent's `concurrency` is a true limit."""

from __future__ import annotations

import uuid
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from papayya.core import limits
from papayya.core.record import Error, Record
from papayya.ledger import claims, locks
from papayya.ledger.models import AgentVersion, Item, ItemRecord, Project
from papayya.ledger.recording import ingest
from papayya.sdk.executor.child import failed_record
from papayya.sdk.work import Work, input_of

# Sent with claimed re-drives: `works` to add to, and the records of their `sources`, both by the re-drive's key.
redrives_claimed = Signal()
# Sent before that, under `locks.lock_items`, with their `keys`. A receiver returns the keys that it has cancelled.
redrives_starting = Signal()

LEASE_SECONDS = settings.LEASE_SECONDS
MOST_ATTEMPTS = 5
_ORIGINS = (Item.Origin.RUN, Item.Origin.RELEASE)  # in order of priority
_CLAIM_BYTES = 32 * limits.MIB
_LOST: Error = {
    "type": "WorkerLost",
    "category": "code",
    "message": f"A worker was lost on each of this item's {MOST_ATTEMPTS} attempts. Check the workers' logs.",
}
_GONE: Error = {"type": "InputGone", "category": "code", "message": "The record that held the input was deleted."}


def _queued() -> QuerySet[Item]:
    # `held=False` would become `NOT held`, for which SQLite does not use the index.
    return Item.objects.filter(sequence=None, state=Item.State.QUEUED, held__in=[False])


def _running() -> QuerySet[Item]:
    return Item.objects.filter(sequence=None, state=Item.State.RUNNING, claim_token__isnull=False)


def _deployed() -> QuerySet[AgentVersion]:
    return AgentVersion.objects.filter(home=AgentVersion.Home.SERVER, bundle__isnull=False)


def waiting_versions(within: float = 0, among: QuerySet[AgentVersion] | None = None) -> list[int]:
    """The versions that nobody holds, and that have an item due `within` so many seconds: by default, deployed ones."""
    items = _queued().filter(version=OuterRef("pk"), origin__in=_ORIGINS)
    by = timezone.now() + timedelta(seconds=within)
    due = Q(Exists(items.filter(not_before=None))) | Q(Exists(items.filter(not_before__lte=by)))
    versions = _deployed() if among is None else among
    return list(claims.claimable(versions).filter(due).order_by("pk").values_list("pk", flat=True))


def seconds_until_due(versions: list[int]) -> float | None:
    """Until the first paced item of `versions` may start."""
    paced = _queued().filter(not_before__isnull=False)
    firsts: list[datetime | None] = [
        paced.filter(version=version, origin=origin).aggregate(first=Min("not_before"))["first"]
        for version in versions
        for origin in _ORIGINS
    ]
    first = min(filter(None, firsts), default=None)
    return None if first is None else max(0.0, (first - timezone.now()).total_seconds())


class Lease:
    """A version and the items claimed from it, under one token. This is `executor_drain.Queue` on the database."""

    def __init__(self, version: AgentVersion, token: uuid.UUID, seconds: float | None = None) -> None:
        self.version = version
        self.token = token
        self.seconds = seconds or LEASE_SECONDS
        self.renew_seconds = self.seconds / 6
        self._project = version.agent.project
        self._row = AgentVersion.objects.filter(pk=version.pk)
        self._mine = _running().filter(version=version, claim_token=token)
        self.most = 20  # items in the next claim, by the size of the last ones
        self._cut_short = False  # the last claim left items that are due

    @classmethod
    def take(cls, version_pk: int, seconds: float | None = None) -> Lease | None:
        token, row = uuid.uuid4(), AgentVersion.objects.filter(pk=version_pk)
        if not claims.claim(row, token, seconds or LEASE_SECONDS):
            return None
        lease = cls(row.select_related("agent__project").get(), token, seconds)
        _requeue(lease._project, _running().filter(version=version_pk).exclude(claim_token=token))
        return lease

    def claim(self, limit: int) -> list[Work]:
        won: list[int] = []
        queued = _queued().filter(version=self.version)
        with transaction.atomic():
            locks.lock_items(self._project)
            if not claims.renew(self._row, self.token, self.seconds):
                return []
            for origin in _ORIGINS:
                paced = queued.filter(origin=origin, not_before__lte=timezone.now()).order_by("not_before", "pk")
                for rows in (paced, queued.filter(origin=origin, not_before=None).order_by("not_before", "pk")):
                    if room := min(limit, self.most) - len(won):
                        won += claims.claim(rows, self.token, self.seconds, limit=room, state=Item.State.RUNNING)
            answers = redrives_starting.send(Item, keys=won) if won else []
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
        return 0.0 if self._cut_short else seconds_until_due([self.version.pk])

    def renew(self) -> bool:
        with transaction.atomic():
            locks.lock_items(self._project)
            if not claims.renew(self._row, self.token, self.seconds):
                return False
            claims.renew(self._mine, self.token, self.seconds)
            return True

    def record(self, records: list[Record]) -> None:
        for start in range(0, len(records), limits.BATCH_ITEMS):
            ingest.finish(self._project, records[start : start + limits.BATCH_ITEMS], self.token)

    def give_back(self, ids: list[str]) -> None:
        """It does not count as an attempt."""
        with transaction.atomic():
            locks.lock_items(self._project)
            rows = self._mine.filter(uuid__in=ids)
            claims.let_go(rows, self.token, state=Item.State.QUEUED, attempts=F("attempts") - 1)

    def end(self) -> None:
        """What is still claimed has used an attempt."""
        _requeue(self._project, self._mine)
        claims.let_go(self._row, self.token)


def requeue_expired() -> None:
    overdue = claims.expired(_running())
    for project in Project.objects.filter(pk__in=overdue.values("project")):
        _requeue(project, overdue.filter(project=project))


def expire_all() -> None:
    """End the lease of every worker of the server, without waiting for it to run out."""
    past = timezone.now() - timedelta(seconds=1)
    _deployed().filter(claim_token__isnull=False).update(claim_expires_at=past)
    _running().filter(version__in=_deployed()).update(claim_expires_at=past)


def _requeue(project: Project, orphans: QuerySet[Item]) -> None:
    if not orphans.exists():
        return
    with transaction.atomic():
        locks.lock_items(project)
        for version, token in list(orphans.values_list("version", "claim_token").distinct()):
            assert token is not None
            # Should the old holder wake, it must not claim an item that its child is still running.
            claims.let_go(AgentVersion.objects.filter(pk=version), token)
            spent = orphans.filter(claim_token=token, attempts__gte=MOST_ATTEMPTS)
            works, gone, _ = _works(list(spent.values_list("pk", flat=True)))
            if works or gone:
                failures = [failed_record(work, _LOST) for work in works] + [_without_input(work) for work in gone]
                ingest.finish(project, failures, token)
        orphans.update(**claims.UNCLAIMED, state=Item.State.QUEUED)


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
