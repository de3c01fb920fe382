"""CSV and TSV as rows of cells."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from papayya.cli.files.formats import encodings
from papayya.cli.files.formats.header import SEARCHED_ROWS, extent, find_header
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import ROW_CHARS, Source

_FORMATS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
_EXCELS_HINT = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.IGNORECASE)
_QUOTING = 'A quote is out of place or never closed. Put the whole cell in quotes, and write a quote inside it as "".'
_ROWS_OR_CELL = (
    "A quote opens here and closes on line {:,}, yet each of these lines is a whole row too. "
    'Put the cells that hold a quote in quotes, and write it as "", or save the file as CSV or JSON Lines.'
)


class Delimited:
    def __init__(self, source: Source, known: Collection[str]) -> None:
        csv.field_size_limit(ROW_CHARS + 1)
        self._source, self._spaced = source, False
        self._tabs = 0  # in the header of a TSV
        hint = _EXCELS_HINT.match(source.head)
        self._first_line = 2 if hint else 1
        likeliest = "\t" if source.suffix in (".tsv", ".tab") else ","
        choices = [hint[1]] if hint and hint[1] != '"' else dict.fromkeys([likeliest, *_FORMATS])
        self.delimiter = max(choices, key=lambda delimiter: self._fit(delimiter, known))
        self.format = _FORMATS.get(self.delimiter, "CSV")
        sample = self._sample(self.delimiter)
        names = sample[find_header(sample, known).at][1:] if sample else []
        # Spaces that start a cell are part of it, unless the header shows that they follow every separator.
        self._spaced = any(names) and all(name.startswith(" ") for name in names if name)
        self._tabs = len(names) if self.delimiter == "\t" else 0

    def __iter__(self) -> Iterator[Raw]:
        return self._rows(self._source.lines(), self.delimiter)

    def _fit(self, delimiter: str, known: Collection[str]) -> tuple[int, bool, float, int]:
        if not (rows := self._sample(delimiter)):
            return 0, False, 0, 0
        header = find_header(rows, known)
        width, below = len(rows[header.at]), rows[header.at :]
        # Text has commas of its own, so a separator must split the first row, or the rows below a title, evenly.
        even = sum(len(row) == width for row in below) / len(rows)
        return (header.known, True, even, width) if width > 1 else (header.known, False, 0, 0)

    def _sample(self, delimiter: str) -> list[list[str]]:
        rows = self._rows(io.StringIO(self._source.head, newline=""), delimiter)
        return [raw.value for raw in itertools.islice(rows, SEARCHED_ROWS)]

    def _doubt(self, line: int, lines: list[str]) -> str:
        """In TSV with no quoting, two stray quotes would make one cell of all the rows between them."""
        if self._tabs and len(lines) > 1 and all(text.count("\t") == self._tabs for text in lines if text.strip()):
            return _ROWS_OR_CELL.format(line + len(lines) - 1)
        return ""

    def _rows(self, lines: Iterable[str], delimiter: str) -> Iterator[Raw]:
        unread = itertools.islice(lines, self._first_line - 1, None)
        again: deque[str] = deque()
        taken: list[str] = []
        line, size = self._first_line, 0

        def take() -> str:
            nonlocal size
            text = again.popleft() if again else next(unread, "")
            if (size := size + len(text)) > ROW_CHARS:
                raise csv.Error
            taken.append(text)
            return text

        while True:
            try:
                for cells in csv.reader(
                    iter(take, ""), delimiter=delimiter, skipinitialspace=self._spaced, strict=True
                ):
                    if extent(cells) or cells == [""]:  # `""` alone is an empty cell, not a blank line
                        yield Raw(line, cells, encodings.fault("".join(taken)) or self._doubt(line, taken))
                    line, size = line + len(taken), 0
                    taken.clear()
                return
            except csv.Error:
                if size > ROW_CHARS:
                    raise self._source.too_long(line) from None
            # Only the line where it began is given up, so that one stray quote swallows no other row.
            again.extendleft(text for text in reversed(taken[1:]) if text)
            # Many programs write TSV with no quoting at all.
            problem = encodings.fault(taken[0]) if delimiter == "\t" else _QUOTING
            yield Raw(line, taken[0].rstrip("\r\n").split(delimiter), problem)
            line, size = line + 1, 0
            taken.clear()
