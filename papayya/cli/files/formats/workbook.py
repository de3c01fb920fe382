"""An xlsx workbook's sheets as rows of cells: text, numbers and truth values, with dates as ISO text."""

from __future__ import annotations

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any

from papayya.cli.files.formats.header import extent
from papayya.cli.files.formats.rows import Raw, Unusable
from papayya.cli.files.formats.source import Source
from papayya.core import limits
from papayya.core.errors import Refused

_UNPACKED_BYTES = 1024 * limits.MIB  # openpyxl holds a workbook's texts in memory
_SETTINGS_BYTES = 32 * limits.MIB  # it parses these parts whole, into many times their size
_SETTINGS = re.compile(r"(\.rels|\[Content_Types\]\.xml|workbook[^/]*|styles\.xml)$", re.IGNORECASE)
_MOST_ROWS = 1_048_576  # as in Excel
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"[<:]f[ />]")
# What XML cannot hold is stored escaped, as `_x000D_` is a carriage return, and openpyxl leaves it so.
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|D[89A-F][0-9A-F]{2}|FFF[EF])_", re.IGNORECASE)


class Workbook:
    def __init__(self, source: Source, stack: ExitStack) -> None:
        self.source, self._stack = source, stack
        warnings.filterwarnings("ignore", module="openpyxl")  # they are of features that it would not save
        with self.undamaged():
            self.results = self._open(data_only=True)
            paths = {sheet.name: link.target for sheet, link in self.results.parser.find_sheets()}
            self.sheets = {sheet.title: Sheet(self, sheet, paths[sheet.title]) for sheet in self.results.wb.worksheets}
        self.visible = [sheet for sheet in self.sheets.values() if sheet.is_visible]

    @cached_property
    def formulas(self) -> Any:
        """openpyxl gives a cell's formula or its result, so it takes a second reading to see that one has no result."""
        return self._open(data_only=False).wb

    def _open(self, *, data_only: bool) -> Any:
        """The steps of `load_workbook` that cells need. The others fail on details such as a broken print area."""
        try:
            from openpyxl.reader.excel import ExcelReader
            from openpyxl.styles.stylesheet import apply_stylesheet
        except ImportError:
            message = f"Reading {self.source.name} needs openpyxl. Run `pip install openpyxl`, or save it as CSV."
            raise Refused(message, code="missing_package") from None
        file = self._stack.enter_context(self.source.bytes())
        reader: Any = ExcelReader(file, read_only=True, data_only=data_only, keep_links=False)
        self._check_parts(self._stack.enter_context(reader.archive).infolist())
        reader.read_manifest()
        if data_only:
            reader.read_strings()
        else:
            reader.shared_strings = self.results.shared_strings
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        reader.read_worksheets()
        for sheet in reader.wb.worksheets:
            sheet.reset_dimensions()  # some programs declare too few rows, and openpyxl would stop there
        return reader

    def _check_parts(self, parts: list[Any]) -> None:
        name, size = self.source.name, sum(part.file_size for part in parts)  # zipfile reads no more than is declared
        if not any(part.filename.startswith("xl/") and part.filename.endswith(".xml") for part in parts):
            raise Refused(f"{name} is a zip file, and not an xlsx workbook. Unpack it, or save it as .xlsx.")
        self.source.check_unpacked(size)
        if size > _UNPACKED_BYTES:
            raise Refused(f"{name} unpacks to over 1 GiB, the limit for a workbook. Save the sheet as CSV.")
        for part in parts:
            if part.file_size > _SETTINGS_BYTES and _SETTINGS.search(part.filename):
                raise ValueError(f"{part.filename} is over {_SETTINGS_BYTES // limits.MIB} MiB")

    @contextmanager
    def undamaged(self) -> Iterator[None]:
        try:
            yield
        except Refused:
            raise
        except Exception as error:  # openpyxl has no one error for a damaged file
            message = f"{self.source.name} cannot be read as a workbook ({error}). Save it again, as .xlsx or CSV."
            raise Refused(message) from None


class Sheet:
    delimiter = ""

    def __init__(self, workbook: Workbook, sheet: Any, path: str) -> None:
        self._workbook, self._sheet, self._path = workbook, sheet, path
        self.name, self.is_visible = sheet.title, sheet.sheet_state == "visible"
        self.format = f'xlsx, sheet "{self.name}"'

    def __iter__(self) -> Iterator[Raw]:
        with self._workbook.undamaged():
            merged, has_formulas = self._features
            written = self._workbook.formulas[self.name].values if has_formulas else itertools.repeat(())
            held: dict[int, tuple[int, Any]] = {}  # by column: the last row of a merged cell, and its value
            for number, (cells, formulas) in enumerate(zip(self._sheet.rows, written, strict=False), 1):
                if number > _MOST_ROWS:
                    raise ValueError(f"a sheet has over {_MOST_ROWS:,} rows")
                row = list(itertools.starmap(_value, itertools.zip_longest(cells, formulas)))
                if not extent(row):
                    continue
                if merged:
                    for at, (last, value) in held.items():
                        if number <= last:
                            row += [""] * (at + 1 - len(row))
                            row[at] = value
                    held |= {at: (merged[number, at], cell) for at, cell in enumerate(row) if (number, at) in merged}
                while row[-1] == "":  # cells that have only a style
                    row.pop()
                yield Raw(number, row)

    @cached_property
    def _features(self) -> tuple[dict[tuple[int, int], int], bool]:
        """What openpyxl does not tell of a sheet that it streams: the last row of each cell that is merged downwards,
        by its first (row, column), and whether the sheet has any formula."""
        from openpyxl.utils import range_boundaries

        merged: dict[tuple[int, int], int] = {}
        has_formulas, chunk = False, b""
        with self._workbook.results.archive.open(self._path) as part:
            while more := part.read(limits.MIB):
                chunk = chunk[-64:] + more
                has_formulas = has_formulas or bool(_FORMULA.search(chunk))
                ranges: Any = (range_boundaries(found.decode()) for found in _MERGED.findall(chunk))
                merged |= {(first, column - 1): last for column, first, _, last in ranges if first != last}
        return merged, has_formulas


def _value(cell: Any, formula: Any) -> Any:
    value = cell.value
    if value is None:  # the type "str" marks a formula whose result is an empty text
        return "" if not formula or cell.data_type == "str" else Unusable("a formula with no saved result")
    if cell.data_type == "e" or (type(value) is float and not math.isfinite(value)):
        return Unusable(value)
    if type(value) is str:
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    if type(value) is datetime and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    if type(value) is timedelta:
        value /= timedelta(days=1)  # the number that the cell stores
    if type(value) is float and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("0{2,255}", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id that is shown as 00042
    return value
