"""A file of any format as rows of fields."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from papayya.cli.files import cells
from papayya.cli.files.columns import ABSENT, Columns, Kind, Layout, Place, listed, nested
from papayya.cli.files.dates import Dates
from papayya.cli.files.formats.delimited import Delimited
from papayya.cli.files.formats.header import fold, is_blank
from papayya.cli.files.formats.jsonrows import JsonRows, is_json, lists_in
from papayya.cli.files.formats.otlpspans import OtlpSpans, is_long_otlp
from papayya.cli.files.formats.parquet import ParquetRows
from papayya.cli.files.formats.rows import REJECTED, Raw, Unusable, empty
from papayya.cli.files.formats.source import Source, open_source
from papayya.cli.files.formats.table import Table, choose_sheet
from papayya.cli.files.formats.workbook import Workbook
from papayya.cli.files.numbers import Numbers
from papayya.core.errors import Refused

_PAGES, _SAMPLED_ROWS = ("data", "runs"), 10
_NAME, _PAYLOAD = Kind.NAME, Kind.PAYLOAD  # looking up a member is slow, and these two are most cells


@dataclass(frozen=True)
class Reading:
    """What the user said of how to read a file."""

    maps: Sequence[str] | None = None
    dates: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    rows: str | None = None


class Row(NamedTuple):
    number: int  # from 1, counting bad rows but not blank ones
    fields: dict[str, Any]  # those that the row has
    value: Any  # as the file has it; a table's row is its cells by name


class RowFile:
    def __init__(self, source: Source, layout: Layout, reading: Reading, stack: ExitStack) -> None:
        self.source, self.name, self.columns = source, source.name, Columns(layout, reading.maps or ())
        self._layout, self._evidence, self.found_at = layout, self.columns, ""
        self.dates = Dates(reading.dates, lambda: (value for value, _ in self._cells(Kind.TIME)))
        self.raw = self._format(reading, stack)
        self.table = self.raw if isinstance(self.raw, Table) else None
        self.numbers = Numbers(self.table.grid.delimiter if self.table else "", self._figures)
        if self.table:
            self._names = [name or f"column_{at}" for at, name in enumerate(self.table.names, 1)]
            self._places = self.columns.places(tuple(self._names))
            self.refuse_twins([place.column for place in self._places])

    @property
    def identity(self) -> str:
        """The same for the same rows of the same file."""
        sheet = getattr(self.table and self.table.grid, "name", None)
        return self.source.digest if sheet is None else f"{self.source.digest}\n{sheet}"

    def row(self, number: int, raw: Raw) -> Row:
        if raw.problem:
            raise Refused(raw.problem)
        value, places = self._placed(raw)
        fields: dict[str, Any] = {}
        for place in places:
            if fields.get(place.field) is None:
                found = place.find(value, in_table=bool(self.table)) if place.path else value[place.column]
                if found is not ABSENT:
                    fields[place.field] = self._read(place, found)
        return Row(number, fields, value)

    def whole(self, row: Row) -> Any:
        """The row as one value."""
        if not self.table:
            return row.value
        named = zip(self.table.names, row.value.items(), strict=True)
        return {key: cells.payload(_usable(cell, key)) for name, (key, cell) in named if name or not is_blank(cell)}

    def is_export(self) -> bool:
        """Whether one of its first rows belongs to a trace export."""
        values = (raw.value for raw in itertools.islice(self.raw, _SAMPLED_ROWS) if not raw.problem)
        if self.table:
            values = (dict(zip(self._names, value, strict=True)) for value in values)
        return self._layout.is_export is not None and any(map(self._layout.is_export, values))

    def read_no_fields(self, figures: Layout) -> None:
        """From now on, a row has only its `value`, and doubts about dates and numbers are settled by `figures`."""
        self.columns, self._places, self._evidence = Columns(Layout({}, ()), ()), [], Columns(figures, ())

    def refuse_twins(self, columns: Sequence[str]) -> None:
        counts = Counter(map(fold, self.table.names if self.table else ()))
        if twin := next((column for column in columns if column and counts[fold(column)] > 1), None):
            raise Refused(f'{self.name} has more than one column "{twin}". Rename or delete all but one.')

    def _format(self, reading: Reading, stack: ExitStack) -> JsonRows | OtlpSpans | ParquetRows | Table:
        source, known, sheet = self.source, self.columns.known, reading.sheet
        if reading.rows is not None and not (source.is_text and is_json(source)):
            raise Refused(f"{self.name} is not JSON, so its rows have no path. Leave out --rows.")
        if source.is_zip:
            return choose_sheet(Workbook(source, stack), self.name, sheet, known)
        if sheet is not None:
            raise Refused(f"{self.name} is not an xlsx workbook, so it has no sheets. Leave out --sheet.")
        if source.is_parquet:
            return ParquetRows(source)
        if not source.head.strip():
            raise empty(self.name)
        if is_json(source):
            return self._json(reading.rows)
        table = Table(Delimited(source, known), known)
        # Without a name to go by, lines that are each a JSON text or number are JSON Lines.
        if not table.known and source.suffix not in (".csv", ".tsv"):
            lines = JsonRows(source)
            if not next(iter(lines)).problem:
                return lines
        return table

    def _json(self, path: str | None) -> JsonRows | OtlpSpans:
        source, is_row, is_export = self.source, self.columns.is_row, self._layout.is_export
        if is_export is None:
            return JsonRows(source, lambda key, first: is_row(first))
        if path is None and is_long_otlp(source):
            return OtlpSpans(source)
        # An export of one trace has several lists, and is read whole.
        rows = JsonRows(source, lambda key, first: key in _PAGES if is_export(first) else is_row(first))
        whole = rows.lone_object() if path is None else None
        if path is None and (whole is None or is_row(whole) or is_export(whole)):
            return rows
        if path is not None:
            rows = JsonRows(source, path=path.split("."))
            if next(iter(rows), None):
                return rows
            whole = JsonRows(source).lone_object()
        lists = dict(lists_in(whole or {}))
        likely = [at for at, first in lists.items() if is_row(first) or is_export(first)]
        if path is None and len(likely) == 1:
            self.found_at = ".".join(likely[0])
            return JsonRows(source, path=likely[0])
        if path is None and not likely and (not lists or self.columns.known & set(map(fold, whole or ()))):
            return rows
        raise _unplaced(self.name, path, {".".join(at): lists[at] for at in likely or lists})

    def _placed(self, raw: Raw) -> tuple[Any, list[Place]]:
        if self.table:
            return dict(zip(self._names, raw.value, strict=True)), self._places
        if type(raw.value) is not dict:
            return raw.value, []
        raw.value.pop(REJECTED, None)
        self.columns.example = self.columns.example or raw.value
        return raw.value, self.columns.places(tuple(raw.value))

    def _read(self, place: Place, value: Any) -> Any:
        kind, column, in_table = place.kind, place.column, self.table is not None and not place.path
        if type(value) is Unusable:
            _usable(value, column)
        if kind is _NAME:
            return cells.name(value, column, in_table=in_table)
        if kind is _PAYLOAD:
            if in_table:
                return cells.payload(value)
            return cells.json_text(value) if self._layout.is_export and place.field != "input_ref" else value
        if kind is Kind.TAG:
            return value if type(value) is bool else cells.name(value, column, in_table=in_table)
        if kind is Kind.TAGS:
            return cells.payload(value)
        if kind is Kind.TIME:
            return self.dates.read(value, column)
        if kind is Kind.TEXT:
            return None if value is None or is_blank(value) else str(value) if in_table else value
        if kind is Kind.DETAIL:
            return None if cells.is_nothing(value) else cells.payload(value)
        return self.numbers.read(value, column, whole=kind is Kind.COUNT)

    def _cells(self, *kinds: Kind) -> Iterator[tuple[Any, Kind]]:
        for raw in self.raw:
            if not raw.problem:
                value, _ = self._placed(raw)
                places = self._evidence.places(tuple(value)) if type(value) is dict else []
                wanted = (place for place in places if place.kind in kinds)
                yield from ((place.find(value, in_table=bool(self.table)), place.kind) for place in wanted)

    def _figures(self) -> Iterator[tuple[Any, bool]]:
        return ((value, kind is Kind.COUNT) for value, kind in self._cells(Kind.COUNT, Kind.NUMBER))


@contextmanager
def open_rows(path: Path, layout: Layout, reading: Reading) -> Iterator[RowFile]:
    with ExitStack() as stack:
        yield RowFile(stack.enter_context(open_source(path, reading.encoding)), layout, reading, stack)


def read_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value of a file, with its line. A top-level array gives its elements."""
    with open_source(path) as source:
        if not source.is_text:
            raise Refused(f"{source.name} is a workbook, a zip file or Parquet. Give JSON or JSON Lines.")
        raw = None
        for raw in JsonRows(source):
            if raw.problem:
                raise Refused(f"Line {raw.line} of {source.name}: {raw.problem}", code="bad_json")
            yield raw.line, raw.value
        if raw is None:
            raise empty(source.name)


def _unplaced(name: str, asked: str | None, lists: dict[str, Any]) -> Refused:
    """`lists` has the first element of each list of objects in a file, by its path."""
    fault = f"{name} is one object, and no row." if asked is None else f'{name} has no rows at "{asked}".'
    if not lists:
        return Refused(f"{fault} Leave out --rows.", code="missing_rows")
    best = next((path for path, first in lists.items() if nested(first, "output")), next(iter(lists)))
    mapping = f" --map output={inner}" if (inner := nested(lists[best], "output")) else ""
    advice = f"Name the one with the rows, as in --rows {best}{mapping}"
    return Refused(f"{fault} It has lists of objects at {listed(lists)}. {advice}", code="missing_rows")


def _usable(cell: Any, column: str) -> Any:
    if type(cell) is Unusable:
        raise Refused(f"{column} holds {cell}. Correct the cell in a spreadsheet, and save the workbook.")
    return cell
