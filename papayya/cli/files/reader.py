"""A file of any format as rows of fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from papayya.cli.files import cells
from papayya.cli.files.columns import ABSENT, Columns, Kind, Layout, Place
from papayya.cli.files.dates import Dates
from papayya.cli.files.formats.delimited import Delimited
from papayya.cli.files.formats.header import fold, is_blank
from papayya.cli.files.formats.jsonrows import JsonRows, is_json
from papayya.cli.files.formats.rows import REJECTED, Raw, Unusable, empty
from papayya.cli.files.formats.source import Source, open_source
from papayya.cli.files.formats.table import Table, choose_sheet
from papayya.cli.files.formats.workbook import Workbook
from papayya.core.errors import Refused

_NAME, _PAYLOAD = Kind.NAME, Kind.PAYLOAD  # looking up a member is slow, and these two are most cells


@dataclass(frozen=True)
class Reading:
    """What the user said of how to read a file."""

    maps: Sequence[str] | None = None
    dates: str | None = None
    sheet: str | None = None
    encoding: str | None = None


class Row(NamedTuple):
    number: int  # from 1, counting bad rows but not blank ones
    fields: dict[str, Any]  # those that the row has
    value: Any  # as the file has it; a table's row is its cells by name


class RowFile:
    def __init__(self, source: Source, layout: Layout, reading: Reading, stack: ExitStack) -> None:
        self.source, self.name, self.columns = source, source.name, Columns(layout, reading.maps or ())
        self.dates = Dates(reading.dates, self._times)
        self.raw = self._format(reading.sheet, stack)
        self.table = self.raw if isinstance(self.raw, Table) else None
        self._delimiter = self.table.grid.delimiter if self.table else ""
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

    def refuse_twins(self, columns: Sequence[str]) -> None:
        counts = Counter(map(fold, self.table.names if self.table else ()))
        if twin := next((column for column in columns if column and counts[fold(column)] > 1), None):
            raise Refused(f'{self.name} has more than one column "{twin}". Rename or delete all but one.')

    def _format(self, sheet: str | None, stack: ExitStack) -> JsonRows | Table:
        source, known = self.source, self.columns.known
        if source.is_zip:
            return choose_sheet(Workbook(source, stack), self.name, sheet, known)
        if sheet is not None:
            raise Refused(f"{self.name} is not an xlsx workbook, so it has no sheets. Leave out --sheet.")
        if not source.head.strip():
            raise empty(self.name)
        if is_json(source):
            return JsonRows(source, self.columns.is_row)
        table = Table(Delimited(source, known), known)
        # Without a name to go by, lines that are each a JSON text or number are JSON Lines.
        if not table.known and source.suffix not in (".csv", ".tsv"):
            lines = JsonRows(source)
            if not next(iter(lines)).problem:
                return lines
        return table

    def _placed(self, raw: Raw) -> tuple[Any, list[Place]]:
        if self.table:
            return dict(zip(self._names, raw.value, strict=True)), self._places
        if type(raw.value) is not dict:
            return raw.value, []
        raw.value.pop(REJECTED, None)
        return raw.value, self.columns.places(tuple(raw.value))

    def _read(self, place: Place, value: Any) -> Any:
        kind, column, in_table = place.kind, place.column, self.table is not None and not place.path
        if type(value) is Unusable:
            _usable(value, column)
        if kind is _NAME:
            return cells.name(value, column, in_table=in_table)
        if kind is _PAYLOAD:
            return cells.payload(value) if in_table else value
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
        return cells.number(value, column, whole=kind is Kind.COUNT, delimiter=self._delimiter)

    def _times(self) -> Iterator[Any]:
        for raw in self.raw:
            if not raw.problem:
                value, places = self._placed(raw)
                yield from (place.find(value, in_table=bool(self.table)) for place in places if place.kind is Kind.TIME)


@contextmanager
def open_rows(path: Path, layout: Layout, reading: Reading) -> Iterator[RowFile]:
    with ExitStack() as stack:
        yield RowFile(stack.enter_context(open_source(path, reading.encoding)), layout, reading, stack)


def read_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value of a file, with its line. A top-level array gives its elements."""
    with open_source(path) as source:
        if source.is_zip:
            raise Refused(f"{source.name} is a workbook or a zip file. Give JSON or JSON Lines.")
        raw = None
        for raw in JsonRows(source):
            if raw.problem:
                raise Refused(f"Line {raw.line} of {source.name}: {raw.problem}", code="bad_json")
            yield raw.line, raw.value
        if raw is None:
            raise empty(source.name)


def _usable(cell: Any, column: str) -> Any:
    if type(cell) is Unusable:
        raise Refused(f"{column} holds {cell}. Correct the cell in a spreadsheet, and save the workbook.")
    return cell
