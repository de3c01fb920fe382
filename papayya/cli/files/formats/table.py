"""Rows of cells under a header, from CSV or from a workbook."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

from papayya.cli.files.formats.delimited import Delimited
from papayya.cli.files.formats.header import SEARCHED_ROWS, extent, find_header, is_blank
from papayya.cli.files.formats.rows import REJECTED, Raw, empty
from papayya.cli.files.formats.workbook import Sheet, Workbook
from papayya.core.errors import Refused
from papayya.core.text import counted, suggestion

_TOTAL = re.compile(r"\s*((grand |sub)?totals?|summe?|gesamt):?\s*", re.IGNORECASE)
_FIGURE = re.compile(r"[\d\s.,+-]*")


class Table:
    def __init__(self, grid: Delimited | Sheet, known: Collection[str]) -> None:
        self.grid, self.format = grid, grid.format
        sample = list(itertools.islice(grid, SEARCHED_ROWS))
        self.known, self.above = find_header([raw.value for raw in sample], known)
        self._header = sample[self.above] if sample else Raw(0, [])
        self.line = self._header.line
        names = [str(cell).strip() for cell in self._header.value]
        self._marked = names.index(REJECTED) if REJECTED in names else None
        if self._marked is not None and grid.delimiter:
            names = [name.removeprefix("'") for name in names]
        self.names = [name for name in names[: extent(names)] if name != REJECTED]

    def __iter__(self) -> Iterator[Raw]:
        """Each row has a cell for every name, or a problem."""
        rows = (self._fitted(raw) for raw in itertools.islice(self.grid, self.above + 1, None) if self._is_data(raw))
        if (last := next(rows, None)) is None:
            return
        for raw in rows:
            yield last
            last = raw
        yield last._replace(problem="This is a row of totals. Delete it.") if _is_totals(last.value) else last

    def _is_data(self, raw: Raw) -> bool:
        cells, header = raw.value, self._header.value
        if len(header) == 1:
            return True
        # Files that were joined repeat their header, and a byte-order mark with it.
        repeated = cells[1:] == header[1:] and str(cells[0]).strip('\ufeff"') == header[0]
        return not repeated and cells not in ([""], ["```"])

    def _fitted(self, raw: Raw) -> Raw:
        cells, width = raw.value, len(self.names)
        if self._marked is None and len(cells) == width:
            return raw
        if self._marked is not None:
            cells = [cell for at, cell in enumerate(cells) if at != self._marked]
            cells = [cell.removeprefix("'") for cell in cells] if self.grid.delimiter else cells
        if self.grid.delimiter and (len(cells) < width or extent(cells) > width):
            count = len(cells) if len(cells) < width else extent(cells)
            problem = (
                f"The row has {counted(count, 'cell')}, and the header names {width}. "
                "Give each column a cell, and put quotes round a cell that holds a separator or a line break."
            )
            return Raw(raw.line, cells, raw.problem or problem)
        # A workbook stores no empty cells, and what lies beside its table are notes.
        return Raw(raw.line, (cells + [""] * width)[:width], raw.problem)


def choose_sheet(workbook: Workbook, name: str, wanted: str | None, known: Collection[str]) -> Table:
    """The sheet that was asked for, or the only one that can be meant."""
    if wanted is not None:
        for title, sheet in workbook.sheets.items():
            if title.strip().casefold() == wanted.strip().casefold():
                return Table(sheet, known)
        hint = suggestion(wanted, workbook.sheets)
        raise Refused(f'{name} has no sheet "{wanted}".{hint} Its sheets are: {", ".join(workbook.sheets)}.')
    tables = {sheet.name: Table(sheet, known) for sheet in workbook.visible}
    filled = {title: table for title, table in tables.items() if table.names}
    likely = {title: table for title, table in filled.items() if table.known} or filled
    if len(likely) > 1:
        titles = ", ".join(f'"{title}"' for title in likely)
        raise Refused(f"{name} has data on the sheets {titles}. Choose one with --sheet.", code="ambiguous_sheet")
    if not likely:
        raise empty(name)
    return next(iter(likely.values()))


def _is_totals(cells: list[Any]) -> bool:
    label, *figures = [str(cell) for cell in cells if not is_blank(cell)] or [""]
    has_gaps = any(map(is_blank, cells))
    return has_gaps and bool(_TOTAL.fullmatch(label)) and all(_FIGURE.fullmatch(figure) for figure in figures)
