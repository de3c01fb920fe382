"""Compress the records that were stored before Papayya compressed them, while the server runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models.functions import Length

from papayya.core import compression, limits
from papayya.ledger import bulk
from papayya.ledger.models import ItemRecord

_ROWS = 1_000
_BYTES = 8 * limits.MIB


class Batch(NamedTuple):
    records: int
    before: int  # bytes
    after: int


def compress_records() -> Iterator[Batch]:
    """Commit a batch at a time. A compressed record is passed over, so a second call goes on where one stopped."""
    rows = ItemRecord.objects.annotate(length=Length("plain")).order_by("pk").values_list("pk", "length")
    last = 0
    while page := list(rows.filter(pk__gt=last)[:_ROWS]):
        keys, size = [], 0
        for last, length in page:
            if length >= compression.SMALLEST:
                keys.append(last)
                size += length
            if keys and (size >= _BYTES or last == page[-1][0]):
                yield _compress(keys)
                keys, size = [], 0


@transaction.atomic
def _compress(keys: list[int]) -> Batch:
    # The lock keeps a purge from being undone. Whoever holds a row's lock now is rewriting that row, compressed.
    stored = ItemRecord.objects.filter(item__among=keys, compressed=None).select_for_update(skip_locked=True)
    rows: list[dict[str, Any]] = [
        {"item_id": pk} | ItemRecord.columns_for(text) for pk, text in stored.values_list("pk", "plain")
    ]
    rows = [row for row in rows if row["compressed"]]
    bulk.update_rows(ItemRecord, rows)
    return Batch(len(rows), sum(row["size"] for row in rows), sum(len(row["compressed"]) for row in rows))
