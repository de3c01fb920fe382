"""A page of items, each with a line of what it returned and with its flag. The queries do not grow with the page."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import IntegerField
from django.db.models.functions import Coalesce, Length
from django.utils.html import format_html

from papayya.core.expressions.excerpts import excerpt
from papayya.core.expressions.syntax import parse
from papayya.core.record import Record
from papayya.core.text import clip
from papayya.ledger.models import Item, ItemRecord, Project
from papayya.site.admin.display import answer_of, one_line
from signals.flags import flags_near

_LARGEST = 300_000  # characters of a record that is opened for one line


class Row(NamedTuple):
    item: Item
    line: str
    flag: str | None  # the latest reason that a flag gives; empty if none gives one


def rows_of(
    project: Project, page: Iterable[Item], label: str = "", where: str = "", *, marked: bool = True
) -> list[Row]:
    """With `label`, the line is of that step. With `where`, it is of what that matched, with the match marked."""
    items = list(page)
    records = ItemRecord.objects.alias(length=Coalesce("size", Length("plain"), output_field=IntegerField())).filter(
        item__in=[item.pk for item in items if not item.purged_at], length__lte=_LARGEST
    )
    lines = {record.pk: _line(record.load(), label, where, marked) for record in records}
    signals = flags_near(project, [item.pk for item in items]).order_by("occurred_at")
    flags: dict[int, str] = {}
    for key, reason in signals.values_list("named", "reason"):
        flags[key] = clip(reason, 120) or flags.get(key, "")
    return [Row(item, lines.get(item.pk, ""), flags.get(item.pk)) for item in items]


def _line(record: Record, label: str, where: str, marked: bool) -> str:
    found = where and excerpt(parse(where), record)
    if not found:
        return one_line(answer_of(record, label))
    return format_html("{}<mark>{}</mark>{}", *found) if marked else "".join(found)
