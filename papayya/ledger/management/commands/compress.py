from __future__ import annotations

import json
import time
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.db import connection

from papayya.core import limits
from papayya.core.text import counted
from papayya.ledger.recording.compressing import compress_records

_SQLITE_PAUSE = 0.1  # a writer in another process looks this often for SQLite's one lock to be free
_REPORT_SECONDS = 5


class Command(BaseCommand):
    help = (
        "Compress the records that an earlier release stored. The server may be running. "
        "If you stop it, run it again to go on. Example: papayya manage compress"
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the totals as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        records = before = after = 0
        reported = time.monotonic()
        for batch in compress_records():
            records, before, after = records + batch.records, before + batch.before, after + batch.after
            if time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                self.stderr.write(f"{counted(records, 'record')} so far", str)
            if connection.vendor == "sqlite":
                time.sleep(_SQLITE_PAUSE)
        if options["json"]:
            self.stdout.write(json.dumps({"compressed": records, "bytes_before": before, "bytes_after": after}))
        elif records:
            sizes = f"from {before / limits.MIB:,.1f} MiB to {after / limits.MIB:,.1f} MiB"
            self.stdout.write(f"Compressed {counted(records, 'record')}, {sizes}.")
        else:
            self.stdout.write("No record is left to compress.")
