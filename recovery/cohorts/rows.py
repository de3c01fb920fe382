"""A page of items, each with a line of what it returned and with its flag. The queries do not grow with the page."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models.functions import Length

from papayya.core.record import Record
from papayya.core.text import clip
from papayya.ledger.models import Item, ItemRecord, Project
from papayya.site.admin.display import answer_of
from signals.flags import flags_near

_LARGEST = 300_000  # characters of a record that is opened for one line


class Row(NamedTuple):
    item: Item
    line: str
    flag: str | None  # the latest flag's reason, which may be empty


def rows_of(project: Project, page: Iterable[Item], label: str = "") -> list[Row]:
    """With `label`, the line is of that step."""
    items = list(page)
    records = ItemRecord.objects.alias(size=Length("body")).filter(
        item__in=[item.pk for item in items if not item.purged_at], size__lte=_LARGEST
    )
    lines = {record.pk: _line(record.load(), label) for record in records}
    signals = flags_near(project, [item.pk for item in items]).order_by("occurred_at")
    flags = {key: clip(reason, 120) for key, reason in signals.values_list("named", "reason")}
    return [Row(item, lines.get(item.pk, ""), flags.get(item.pk)) for item in items]


def _line(record: Record, label: str) -> str:
    answer = answer_of(record, label)
    return clip(answer if isinstance(answer, str) and answer.strip() else json.dumps(answer, ensure_ascii=False), 220)
