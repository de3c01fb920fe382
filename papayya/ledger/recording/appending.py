"""Adding steps to a long item that is still running, without writing its earlier steps again.

Each new step waits in an `AppendedStep` row, and they all go into the record when the item ends.
"""

from __future__ import annotations

from typing import Any

from django.db.models import F
from django.db.models.functions import Coalesce
from django.utils import timezone

from papayya.core import compression, jsontext, limits
from papayya.core.record import Record
from papayya.ledger import bulk
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import AppendedStep, Item, ItemRecord
from papayya.ledger.recording.derived import make_entry, write_steps

_LONG = 8_192  # characters; a shorter record is cheaper to write again, with the rest of its batch


def applies(stored: ItemRecord, sent: Record) -> bool:
    """Whether `merging.append_steps` would do no more than add steps, with no limit reached and no value cut."""
    if (stored.size or 0) < _LONG or not sent.get("running") or any(step.get("echo") for step in sent["steps"]):
        return False
    start = stored.start
    return (
        bool(start.get("running") and start["steps"])
        and len(start["steps"]) + (stored.appended or 0) + len(sent["steps"]) <= limits.STEPS_PER_ITEM
        and (stored.size or 0) + len(jsontext.dumps(sent["steps"])) <= limits.RECORD_BYTES
    )


def append(stored: ItemRecord, sent: Record, agent: int, pricer: Pricer) -> bool:
    """False if every step is known. The caller holds `locks.lock_items`."""
    start, rows = stored.start, AppendedStep.objects.filter(item=stored.pk)
    keyed = [(jsontext.digest(step["key"]), step) for step in sent["steps"] if "key" in step]
    seen = set(rows.filter(key__in=[key for key, _ in keyed]).values_list("key", flat=True))
    early = {step.get("key") for step in start["steps"]}
    late = [(key, step) for key, step in keyed if key not in seen and step["key"] not in early]
    if not late:
        return False
    part: Any = start | {"steps": [step for _, step in late]}
    entry = make_entry(part, pricer)
    entry.pk, entry.agent_pk, entry.first = stored.pk, agent, len(start["steps"]) + (stored.appended or 0)
    texts = [(key, jsontext.dumps(step).encode()) for key, step in late]
    new = [{"item_id": stored.pk, "key": key, "compressed": compression.compress(text)} for key, text in texts]
    bulk.insert_rows(AppendedStep, new)
    write_steps([entry])
    stored.size = (stored.size or 0) + sum(len(text) + 1 for _, text in texts)
    stored.appended = (stored.appended or 0) + len(late)
    stored.save(update_fields=["size", "appended"])
    totals = {"updated_at": timezone.now(), "unpriced": F("unpriced") + entry.unpriced}
    if entry.cost is not None:
        totals["cost"] = Coalesce("cost", 0) + entry.cost
    if model := entry.columns()["model"]:
        totals["model"] = model
    Item.objects.filter(pk=stored.pk).update(**totals)
    return True
