"""The two parts of a workbook that grow with its data, streamed. openpyxl's own reader keeps every text in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import IO, Any
from xml.parsers import expat

from papayya.cli.files.formats.source import ROW_CHARS

Cell = tuple[int, dict[str, str], str | None, bool]  # column, attributes, text, whether it is a formula
_CHUNK_BYTES = 64 * 1024
_MOST_COLUMNS = 16_384
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def read_part(part: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """A sheet's rows as (number, cells), or the shared texts as (index, text)."""
    done: list[tuple[int, Any]] = []
    cells: list[Cell] = []
    pieces: list[str] = []
    cell: dict[str, str] = {}
    number = texts = size = 0
    wanted = phonetic = formula = valued = False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cell, number, wanted, phonetic, formula, valued
        tag = _local(tag)
        if tag == "c":
            cell, formula, valued = attributes, False, False
        elif tag == "v" or tag == "t":
            wanted, valued = not phonetic, True
        elif tag == "row":
            number = int(attributes.get("r", number + 1))
        elif tag == "f":
            formula = True
        elif tag == "rPh":
            phonetic = True

    def end(tag: str) -> None:
        nonlocal cells, texts, size, wanted, phonetic
        tag, wanted = _local(tag), False
        if tag == "c":
            column = _column(cell["r"].rstrip("0123456789")) if "r" in cell else cells[-1][0] + 1 if cells else 0
            if len(cells) >= _MOST_COLUMNS:
                raise ValueError("a row has too many cells")
            cells.append((column, cell, "".join(pieces) if valued else None, formula))
            pieces.clear()
        elif tag == "row":
            done.append((number, cells))
            cells, size = [], 0
        elif tag == "si":
            done.append((texts, "".join(pieces)))
            texts, size = texts + 1, 0
            pieces.clear()
        elif tag == "rPh":
            phonetic = False

    def text(piece: str) -> None:
        if wanted:
            pieces.append(piece)

    parser = _parser(start, end, text)
    while chunk := part.read(_CHUNK_BYTES):
        if (size := size + len(chunk)) > ROW_CHARS:
            raise ValueError("a row is over the limit")
        parser.Parse(chunk)
        yield from done
        done.clear()
    parser.Parse(b"", True)
    yield from done


def merged_down(part: IO[bytes]) -> dict[tuple[int, int], int]:
    """The last row of each merged range, by its first (row, column). They are listed after the cells that need them."""
    found, tail = {}, b""
    while chunk := part.read(16 * _CHUNK_BYTES):
        for letters, first, last in _MERGED.findall(tail + chunk):
            if first != last:
                found[int(first), _column(letters.decode())] = int(last)
        tail = chunk[-64:]
    return found


def unescape(text: str) -> str:
    """Excel writes a carriage return as `_x000D_`."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _parser(start: Callable[..., None], end: Callable[..., None], text: Callable[..., None]) -> Any:
    def refuse(*_: Any) -> None:
        raise ValueError("it declares XML entities")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
    parser.StartDoctypeDeclHandler = refuse
    return parser


@lru_cache(256)
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@lru_cache(1024)
def _column(letters: str) -> int:
    from openpyxl.utils import column_index_from_string

    return column_index_from_string(letters) - 1
