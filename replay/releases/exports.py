"""A release's results with the new outputs, for users to write back."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from django.http import StreamingHttpResponse

from papayya.core import jsontext
from replay.releases import feed
from replay.releases.models import Release
from replay.releases.reports import for_listing
from replay.releases.serializers import MemberSerializer

EXPORT_VERSION = 1
_AT_ONCE = 100
# What a spreadsheet would take for a formula, a number, a date, a time or a truth value.
_NOT_TEXT = re.compile(
    r"\s*[=+\-@'\uff1d\uff0b\uff0d\uff20]|[\t\r\n]|\s*(?:[\d.,:/ eE+%$()-]+|true|false)\s*\Z", re.IGNORECASE
)
_USERS_TEXT = ("item_id", "tenant", "agent", "version", "reason", "output")


def response(release: Release, format: str) -> StreamingHttpResponse:
    lines, kind = (_as_csv, "text/csv; charset=utf-8") if format == "csv" else (_as_jsonl, "application/x-ndjson")
    disposition = f'attachment; filename="release-{release}.{format}"'
    return StreamingHttpResponse(lines(release), content_type=kind, headers={"Content-Disposition": disposition})


def _results(release: Release) -> Iterator[dict[str, Any]]:
    describe, last = MemberSerializer().to_representation, 0
    while members := list(for_listing(release.members.filter(pk__gt=last)).order_by("pk")[:_AT_ONCE]):
        found = feed.outputs(members)
        for member in members:
            yield describe(member) | found[member.redrive_id or 0] | {"export_version": EXPORT_VERSION}
        last = members[-1].pk


def _as_jsonl(release: Release) -> Iterator[bytes]:
    return (f"{jsontext.dumps(result)}\n".encode() for result in _results(release))


def _as_csv(release: Release) -> Iterator[bytes]:
    """UTF-8 with a BOM, which is how Excel knows. `output` is JSON, so that its type survives."""
    columns = [*MemberSerializer().fields, "output", "output_problem", "export_version"]
    yield "\ufeff".encode() + _line(columns)
    for result in _results(release):
        result["output"] = None if result["output_problem"] else json.dumps(result["output"], ensure_ascii=False)
        yield _line([_as_text(result[name]) if name in _USERS_TEXT else result[name] for name in columns])


def _as_text(cell: str | None) -> str | None:
    """A leading apostrophe keeps a cell text. One is added to a cell that starts with its own, so it can be undone."""
    return f"'{cell}" if cell and _NOT_TEXT.match(cell) else cell


def _line(cells: list[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)  # quoted, for readers that split on semicolons
    return line.getvalue().encode(errors="backslashreplace")
