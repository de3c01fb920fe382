from __future__ import annotations

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from papayya.core.errors import Refused
from papayya.operations.backups import back_up


class Command(BaseCommand):
    help = "Copy the database, the kept files and the home's secrets into a new folder. The server may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            back_up(options["folder"])
        except Refused as error:
            raise CommandError(error.message, returncode=2) from None
        self.stdout.write(f"Backed up to {options['folder']}.")
