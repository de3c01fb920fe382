from __future__ import annotations

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from papayya.ledger.models import Project
from papayya.ledger.recording.regrading import regrade


class Command(BaseCommand):
    help = "Rebuild outcomes, facts and costs from the stored records, a committed batch at a time."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", help="only the project with this name")
        parser.add_argument("--stale", action="store_true", help="only items that an older grader graded")
        parser.add_argument("--resume", default="0:0", metavar="MARK", help="continue from a mark printed earlier")
        parser.add_argument("--batch", type=int, default=200, help="items per transaction, from 1 to 1,000")

    def handle(self, *args: Any, **options: Any) -> None:
        first, _, after = options["resume"].partition(":")
        if not (first.isdecimal() and after.isdecimal() and 1 <= options["batch"] <= 1000):
            raise CommandError("--resume takes a printed mark such as 1:4200, and --batch a number from 1 to 1,000.")
        projects = Project.objects.filter(pk__gte=int(first)).order_by("pk")
        if options["project"] and not (projects := projects.filter(name=options["project"])):
            raise CommandError(f'No project is named "{options["project"]}".')
        items = changes = 0
        for project in projects:
            start = int(after) if project.pk == int(first) else 0
            for last, size, changed in regrade(
                project, after=start, stale_only=options["stale"], batch=options["batch"]
            ):
                items, changes = items + size, changes + changed
                self.stderr.write(f"{items:,} items so far; if stopped, go on with --resume {project.pk}:{last}", str)
        self.stdout.write(f"Regraded {items:,} items; {changes:,} changed their outcome or reason.")
