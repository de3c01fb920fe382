"""The spans and scores of an export, gathered on disk. A trace's spans may be anywhere in any of its files."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from papayya.cli.files import exports
from papayya.cli.files.columns import ABSENT, TAG_PREFIX, Kind, Place
from papayya.cli.files.exports.fields import Fields, Score
from papayya.cli.files.lookup import room_on_disk, scratch_database
from papayya.cli.files.reader import Row, RowFile
from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip
from papayya.sdk.traces import assembly
from papayya.sdk.traces.names import Rules
from papayya.sdk.traces.spans import Span
from papayya.sdk.traces.steps import read_span

RULES = Rules(wait_for_root=False)
_SCHEMA = """
    CREATE TABLE spans (trace, id, start REAL, telling, text, PRIMARY KEY (trace, id));
    CREATE INDEX span_id ON spans (id);
    CREATE TABLE scores (trace, span, name, by_person, text UNIQUE);
"""
_ROW_DEPTH, _ATTRIBUTE_DEPTH = 2 * limits.VALUE_DEPTH, limits.VALUE_DEPTH // 2
_PARTS = [part.name for part in dataclasses.fields(Span)]


def is_name(field: str) -> bool:
    """Whether `--map` can set this field of a trace."""
    return field in ("item_id", "tenant", "agent_version") or field.startswith(TAG_PREFIX)


class History:
    def __init__(self, agent: str | None) -> None:
        self._agent, self._database = agent, scratch_database(_SCHEMA)
        self.tools: dict[str, None] = {}  # whose rows were read
        self.found: set[str] = set()  # the fields for which a `--map` found a value

    def close(self) -> None:
        self._database.close()

    def add(self, rows: RowFile, mapped: dict[str, str], row: Row) -> str:
        """A row is taken whole, or refused. It gives `check` no text to keep."""
        jsontext.check_depth(row.value, _ROW_DEPTH)
        if not (held := list(exports.rows_in(row.value))):
            raise Refused("This row is not part of a trace export, though others in the file are. Delete it.")
        spans, scores = [], []
        for reader, value in held:
            self.tools[reader.NAME] = None
            for part in reader.read(Fields(value, rows)):
                if isinstance(part, Span):
                    spans.append(self._stored(part, mapped, value, in_table=rows.table is not None))
                elif part.value is not None:
                    scores.append(
                        (part.trace, part.span, jsontext.dumps(part.name), part.by_person, jsontext.dumps(part))
                    )
        with room_on_disk():
            self._database.executemany("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?)", spans)
            self._database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?, ?, ?)", scores)
        return ""

    def count(self) -> tuple[int, int]:
        """The traces that can be items, and those that have no model call, agent or content."""
        counts = Counter(told for (told,) in self._database.execute("SELECT max(telling) FROM spans GROUP BY trace"))
        return counts[True], counts[False]

    def traces(self) -> Iterator[list[Span]]:
        """Oldest first."""
        listing = "SELECT trace FROM spans GROUP BY trace HAVING max(telling) ORDER BY min(start), trace"
        for (trace,) in self._database.execute(listing):
            texts = self._database.execute("SELECT text FROM spans WHERE trace = ? ORDER BY start, id", (trace,))
            spans = [Span(*json.loads(text)) for (text,) in texts]
            if not any(span.resource for span in spans):  # only OTLP has them, and an agent must have a name
                outermost = next((span for span in spans if not span.parent), spans[0])
                outermost.resource = {"service.name": clip(outermost.name.strip())}
            yield spans

    def score_names(self) -> dict[str, tuple[int, int]]:
        """For each name, how many of its scores people gave, and how many a program did."""
        query = "SELECT name, sum(by_person), sum(NOT by_person) FROM scores GROUP BY name ORDER BY count(*) DESC"
        return {json.loads(name): (people, programs) for name, people, programs in self._database.execute(query)}

    def scores(self, name: str) -> Iterator[Score]:
        """Those that people gave. One whose span is in none of the files has no `trace`."""
        query = "SELECT text, (SELECT trace FROM spans WHERE id = span) FROM scores WHERE name = ? AND by_person"
        for text, trace in self._database.execute(query, (jsontext.dumps(name),)):
            score = Score(*json.loads(text))
            yield score._replace(trace=score.trace or trace or "")

    def _stored(self, span: Span, mapped: dict[str, str], row: dict[str, Any], *, in_table: bool) -> tuple[Any, ...]:
        if span.fault:
            raise Refused(span.fault)
        jsontext.check_depth(span.attributes, _ATTRIBUTE_DEPTH)
        for field, source in mapped.items():
            column, *path = source.split(".")
            value = (span.resource | span.attributes).get(source)
            if value is None and column in row:
                value = Place(field, Kind.NAME, column, tuple(path)).find(row, in_table=in_table)
            if value not in (None, "", ABSENT):
                span.attributes[f"papayya.{field}"] = value
                self.found.add(field)
        if self._agent:
            span.attributes["papayya.agent"] = self._agent
        step = read_span(span, RULES)
        telling = assembly.is_relevant(step) or assembly.has_content(step)
        return span.trace, span.id, float(span.start), telling, jsontext.dumps([getattr(span, part) for part in _PARTS])
