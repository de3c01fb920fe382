"""The one way in. A batch takes a fixed number of queries, and sending it again adds nothing."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.merging import append_steps
from papayya.core.record import KEPT_ON_FAILURE, Record
from papayya.core.validation import clean_record
from papayya.ledger import bulk, claims, locks
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Item, ItemRecord, Project
from papayya.ledger.recording import names
from papayya.ledger.recording.derived import Entry, keep_prices_current, make_entry, write_steps

# Sent by `finish`, inside its transaction and under `locks.lock_items`, with `project` and `entries`.
items_finished = Signal()

Merge = Callable[[Record, Record], Record | None]  # (stored, sent): the record to keep, or None for no change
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
    with transaction.atomic():
        sequence = locks.lock_items(project)
        known = _rows(project, [entry for _, entry in arrived])
        mergeable = [row["id"] for row in known.values() if row["origin"] not in _EXECUTED_HERE]
        stored = {row.pk: row for row in ItemRecord.objects.filter(item__among=mergeable)}
        changed: dict[str, Entry] = {}
        for index, entry in arrived:
            id = entry.record["id"]
            if id in changed or id in known:
                before = changed.get(id) or stored.get(known[id]["id"])
                body = before.body if before else ""
                try:
                    merged = body and body != entry.body and merge(json.loads(body), entry.record)
                    if not merged:
                        receipt.duplicates += 1
                        continue
                    entry = make_entry(clean_record(merged), pricer)
                except Refused as error:
                    receipt.reject(index, entry.record, error)
                    continue
            changed[id] = entry
        keep_prices_current(changed.values(), pricer)
        _write(project, sequence, list(changed.values()), known, origin)
    receipt.stored = len(changed)
    for entry in changed.values():
        if not entry.record.get("running"):
            receipt.counts[entry.grade.outcome] += 1
    return receipt


def finish(project: Project, records: Sequence[Any], token: uuid.UUID) -> list[Entry]:
    """Record the results of items that an executor claimed with `token`. Those it no longer holds are dropped.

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
        held = {
            id: row for id, row in rows.items() if (row["claim_token"], row["state"]) == (token, Item.State.RUNNING)
        }
        done = [entry for id, entry in entries.items() if id in held]
        keep_prices_current(done, pricer)
        _write(project, sequence, done, held, Item.Origin.RUN)
        if done:
            items_finished.send(Item, project=project, entries=done)
    return done


def _rows(project: Project, entries: Sequence[Entry]) -> dict[str, Any]:
    rows = Item.objects.filter(project=project, uuid__among=[entry.record["id"] for entry in entries])
    columns = ("id", "uuid", "agent_id", "origin", "state", "claim_token", "sequence", "created_at", "finished_at")
    return {str(row["uuid"]): row for row in rows.select_for_update(no_key=True).values(*columns)}


def _write(project: Project, sequence: Any, entries: list[Entry], known: dict[str, Any], origin: str) -> None:
    if not entries:
        return
    now = timezone.now()
    # What ran here keeps the names that it was queued under, whatever its record says.
    named = origin not in _EXECUTED_HERE
    links = names.columns_for(project, [entry.record for entry in entries], origin) if named else [{}] * len(entries)
    inserts: list[dict[str, Any]] = []
    updates: list[dict[str, Any]] = []
    for at, (entry, link) in enumerate(zip(entries, links, strict=True)):
        record, row = entry.record, known.get(entry.record["id"], {})
        columns = entry.columns() | link | {"updated_at": now, "sequence": row.get("sequence"), "finished_at": None}
        entry.pk, entry.agent_pk = row.get("id", 0), (link or row)["agent_id"]
        if named:
            columns["item_id"], columns["tenant"] = record.get("item_id") or "", record.get("partition_key") or ""
            stamp = record.get("created_at")
            # Records with no time of their own keep their order.
            unstamped = row.get("created_at") or now - timedelta(microseconds=len(entries) - at)
            columns["created_at"] = datetime.fromisoformat(stamp) if stamp else unstamped
        if record.get("running"):
            columns["state"] = Item.State.RUNNING.value
        else:
            if columns["sequence"] is None:
                columns["sequence"] = sequence.last = sequence.last + 1
            columns["state"] = Item.State.FINISHED.value
            columns["finished_at"] = row.get("finished_at") or _ended(record, bool(row), now)
        if row:
            updates.append(columns | claims.UNCLAIMED | {"id": entry.pk, "purged_at": None})
        else:
            inserts.append(columns | {"project_id": project.pk, "uuid": record["id"], "origin": str(origin)})
    sequence.save()
    bulk.update_rows(Item, updates)
    bulk.insert_rows(Item, inserts)
    if inserts:
        new = Item.objects.filter(project=project, uuid__among=[row["uuid"] for row in inserts])
        keys = {str(id): pk for id, pk in new.values_list("uuid", "pk")}
        for entry in entries:
            entry.pk = entry.pk or keys[entry.record["id"]]
    replaced = [row["id"] for row in updates]
    if replaced:
        ItemRecord.objects.filter(item__among=replaced).delete()
    bulk.insert_rows(ItemRecord, [{"item_id": entry.pk} | entry.stored for entry in entries])
    write_steps(entries, replacing=replaced if named else ())  # what runs here has no step until it finishes


def _ended(record: Record, seen_running: bool, now: datetime) -> datetime:
    if "created_at" not in record or (seen_running and "duration_ms" not in record):
        return now
    return datetime.fromisoformat(record["created_at"]) + timedelta(milliseconds=record.get("duration_ms", 0))
