"""The trace exports of other tools. Each of `READERS` turns its tool's rows into spans and scores.

A reader has `NAME`, `recognises(fields)` and `read(fields)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from papayya.cli.files.columns import Kind, Layout
from papayya.cli.files.exports import langfuse, langsmith, otlp, phoenix
from papayya.cli.files.exports.fields import Fields

READERS = (otlp, phoenix, langsmith, langfuse)
COLUMNS = ("context.span_id", "context.trace_id", "span_kind", "trace_id", "run_type", "start_time", "annotation_name")
# The columns whose other cells can settle whether 01/02 is in January, and whether 15.000 is fifteen.
FIGURES = Layout(
    dict.fromkeys(("start_time", "end_time", "timestamp", "created_at"), Kind.TIME)
    | dict.fromkeys(("input_usage", "output_usage", "prompt_tokens", "completion_tokens", "total_tokens"), Kind.COUNT)
    | {f"attributes.llm.token_count.{kind}": Kind.COUNT for kind in ("prompt", "completion", "total")},
    telling=(),
)


def recognises(value: Any) -> bool:
    return next(rows_in(value), None) is not None


def rows_in(value: Any) -> Iterator[tuple[ModuleType, dict[str, Any]]]:
    """A row with its reader; or the rows in a page of an API, or in the download of one trace."""
    if type(value) is not dict:
        return
    if reader := _reader(value):
        yield reader, value
    for key in ("trace", "result", "data", "runs", "child_runs", "spans", "observations", "scores"):
        if type(held := value.get(key)) in (dict, list):
            for inner in held if type(held) is list else [held]:
                yield from rows_in(inner)


def _reader(row: dict[str, Any]) -> ModuleType | None:
    fields = Fields(row)
    return next((reader for reader in READERS if reader.recognises(fields)), None)
