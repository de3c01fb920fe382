import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

from papayya.cli.files.importing import LAYOUT
from papayya.cli.files.reader import Reading, open_rows
from papayya.core.errors import Refused


def save(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def workbook(name="book.xlsx", edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(name)
    return name


def repack(name, part, change):
    """Rewrite one part of a workbook, as another program would have written it."""
    with zipfile.ZipFile(name) as archive:
        parts = {path: archive.read(path) for path in archive.namelist()}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in (parts | {part: change(parts.get(part))}).items():
            archive.writestr(path, content)
    return name


def fields(name, **reading):
    with open_rows(Path(name), LAYOUT, Reading(**reading)) as rows:
        return [rows.row(number, raw).fields for number, raw in enumerate(rows.raw, 1)]


def column(field, name, **reading):
    return [row[field] for row in fields(name, **reading)]


def refusal(name, **reading):
    with pytest.raises(Refused) as caught:
        fields(name, **reading)
    return caught.value.message
