"""From a row to an item for `papayya run`."""

from __future__ import annotations

from typing import Any

from papayya.cli.files.columns import TAG_PREFIX, Kind, Layout
from papayya.cli.files.reader import Row, RowFile
from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.tags import clean_tags
from papayya.core.validation import check_reference

ITEM_FIELDS = {
    "item_id id": Kind.NAME,
    "tenant partition_key": Kind.NAME,
    "input": Kind.PAYLOAD,
    "input_ref": Kind.PAYLOAD,
    "tags": Kind.TAGS,
}
LAYOUT = Layout(ITEM_FIELDS, telling=("input", "input_ref"))
_LONGEST_NAME = 100


def names_and_input(fields: dict[str, Any]) -> dict[str, Any]:
    item = {"item_id": fields.get("item_id"), "partition_key": fields.get("tenant")}
    if fields.get("input_ref") not in (None, "") and fields.get("input") in (None, ""):
        check_reference(fields["input_ref"])
        item["input_ref"] = fields["input_ref"]
    elif "input" in fields:
        item["input"] = fields["input"]
    if tags := _tags(fields):
        item["tags"] = tags
    return item


def _tags(fields: dict[str, Any]) -> dict[str, str]:
    """`tags` is also a usual name for data, such as a list of topics. Only an object of plain values is taken."""
    given: Any = fields.get("tags")
    is_flat = type(given) is dict and not any(type(value) in (dict, list) for value in given.values())
    columns = {
        field.removeprefix(TAG_PREFIX): value
        for field, value in fields.items()
        if field.startswith(TAG_PREFIX) and value is not None
    }
    return clean_tags((given if is_flat else {}) | columns) if given or columns else {}


def to_item(rows: RowFile, row: Row) -> str:
    """A row with no `input` is itself the input."""
    item = names_and_input(row.fields)
    if "input" not in item and "input_ref" not in item:
        if column := rows.columns.mapped.get("input") or ("input_ref" in row.fields and "input_ref"):
            raise Refused(f'The row has no "{column}". Give it one.')
        item["input"] = rows.whole(row)
    jsontext.check_depth(item.get("input"))
    text = jsontext.dumps(item)
    if len(text) > limits.VALUE_BYTES and len(jsontext.dumps(item.get("input"))) > limits.VALUE_BYTES:
        raise Refused(f"The input is over {limits.VALUE_BYTES // limits.MIB} MiB. Pass a reference to it instead.")
    return text


def require_header(rows: RowFile) -> None:
    """Where whole rows are the inputs, every column needs a name of its own."""
    if not rows.table or rows.columns.has(*LAYOUT.telling):
        return
    names = rows.table.names
    is_list = len(names) == 1 and rows.source.suffix not in (".csv", ".tsv", ".xlsx")
    if not rows.table.known and (is_list or any(len(name) > _LONGEST_NAME or name.isdecimal() for name in names)):
        raise Refused(
            f"{rows.name} seems to have no header, so its first row would be lost. "
            'Add a first row that names the columns, such as "input".',
            code="missing_column",
        )
    rows.refuse_twins(names)
