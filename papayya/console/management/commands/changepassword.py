from __future__ import annotations

import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from papayya.console.people import accounts
from papayya.ledger import audit


class Command(changepassword.Command):
    """Django's own command, with an entry in the audit log."""

    def handle(self, *args: Any, **options: Any) -> Any:
        done = super().handle(*args, **options)
        accounts.note(User.objects.get(username=options["username"] or getpass.getuser()), audit.SYSTEM, "password")
        return done
