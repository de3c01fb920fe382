"""Check a whole file before any of it is sent. What passes is kept on disk, so that each row is converted once."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from papayya.cli import output
from papayya.cli.files.dates import AmbiguousDates
from papayya.cli.files.formats.rows import empty
from papayya.cli.files.reader import Row, RowFile
from papayya.cli.files.rejects import Rejects
from papayya.cli.files.spool import Batch, Spool, batched
from papayya.core.errors import Refused
from papayya.core.text import counted

_NAMED_FAULTS, _SHOWN_ROWS = 10, 3


@dataclass
class Checked:
    rows: RowFile
    spool: Spool
    good: int = 0
    bad: int = 0
    first: list[str] = field(default_factory=list)  # the first good rows, as JSON
    faults: list[dict[str, Any]] = field(default_factory=list)  # the first bad ones
    rejects: Path | None = None

    def batches(self) -> Iterator[Batch]:
        """Oldest first where the rows have times, since drift reads items in the order in which they arrive."""
        return batched(self.spool)

    def place(self, line: int) -> str:
        return f"{'line' if self.rows.source.is_text else 'row'} {line}"

    def named_faults(self) -> list[str]:
        named = [f"  {self.place(fault['line'])}: {fault['message']}" for fault in self.faults]
        return named + [f"  and {self.bad - len(named):,} more"] * (self.bad > len(named))

    def skipped(self) -> dict[str, Any]:
        return {"skipped": self.bad, "rejects": self.rejects and str(self.rejects)}


@contextmanager
def check(
    rows: RowFile,
    convert: Callable[[Row], str],
    require: Callable[[], None] = lambda: None,
    *,
    skip_bad_rows: bool = False,
    dry_run: bool = False,
) -> Iterator[Checked]:
    """`convert` gives a row as the JSON to send. `require` refuses a file that lacks a column."""

    def require_columns() -> None:
        for mapped in rows.columns.mapped:
            rows.columns.require(rows.name, mapped)
        require()

    if rows.table:
        require_columns()
    with tempfile.TemporaryDirectory(prefix="papayya-") as folder, Path(folder, "rows").open("w+b") as file:
        checked = Checked(rows, Spool(file))
        rejects = Rejects(rows, Path(folder, "rejects")) if skip_bad_rows and not dry_run else None
        _convert_all(checked, convert, rejects, keep=not dry_run)
        if not checked.good + checked.bad:
            raise empty(rows.name)
        if rows.columns.seen:
            require_columns()
        if checked.bad and not dry_run:
            if rejects is None or not checked.good:
                raise _refusal(checked)
            checked.rejects = rejects.save()
            skipped = f"Skipping {counted(checked.bad, 'bad row')}. Correct them in {checked.rejects}, and load that:"
            for line in (skipped, *checked.named_faults()):
                output.note(line)
        yield checked


def _convert_all(checked: Checked, convert: Callable[[Row], str], rejects: Rejects | None, *, keep: bool) -> None:
    rows = checked.rows
    with output.progress("Checking", 100) as done:
        for number, raw in enumerate(rows.raw, 1):
            try:
                text = convert(row := rows.row(number, raw))
            except AmbiguousDates as error:
                raise Refused(f"{rows.name}, {checked.place(raw.line)}: {error.message}", code=error.code) from None
            except Refused as error:
                checked.bad += 1
                if checked.bad <= _NAMED_FAULTS:
                    checked.faults.append({"line": raw.line, "message": error.message})
                if rejects:
                    rejects.add(raw, f"{checked.place(raw.line)}: {error.message}")
            else:
                checked.good += 1
                if checked.good <= _SHOWN_ROWS:
                    checked.first.append(text)
                if keep and (rejects or not checked.bad):
                    checked.spool.add(raw.line, text, row.fields.get("created_at"))
            if number % 256 == 0:
                done(rows.source.percent)


def _refusal(checked: Checked) -> Refused:
    total = counted(checked.good + checked.bad, "row")
    way_out = "Correct them, or pass --skip-bad-rows:" if checked.good else "Correct them:"
    head = f"{checked.bad:,} of the {total} of {checked.rows.name} cannot be used, so nothing was sent. {way_out}"
    return Refused("\n".join([head, *checked.named_faults()]), code="bad_rows", bad=checked.bad, rows=checked.faults)
