from __future__ import annotations

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from papayya.core.errors import Refused
from papayya.ledger import audit
from papayya.ledger.keys import create_key
from papayya.ledger.models import ApiKey, Project
from papayya.ledger.projects import find_project


class Command(BaseCommand):
    help = "Create an API key, and its project if that is new. The key is printed once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="what the audit log calls this key")
        parser.add_argument("--project", default="default")
        parser.add_argument("--scope", action="append", choices=ApiKey.SCOPES, help="repeat for more; default: all")

    def handle(self, *args: Any, **options: Any) -> None:
        project = find_project(options["project"]) or Project.objects.create(name=options["project"])
        try:
            _, secret = create_key(project, options["name"], options["scope"] or ApiKey.SCOPES, actor=audit.SYSTEM)
        except Refused as error:
            raise CommandError(error.message) from None
        self.stdout.write(secret)
