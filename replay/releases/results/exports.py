"""A release's results with the new outputs, for users to write back."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from django.http import StreamingHttpResponse

from papayya.core import jsontext
from papayya.core.text import as_text_cell
from papayya.ledger.models import Item
from replay.releases.api.serializers import MemberSerializer
from replay.releases.models import Release
from replay.releases.results import delivery
from replay.releases.results.reports import for_listing
from replay.releases.superseding import superseded

EXPORT_VERSION = 1
_AT_ONCE = 100
_USERS_TEXT = ("item_id", "tenant", "agent", "version", "reason", "output")


def response(release: Release, format: str) -> StreamingHttpResponse:
    lines, kind = (_as_csv, "text/csv; charset=utf-8") if format == "csv" else (_as_jsonl, "application/x-ndjson")
    disposition = f'attachment; filename="release-{release}.{format}"'
    return StreamingHttpResponse(lines(release), content_type=kind, headers={"Content-Disposition": disposition})


def _results(release: Release) -> Iterator[dict[str, Any]]:
    describe, last = MemberSerializer().to_representation, 0
    while members := list(for_listing(release.members.filter(pk__gt=last)).order_by("pk")[:_AT_ONCE]):
        found = delivery.outputs(members)
        sources = Item.objects.filter(pk__in=[member.source_id for member in members])
        stale = set(sources.filter(superseded()).values_list("pk", flat=True))
        for member in members:
            marks = {"export_version": EXPORT_VERSION, "superseded": member.source_id in stale}
            yield describe(member) | found[member.redrive_id] | marks
        last = members[-1].pk


def _as_jsonl(release: Release) -> Iterator[bytes]:
    return (f"{jsontext.dumps(result)}\n".encode() for result in _results(release))


def _as_csv(release: Release) -> Iterator[bytes]:
    """UTF-8 with a BOM, which is how Excel knows. `output` is JSON, so that its type survives."""
    columns = [*MemberSerializer().fields, "output", "output_problem", "export_version", "superseded"]
    yield "\ufeff".encode() + _line(columns)
    for result in _results(release):
        result["output"] = None if result["output_problem"] else json.dumps(result["output"], ensure_ascii=False)
        result |= {name: as_text_cell(result[name]) for name in _USERS_TEXT if result[name]}
        yield _line([result[name] for name in columns])


def _line(cells: list[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)  # quoted, for readers that split on semicolons
    return line.getvalue().encode(errors="backslashreplace")
