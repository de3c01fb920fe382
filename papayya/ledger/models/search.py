"""What content search reads. It is all derived from the records, and is erased with their values."""

from __future__ import annotations

from django.db import models
from django.utils import timezone

from papayya.ledger.models.fields import CompressedText
from papayya.ledger.models.items import Item
from papayya.ledger.models.projects import Project


class SearchDocument(models.Model):
    """The answers of one finished item, as `core.expressions.document` spells them, and its input's outline."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="document", db_constraint=False)
    version = models.PositiveSmallIntegerField()
    input_size = models.PositiveIntegerField(null=True)
    unread = models.TextField()
    output = models.TextField()
    input_shape = models.TextField()  # see `search.index.input_shape`


class SearchLines(models.Model):
    """The rest of that document. It is most of the bytes and few searches read it, so it has a table of its own."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="lines", db_constraint=False)
    text = CompressedText()


class Backfill(models.Model):
    """Stored items await their documents. A migration adds the row, and it goes when the work is done."""

    below = models.BigIntegerField()  # the key from which up every item is done


class Scan(models.Model):
    """One term that can only be answered by opening records. Its answers are kept for a day."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="scans", db_index=False)
    digest = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_scan_a_term")]


class ScanResult(models.Model):
    # With no constraints, a result that is written while its item is purged is only ignored, and then expires.
    scan = models.ForeignKey(Scan, models.CASCADE, db_index=False, db_constraint=False)
    item = models.ForeignKey(Item, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    holds = models.BooleanField(null=True)

    class Meta:
        indexes = [models.Index(fields=["item", "scan", "holds"], name="scan_result")]
