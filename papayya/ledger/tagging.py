"""Keeping the rows of tags equal to the records. The caller holds `locks.lock_items`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from papayya.core.tags import tags_of
from papayya.ledger import bulk
from papayya.ledger.models import Item, ItemTag, Tag

_LOOKUP = 10_000  # pairs, which keeps a query under SQLite's limit on parameters


def write_tags(records: Mapping[int, Mapping[str, Any]], *, replacing: Collection[int] = ()) -> None:
    """`records` are those of one project's items, by primary key."""
    if replacing:
        erase_tags(replacing)
    pairs = [(item, pair) for item, record in records.items() if "tags" in record for pair in tags_of(record).items()]
    if not pairs:
        return
    project = Item.objects.values_list("project", flat=True).get(pk=pairs[0][0])
    wanted = list(dict.fromkeys(pair for _, pair in pairs))
    known = _find(project, wanted)
    if new := [pair for pair in wanted if pair not in known]:
        bulk.insert_rows(Tag, [{"project_id": project, "key": key, "value": value} for key, value in new])
        known |= _find(project, new)
    bulk.insert_rows(ItemTag, [{"item_id": item, "tag_id": known[pair]} for item, pair in pairs])


def erase_tags(items: Collection[int]) -> None:
    """A tag that no other item has goes too, since its value may be a person's name."""
    rows = ItemTag.objects.filter(item__among=items)
    if tags := set(rows.values_list("tag", flat=True)):
        rows.delete()
        Tag.objects.filter(pk__among=tags, item_rows=None).delete()


def _find(project: int, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], int]:
    found: dict[tuple[str, str], int] = {}
    for start in range(0, len(pairs), _LOOKUP):
        keys, values = map(set, zip(*pairs[start : start + _LOOKUP], strict=True))
        rows = Tag.objects.filter(project=project, key__in=keys, value__in=values)
        found |= {(key, value): pk for key, value, pk in rows.values_list("key", "value", "pk")}
    return found
