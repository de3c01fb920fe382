"""The one way in. A batch takes a fixed number of queries, and sending it again adds nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.dispatch import Signal
from django.utils import timezone

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.merging import append_steps
from papayya.core.record import KEPT_ON_FAILURE, Record
from papayya.core.validation import clean_record
from papayya.ledger import bulk, locks
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import AppendedStep, Item, ItemRecord, Project
from papayya.ledger.recording import appending, names
from papayya.ledger.recording.derived import Entry, keep_prices_current, make_entry, write_steps
from papayya.ledger.tagging import write_tags

# Sent by `finish`, inside its transaction and under `locks.lock_items`, with `project` and `entries`.
items_finished = Signal()

Merge = Callable[[Record, Record], Record | None]  # (stored, sent): the record to keep, or None for no change
Dequeue = Callable[[Sequence[int]], Collection[int]]  # takes items off the queue: those that the executor still holds
_EXECUTED_HERE = (Item.Origin.RUN, Item.Origin.RELEASE)


@dataclass(slots=True)
class Receipt:
    stored: int = 0
    duplicates: int = 0
    rejected: list[dict[str, Any]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(Item.Outcome.values, 0))  # of those stored

    def reject(self, index: int, sent: Any, error: Refused) -> None:
        id = sent.get("id") if type(sent) is dict else None
        self.rejected.append({"index": index, "id": id if type(id) is str else None, **error.as_json()})


def ingest(
    project: Project, sent: Sequence[Any], *, origin: str = Item.Origin.SDK, merge: Merge = append_steps
) -> Receipt:
    """Store what is sound and name what is not: one bad record costs no other. `merge` meets a known id."""
    if len(sent) > limits.BATCH_ITEMS:
        message = f"The batch has {len(sent):,} items. Send at most {limits.BATCH_ITEMS:,} at a time."
        raise Refused(message, code="too_large", status=413)
    receipt, pricer = Receipt(), Pricer(project)
    arrived = []
    for index, raw in enumerate(sent):
        try:
            arrived.append((index, make_entry(clean_record(raw), pricer)))
        except Refused as error:
            receipt.reject(index, raw, error)
    entries = [entry for _, entry in arrived]
    if not _store_new(project, entries, origin, pricer):
        entries = _store_merged(project, arrived, origin, merge, pricer, receipt)
    receipt.stored += len(entries)
    for entry in entries:
        if not entry.record.get("running"):
            receipt.counts[entry.grade.outcome] += 1
    return receipt


def _store_new(project: Project, entries: list[Entry], origin: str, pricer: Pricer) -> bool:
    """The usual batch, in which every id is new, holds the project's lock only while its items get their numbers.

    For any other batch, or if another writer got in between, nothing is stored and the answer is False.
    """
    ids = {entry.record["id"] for entry in entries}
    if len(ids) < len(entries) or Item.objects.filter(project=project, uuid__among=ids).exists():
        return False
    try:
        with transaction.atomic():
            _write(project, None, entries, {}, origin)
            repriced = keep_prices_current(entries, pricer)
            transaction.set_rollback(repriced)
    except IntegrityError:  # the same id came in another request, or a purge took the run that it names
        return False
    return not repriced


@transaction.atomic
def _store_merged(
    project: Project, arrived: list[tuple[int, Entry]], origin: str, merge: Merge, pricer: Pricer, receipt: Receipt
) -> list[Entry]:
    """The entries that were written whole. `receipt` counts the others."""
    sequence = locks.lock_items(project)
    keep_prices_current([entry for _, entry in arrived], pricer)
    known = _rows(project, [entry for _, entry in arrived])
    mergeable = [row["id"] for row in known.values() if row["origin"] not in _EXECUTED_HERE]
    stored = {row.pk: row for row in ItemRecord.objects.filter(item__among=mergeable)}
    changed: dict[str, Entry] = {}
    appended = set()
    for index, entry in arrived:
        id = entry.record["id"]
        if id in changed or id in known:
            before = ItemRecord(**changed[id].stored) if id in changed else stored.get(known[id]["id"])
            try:
                if not before or before.equals(entry.stored):
                    receipt.duplicates += 1
                elif merge is append_steps and id not in changed and appending.applies(before, entry.record):
                    if appending.append(before, entry.record, known[id]["agent_id"], pricer):
                        appended.add(id)
                    else:
                        receipt.duplicates += 1
                elif merged := merge(before.load(), entry.record):
                    changed[id] = make_entry(clean_record(merged), pricer)
                else:
                    receipt.duplicates += 1
            except Refused as error:
                receipt.reject(index, entry.record, error)
        else:
            changed[id] = entry
    _write(project, sequence, list(changed.values()), known, origin)
    receipt.stored = len(appended - changed.keys())
    return list(changed.values())


def finish(project: Project, records: Iterable[Any], dequeue: Dequeue) -> list[Entry]:
    """Record the results of items that an executor claimed. Those it no longer holds are dropped.

    A record that cannot be stored fails its item, with the reason.
    """
    pricer = Pricer(project)
    entries = {}
    for record in records:
        try:
            entry = make_entry(clean_record(record | {"running": False}), pricer)
        except Refused as error:
            kept = {key: record[key] for key in KEPT_ON_FAILURE if key in record}
            failure = {"type": "UnstorableRecord", "message": error.message}
            entry = make_entry(clean_record(kept | {"error": failure}), pricer)
        entries[entry.record["id"]] = entry
    with transaction.atomic():
        sequence = locks.lock_items(project)
        rows = _rows(project, list(entries.values()))
        keys = dequeue([row["id"] for row in rows.values()])
        held = {id: row for id, row in rows.items() if row["id"] in keys}
        done = [entry for id, entry in entries.items() if id in held]
        keep_prices_current(done, pricer)
        _write(project, sequence, done, held, Item.Origin.RUN)
        if done:
            items_finished.send(Item, project=project, entries=done)
    return done


def _rows(project: Project, entries: Sequence[Entry]) -> dict[str, Any]:
    rows = Item.objects.filter(project=project, uuid__among=[entry.record["id"] for entry in entries])
    columns = ("id", "uuid", "agent_id", "origin", "state", "sequence", "created_at", "finished_at")
    return {str(row["uuid"]): row for row in rows.select_for_update(no_key=True).values(*columns)}


def _write(project: Project, sequence: Any, entries: list[Entry], known: dict[str, Any], origin: str) -> None:
    """Without `sequence`, the lock is taken here, as late as it can be: the items' own rows are written last."""
    if not entries:
        return
    # What ran here keeps the names that it was queued under, whatever its record says.
    named = origin not in _EXECUTED_HERE
    links = names.columns_for(project, [entry.record for entry in entries], origin) if named else [{}] * len(entries)
    rows = [known.get(entry.record["id"], {}) for entry in entries]
    replaced = [row["id"] for row in rows if row]
    keys = iter(bulk.next_keys(Item, len(entries) - len(replaced)))
    for entry, link, row in zip(entries, links, rows, strict=True):
        entry.pk, entry.agent_pk = row["id"] if row else next(keys), (link or row)["agent_id"]
    rewritten = replaced if named else []  # what runs here has no step until it finishes
    if replaced:
        ItemRecord.objects.filter(item__among=replaced).delete()
    if rewritten:
        AppendedStep.objects.filter(item__among=rewritten).delete()
    bulk.insert_rows(ItemRecord, [{"item_id": entry.pk} | entry.stored for entry in entries])
    write_steps(entries, replacing=rewritten)

    now = timezone.now()
    inserts: list[dict[str, Any]] = []
    updates: list[dict[str, Any]] = []
    unnumbered: list[dict[str, Any]] = []
    for at, (entry, link, row) in enumerate(zip(entries, links, rows, strict=True)):
        record = entry.record
        columns = entry.columns() | link | {"id": entry.pk, "updated_at": now, "sequence": row.get("sequence")}
        if named:
            columns["item_id"], columns["tenant"] = record.get("item_id") or "", record.get("partition_key") or ""
            stamp = record.get("created_at")
            # Records with no time of their own keep their order.
            unstamped = row.get("created_at") or now - timedelta(microseconds=len(entries) - at)
            columns["created_at"] = datetime.fromisoformat(stamp) if stamp else unstamped
        if record.get("running"):
            columns["state"], columns["finished_at"] = Item.State.RUNNING.value, None
        else:
            columns["state"] = Item.State.FINISHED.value
            columns["finished_at"] = row.get("finished_at") or _ended(record, bool(row), now)
            if columns["sequence"] is None:
                unnumbered.append(columns)
        if row:
            columns["purged_at"] = None
        else:
            columns |= {"project_id": project.pk, "uuid": record["id"], "origin": str(origin)}
        (updates if row else inserts).append(columns)

    sequence = sequence or locks.lock_items(project)
    for columns in unnumbered:
        columns["sequence"] = sequence.last = sequence.last + 1
    sequence.save()
    bulk.update_rows(Item, updates)
    bulk.insert_rows(Item, inserts)
    write_tags({entry.pk: entry.record for entry in entries}, replacing=rewritten)


def _ended(record: Record, seen_running: bool, now: datetime) -> datetime:
    if "created_at" not in record or (seen_running and "duration_ms" not in record):
        return now
    return datetime.fromisoformat(record["created_at"]) + timedelta(milliseconds=record.get("duration_ms", 0))
