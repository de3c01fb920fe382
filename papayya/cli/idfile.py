"""The file behind `--ids-from`: one id a line, or a sheet with an `id` or `item_id` column."""

from __future__ import annotations

import codecs
import csv
import sys
from pathlib import Path

from papayya.core import limits
from papayya.core.errors import Refused

_HEADERS = ("item_id", "id", "ids")
_MOST_BYTES = 16 * limits.MIB
_TITLE_ROWS = 5


def read_ids(path: Path) -> list[str]:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise Refused(f"{path} is over {_MOST_BYTES // limits.MIB} MiB. List at most {limits.LISTED_IDS:,} ids.")
    lines = [line.strip() for line in _decode(data).replace("\r", "\n").split("\n") if line.strip()]
    try:
        ids = _column(lines)
    except csv.Error as error:
        raise Refused(f"{path} is not a list of ids ({error}). Write one a line.") from None
    if not ids:
        raise Refused(f"{path} lists no ids. Write one a line.")
    return ids


def _column(lines: list[str]) -> list[str]:
    for start, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in ",;\t":
            names = [name.strip().lower().replace(" ", "_") for name in next(csv.reader([line], delimiter=delimiter))]
            if header := next((name for name in _HEADERS if name in names), None):
                at = names.index(header)
                cells = (
                    row[at].strip() for row in csv.reader(lines[start + 1 :], delimiter=delimiter) if len(row) > at
                )
                return [cell for cell in cells if cell]
    return [line[1:-1].replace('""', '"') if len(line) > 2 and line[0] == line[-1] == '"' else line for line in lines]


def _decode(data: bytes) -> str:
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
