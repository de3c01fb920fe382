"""A Parquet file's rows as JSON values, with times as ISO text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any

from papayya.cli.files.formats.jsonstream import decode
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import Source
from papayya.core.errors import Refused

_BATCH_ROWS = 100


class ParquetRows:
    format = "Parquet"

    def __init__(self, source: Source) -> None:
        self._source = source

    def __iter__(self) -> Iterator[Raw]:
        name = self._source.name
        try:
            import pyarrow.parquet
        except ImportError:
            message = f"Reading {name} needs pyarrow. Run `pip install pyarrow`, or export it as JSON Lines or CSV."
            raise Refused(message, code="missing_package") from None
        with self._source.bytes() as file:
            try:
                batches = pyarrow.parquet.ParquetFile(file).iter_batches(_BATCH_ROWS)
                rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
                for number, row in enumerate(rows, 1):
                    text = json.dumps(row, default=_plain)
                    yield Raw(number, decode(text)[0], "", text)
            except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
                raise Refused(f"{name} cannot be read as Parquet ({error}). Export it again.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode()
    return float(value) if isinstance(value, Decimal) else str(value)
