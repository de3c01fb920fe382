"""The file behind `--ids-from`: one id a line, or any file of rows with an `item_id` or `id` column."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from papayya.cli.files import cells
from papayya.cli.files.columns import Kind, Layout, listed
from papayya.cli.files.formats import encodings
from papayya.cli.files.formats.jsonrows import is_json
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.reader import Reading, RowFile, open_rows
from papayya.core import limits
from papayya.core.errors import Refused

_LAYOUT = Layout({"item_id id ids item_ids": Kind.NAME}, telling=("item_id",))


def read_ids(path: Path) -> list[str]:
    ids: dict[str, None] = {}
    with open_rows(path, _LAYOUT, Reading()) as rows:
        is_list = not rows.table.known if rows.table else rows.source.is_text and not is_json(rows.source)
        for raw in _listed(rows) if is_list else rows.raw:
            try:
                id = _id(rows, raw, is_list)
            except Refused as error:
                raise Refused(f"Line {raw.line} of {rows.name}: {error.message}") from None
            if id:
                ids[id] = None
            if len(ids) > limits.LISTED_IDS:
                raise Refused(f"{rows.name} lists over {limits.LISTED_IDS:,} ids. Split it, or select by other terms.")
        if not ids:
            raise Refused(f"{rows.name} lists no ids. Write one a line.")
    return list(ids)


def _id(rows: RowFile, raw: Raw, is_list: bool) -> str | None:
    if raw.problem:
        raise Refused(raw.problem)
    if is_list or not (rows.table or type(raw.value) is dict):
        return cells.name(raw.value, "The id", in_table=is_list)
    fields = rows.row(0, raw).fields
    if "item_id" not in fields:
        raise Refused(f'The row has no "item_id" or "id". Its keys are: {listed(raw.value)}.')
    return fields["item_id"]


def _listed(rows: RowFile) -> Iterator[Raw]:
    """With no header, each line is one id, commas and all, unless the file is plainly a table."""
    table = rows.table
    widths = {len(raw.value) for raw in itertools.islice(table.grid, 10)} if table else set()
    if table and max(widths, default=0) > 1 and (rows.source.is_zip or 1 not in widths):
        raise Refused(
            f'{rows.name} has the columns {listed(table.names)}, and none is "item_id" or "id". '
            "Rename the one with the ids, or write one id a line."
        )
    if table and rows.source.is_zip:
        yield from (raw._replace(value=raw.value[0]) for raw in table.grid)
        return
    for line, text in enumerate(rows.source.lines(), 1):
        text = text.strip().lstrip("\ufeff")
        if not text.startswith("```"):
            quoted = len(text) > 1 and text[0] == text[-1] == '"'
            yield Raw(line, text[1:-1].replace('""', '"') if quoted else text, encodings.fault(text))
