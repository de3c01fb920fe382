"""The tags in items' records, as rows for selecting and counting."""

from __future__ import annotations

from django.db import models

from papayya.ledger.models.items import Item
from papayya.ledger.models.projects import Project


class Tag(models.Model):
    """One name with one value, stored once however many items have it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tags", db_index=False)
    key = models.CharField(max_length=255)
    value = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key", "value"], name="one_tag_a_value")]


class ItemTag(models.Model):
    item = models.ForeignKey(Item, models.CASCADE, related_name="tag_rows", db_index=False)
    # A tag is deleted only when no item has it, and the constraint would cost a lookup for every row ingested.
    tag = models.ForeignKey(Tag, models.DO_NOTHING, related_name="item_rows", db_index=False, db_constraint=False)

    class Meta:
        indexes = [
            models.Index(fields=["tag", "item"], name="tag_items"),  # to select by a tag
            models.Index(fields=["item", "tag"], name="item_tags"),  # to list, count and erase the tags of items
        ]
