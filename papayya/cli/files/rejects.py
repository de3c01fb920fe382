"""The rows that were skipped, in the form that they came in, each with its problem. The file loads as it is."""

from __future__ import annotations

import csv
import filecmp
import io
import itertools
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from papayya.cli.files.formats.rows import REJECTED, Raw, Unusable
from papayya.cli.files.formats.source import is_piped
from papayya.cli.files.reader import RowFile
from papayya.core.text import as_text_cell

_EARLIER_NOTE = re.compile(rf'\{{\s*"{REJECTED}"\s*:\s*"(?:[^"\\]|\\.)*"\s*,?')
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_OWN_NAME = re.compile(r"\.rejects(-\d+)?$")


class Rejects:
    def __init__(self, rows: RowFile, draft: Path) -> None:
        self._given, self._draft = rows.source.given, draft
        delimiter = rows.table.grid.delimiter if rows.table else None
        self._suffix = {None: ".jsonl", "": ".xlsx", "\t": ".tsv"}.get(delimiter, ".csv")
        self._cells = None
        if rows.table:
            self._cells = _Delimited(draft, delimiter) if delimiter else _Workbook(draft)
            self._cells.header([REJECTED, *rows.table.names])

    def add(self, raw: Raw, problem: str) -> None:
        if self._cells:
            self._cells.add([problem, *raw.value])
            return
        text = " ".join(re.split(r"\s*[\r\n]\s*", raw.text))
        if type(raw.value) is dict:
            rest = text[found.end() if (found := _EARLIER_NOTE.match(text)) else 1 :].lstrip()
            text = f'{{"{REJECTED}": {json.dumps(problem)}{"" if rest == "}" else ", "}{rest}'
        _append(self._draft, text + "\n")

    def save(self) -> Path:
        """Beside the file, or else here. An earlier one may hold someone's corrections, and is never replaced."""
        if self._cells:
            self._cells.finish()
        is_file = not is_piped(self._given)
        folder = self._given.parent if is_file and os.access(self._given.parent, os.W_OK) else Path()
        stem = _OWN_NAME.sub("", Path(self._given.name.removesuffix(".gz")).stem) if is_file else "stdin"
        names = (f"{stem}.rejects{f'-{number}' if number > 1 else ''}{self._suffix}" for number in itertools.count(1))
        paths = (folder / name for name in names)
        path = next(path for path in paths if not os.path.lexists(path) or filecmp.cmp(path, self._draft, False))
        shutil.copyfile(self._draft, path)
        return path


class _Delimited:
    def __init__(self, path: Path, delimiter: str) -> None:
        self._path, self._delimiter = path, delimiter

    def header(self, names: Sequence[str]) -> None:
        _append(self._path, "\ufeff")  # by which Excel knows UTF-8
        self.add(names)

    def add(self, cells: Sequence[str]) -> None:
        line = io.StringIO()
        writer = csv.writer(line, delimiter=self._delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(map(as_text_cell, cells))
        _append(self._path, line.getvalue())

    def finish(self) -> None:
        """Every row is on disk already."""


class _Workbook:
    def __init__(self, path: Path) -> None:
        from openpyxl import Workbook

        self._path, self._book = path, Workbook(write_only=True)
        self._sheet = self._book.create_sheet("Rejects")

    def add(self, cells: Sequence[Any]) -> None:
        self._sheet.append([self._text(cell) if isinstance(cell, str) else cell for cell in cells])

    header = add

    def finish(self) -> None:
        self._book.save(self._path)

    def _text(self, text: str) -> Any:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.cell.rich_text import CellRichText

        cell: Any = WriteOnlyCell(self._sheet)
        if type(text) is Unusable:  # it must stay a fault until someone corrects it
            cell.value, cell.data_type = text if text.startswith("#") else "#N/A", "e"
        elif text:  # as plain text, openpyxl would make a formula of `=…`, and cut a long one
            cell.value = CellRichText(_NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.number_format = "@"
        return cell


def _append(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write(text.encode(errors="surrogateescape"))
