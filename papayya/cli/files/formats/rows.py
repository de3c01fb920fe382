"""What every format gives, before its columns are understood."""

from __future__ import annotations

from typing import Any, NamedTuple

from papayya.core.errors import Refused

REJECTED = "papayya_rejected_v1"  # the column of a rejects file that says what was wrong; it is never data


class Raw(NamedTuple):
    line: int  # where it starts; in a workbook, the row
    value: Any  # a JSON value, or a table's cells
    problem: str = ""
    text: str = ""  # a JSON value as it was written


class Unusable(str):
    """A workbook's cell that holds an error, or a formula with no result. It matters only in a column that is read."""


def empty(name: str) -> Refused:
    return Refused(f"{name} has no rows. Check that the export finished.", code="empty_file")
