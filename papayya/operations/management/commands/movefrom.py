from __future__ import annotations

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from papayya.core.errors import Refused
from papayya.operations.sqlite_to_postgres import move_in


class Command(BaseCommand):
    help = "Copy everything from a stopped `papayya up` into the empty PostgreSQL database that DATABASE_URL names."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("home", type=Path, help="the folder that holds papayya.sqlite3")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            move_in(options["home"], lambda table, rows: self.stdout.write(f"{rows:>12,}  {table}"))
        except Refused as error:
            raise CommandError(error.message, returncode=2) from None
        self.stdout.write(f"Moved. {options['home']} is unchanged; keep it until you have checked the new database.")
