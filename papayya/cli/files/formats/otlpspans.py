"""A long OTLP JSON document as rows: one request for each of its spans, so that the whole is never in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from papayya.cli.files.formats.jsonstream import JsonStream, length_of
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import Source
from papayya.core.errors import Refused
from papayya.sdk.traces.otlpjson import GROUPS, SCOPES

ENVELOPES = ("result", "trace")  # in which Jaeger's and Tempo's APIs answer
_LATE_RESOURCE = "is too long to read with a resource after its spans. Put `resource` before them, as `jq -S` does."
_LEVELS = 7  # an array, an envelope, a request, and an array of objects for each of groups and scopes
_OPENING = re.compile(rf'[\s\[]*(\{{\s*"({"|".join(ENVELOPES)})"\s*:\s*)?\{{\s*"({"|".join(GROUPS)})"\s*:')


def is_long_otlp(source: Source) -> bool:
    return bool(_OPENING.match(source.head)) and not length_of(source.head.lstrip())


class OtlpSpans:
    format = "JSON"

    def __init__(self, source: Source) -> None:
        self._source = source

    def __iter__(self) -> Iterator[Raw]:
        with self._source.text() as text:
            stream = JsonStream(text, self._source)
            while stream.peek():
                yield from self._spans(stream, None, _LEVELS)

    def _spans(self, stream: JsonStream, resource: Any, levels: int) -> Iterator[Raw]:
        if levels and stream.peek() == "[":
            for _ in stream.elements():
                yield from self._spans(stream, resource, levels - 1)
        elif levels and stream.peek() == "{":
            seen: set[str] = set()
            for key in stream.members():
                seen.add(key)
                if key == "resource":
                    if seen.intersection(SCOPES):
                        raise Refused(f"{self._source.name} {_LATE_RESOURCE}")
                    resource = stream.value().value
                elif key == "spans":
                    for raw in stream.under(()):
                        group = {"resource": resource, "scopeSpans": [{"spans": [raw.value]}]}
                        yield raw._replace(value={"resourceSpans": [group]})
                elif key in (*ENVELOPES, *GROUPS, *SCOPES):
                    yield from self._spans(stream, resource, levels - 1)
                else:
                    stream.value()
        else:
            stream.value()
