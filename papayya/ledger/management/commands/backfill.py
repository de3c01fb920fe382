from __future__ import annotations

import time
from typing import Any

from django.core.management.base import BaseCommand

from papayya.ledger.search.backfill import backfill, waiting


class Command(BaseCommand):
    help = "Make stored items searchable by content, newest first. If it is stopped, run it again to go on."

    def handle(self, *args: Any, **options: Any) -> None:
        total, done, said = waiting().count(), 0, time.monotonic()
        for size in backfill():
            done += size
            if time.monotonic() > said + 1:
                said = time.monotonic()
                self.stderr.write(f"{done:,} of {total:,} items", str)
        self.stdout.write(f"Made {done:,} items searchable.")
