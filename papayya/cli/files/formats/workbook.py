"""An xlsx workbook's sheets as rows of cells: text, numbers and truth values, with dates as ISO text."""

from __future__ import annotations

import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any
from xml.parsers.expat import ExpatError

from papayya.cli.files.formats import sheetxml
from papayya.cli.files.formats.header import extent
from papayya.cli.files.formats.rows import Raw, Unusable
from papayya.cli.files.formats.source import ROW_CHARS, Source
from papayya.cli.files.lookup import Lookup
from papayya.core import limits
from papayya.core.errors import Refused

_STYLES = "xl/styles.xml"
_STREAMED = re.compile(r"xl/(worksheets/[^/]+|sharedStrings[^/]*)$", re.IGNORECASE)
_LOADED = re.compile(r"(\.rels|\[Content_Types\]\.xml|workbook[^/]*|styles\.xml)$", re.IGNORECASE)
_DAMAGE = (zipfile.BadZipFile, zlib.error, ExpatError, EOFError, LookupError, ValueError, TypeError, SyntaxError)


class Workbook:
    def __init__(self, source: Source, stack: ExitStack) -> None:
        try:
            from openpyxl.reader.excel import ExcelReader
            from openpyxl.xml.constants import SHARED_STRINGS
        except ImportError:
            message = f"Reading {source.name} needs openpyxl. Run `pip install openpyxl`, or save the sheet as CSV."
            raise Refused(message, code="missing_package") from None
        self._source, self._texts = source, Lookup()
        stack.callback(self._texts.close)
        with self._undamaged(), warnings.catch_warnings(action="ignore"):  # of features that openpyxl would not save
            reader: Any = ExcelReader(stack.enter_context(source.bytes()), read_only=True, keep_links=False)
            self._archive = stack.enter_context(reader.archive)
            self._check_parts()
            reader.read_manifest()
            reader.read_workbook()
            found = [(sheet, link) for sheet, link in reader.parser.find_sheets() if "chartsheet" not in link.Type]
            self.sheets = {sheet.name: Sheet(self, sheet.name, link.target) for sheet, link in found}
            self.visible = [self.sheets[sheet.name] for sheet, _ in found if sheet.state == "visible"]
            self._epoch = reader.wb.epoch
            self._dates, self._widths = self._styles()
            if shared := reader.package.find(SHARED_STRINGS):
                with self._archive.open(shared.PartName[1:]) as part:
                    for index, text in sheetxml.read_part(part):
                        self._texts.add(index, text)

    def rows(self, path: str) -> Iterator[Raw]:
        with self._undamaged():
            with self._archive.open(path) as part:
                merged = sheetxml.merged_down(part)
            held: dict[int, tuple[int, Any]] = {}  # by column: the last row of a merged cell, and its value
            with self._archive.open(path) as part:
                for number, cells in sheetxml.read_part(part):
                    values = {column: self._value(*cell) for column, *cell in cells if cell[1] is not None or cell[2]}
                    if merged and values:
                        values |= {column: value for column, (last, value) in held.items() if number <= last}
                        held |= {at: (merged[number, at], values[at]) for at in values if (number, at) in merged}
                    row = [values.get(column, "") for column in range(max(values, default=-1) + 1)]
                    if extent(row):
                        yield Raw(number, row)

    def _value(self, attributes: Any, text: Any, is_formula: Any) -> Any:
        kind = attributes.get("t", "n")
        if kind == "s":
            if (shared := self._texts.get(int(text))) is None:
                raise ValueError(f"the text of cell {attributes.get('r', '')} is missing")
            return sheetxml.unescape(shared)
        if is_formula and not text and kind != "str":
            return Unusable("a formula with no saved result")
        if kind == "e":
            return Unusable(text)
        if kind != "n" or not text:
            return text in ("1", "true") if kind == "b" else sheetxml.unescape(text or "")
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
        style = attributes.get("s", "0")
        if style in self._dates:
            return self._date(number, self._dates[style])
        if type(number) is float and number.is_integer() and abs(number) < 1e15:
            number = int(number)
        if style in self._widths and type(number) is int:
            return str(number).zfill(self._widths[style])  # an id that is shown as 00042
        return number if math.isfinite(number) else Unusable(text)

    def _date(self, serial: float, has_time: bool) -> Any:
        from openpyxl.utils.datetime import from_excel

        try:
            moment: Any = from_excel(serial, self._epoch)
        except (OverflowError, ValueError):
            return serial
        whole_day = isinstance(moment, datetime) and not has_time and serial == int(serial)
        return (moment.date() if whole_day else moment).isoformat()

    def _styles(self) -> tuple[dict[str, bool], dict[str, int]]:
        """By style: those of dates, with whether they show a time, and those that pad with zeros, with their width."""
        from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
        from openpyxl.styles.stylesheet import Stylesheet
        from openpyxl.xml.functions import fromstring

        if _STYLES not in self._archive.namelist():
            return {}, {}
        styles: Any = Stylesheet.from_tree(fromstring(self._archive.read(_STYLES)))
        codes = {**BUILTIN_FORMATS, **styles.custom_formats}
        used = {str(at): codes.get(style.numFmtId, "") for at, style in enumerate(styles.cellXfs.xf)}
        dates = {at: code for at, code in used.items() if is_date_format(code) and not is_timedelta_format(code)}
        widths = {at: len(code) for at, code in used.items() if re.fullmatch("0{2,255}", code)}
        return {at: "h" in code.lower() for at, code in dates.items()}, widths

    def _check_parts(self) -> None:
        parts = self._archive.infolist()
        if not any(part.filename.startswith("xl/") and part.filename.endswith(".xml") for part in parts):
            raise Refused(f"{self._source.name} is a zip file, but no xlsx workbook. Unpack it, or save it as .xlsx.")
        self._source.check_unpacked(sum(part.file_size for part in parts))  # zipfile reads no more than is declared
        for part in parts:
            if part.file_size > ROW_CHARS and _LOADED.search(part.filename) and not _STREAMED.match(part.filename):
                raise ValueError(f"{part.filename} is over {ROW_CHARS // limits.MIB} MiB")

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, RuntimeError, OverflowError) as error:  # zipfile asks for a password with a RuntimeError
            message = f"{self._source.name} cannot be read as a workbook ({error}). Save it again, as .xlsx or CSV."
            raise Refused(message) from None


class Sheet:
    delimiter = ""

    def __init__(self, workbook: Workbook, name: str, path: str) -> None:
        self._workbook, self.name, self._path = workbook, name, path
        self.format = f'xlsx, sheet "{name}"'

    def __iter__(self) -> Iterator[Raw]:
        return self._workbook.rows(self._path)
