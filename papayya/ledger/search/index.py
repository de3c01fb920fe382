"""Keeping each finished item's search document equal to its record."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from papayya.core import paths
from papayya.core.answers import TYPES
from papayya.core.expressions.document import document_of
from papayya.core.facts import size_of, structure_of
from papayya.core.jsontext import view
from papayya.core.record import Record
from papayya.core.traits import TRAITS
from papayya.ledger import bulk
from papayya.ledger.models import ScanResult, SearchDocument, SearchLines
from papayya.ledger.models.fields import compact

# It rises with any trait's version. Add to it when a document would be spelt differently.
VERSION = 1 + sum(trait.version - 1 for trait in TRAITS.values())
TYPE, FILLED, BLANK, PARTIAL = "=", "+", "-", "?"  # how a line of `input_shape` starts


def columns_of(record: Record) -> dict[str, Any] | None:
    if record.get("running") or record.get("purged"):
        return None
    output, lines, unread = document_of(record)
    known = "input" in record and record.get("input_source") != "none" and record.get("input_loss") != "cut"
    return {
        "version": VERSION,
        "output": output,
        "text": compact(lines),  # now, so that a batch holds less, and no writer waits for it
        "unread": unread,
        "input_size": size_of(record["input"]) if known else None,
        "input_shape": input_shape(record["input"]) if known else "",
    }


def input_shape(given: Any) -> str:
    """A line for the input's type, and one for each of its paths. It holds no value."""
    given = view(given)
    given = structure_of(given) if type(given) is str else given
    found, partial = paths.paths_of(given) if type(given) in (dict, list) else ({}, False)
    lines = [(FILLED if state == paths.FILLED else BLANK) + path for path, state in found.items()]
    return "\n".join(("", TYPE + TYPES.get(type(given), "null"), *lines, *[PARTIAL] * partial, ""))


def write(documents: Mapping[int, dict[str, Any] | None], *, replacing: Collection[int] = ()) -> None:
    erase(replacing)
    rows = [{"item_id": item, **columns} for item, columns in documents.items() if columns]
    for model in (SearchDocument, SearchLines):
        bulk.insert_rows(model, rows)  # each takes its own columns


def erase(items: Collection[int]) -> None:
    if items:
        SearchDocument.objects.filter(item__among=items).delete()
        SearchLines.objects.filter(item__among=items).delete()
        ScanResult.objects.filter(item__among=items).delete()
