"""What a home needs before its first request: tables, a project, an admin and a key. Each is made only once."""

from __future__ import annotations

import json
import os
import secrets
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import Error, connection
from kombu.exceptions import OperationalError

from papayya.core.errors import Refused
from papayya.ledger import audit
from papayya.ledger.keys import create_key, find_key
from papayya.ledger.models import ApiKey, Project
from papayya.ledger.projects import find_project
from papayya.site.celery import app

ADMIN = "admin"


def check_broker() -> None:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, KeyError, ValueError, ImportError) as error:
        advice = "Start it, correct CELERY_BROKER_URL, or unset that variable to run without a broker."
        raise Refused(f"The broker did not answer ({error}). {advice}", code="no_broker") from None


def migrate() -> None:
    try:
        connection.ensure_connection()
    except Error as error:
        advice = (
            f"Restore {connection.settings_dict['NAME']} from a backup, or choose another PAPAYYA_HOME."
            if connection.vendor == "sqlite"
            else "Start it, correct DATABASE_URL, or unset that variable to use SQLite."
        )
        cause = str(error).partition("\n")[0]
        raise Refused(f"The database cannot be opened ({cause}). {advice}", code="no_database") from None
    call_command("migrate", verbosity=0, interactive=False)


def ensure_admin() -> tuple[str | None, bool]:
    """The generated password, or None once it has been changed; and whether it is new."""
    path = settings.HOME / "admin.json"
    if not User.objects.filter(is_superuser=True).exists() and not User.objects.filter(username=ADMIN).exists():
        password = secrets.token_hex(10)
        user = User(username=ADMIN, is_staff=True, is_superuser=True)
        user.set_password(password)
        # Written first, so that no interruption leaves an admin whose password nobody knows.
        write_private(path, {"version": 1, "username": ADMIN, "password": password, "hash": user.password})
        user.save()
        return password, True
    saved = _read(path)
    admin = User.objects.filter(username=ADMIN).first()
    if admin and (admin.password == saved.get("hash") or admin.check_password(saved.get("password", ""))):
        return saved.get("password"), False
    path.unlink(missing_ok=True)
    return None, False


def ensure_key() -> str:
    """The key in `client.json` while it is valid, or else a new one with every scope."""
    saved = _read(settings.HOME / "client.json").get("api_key")
    if isinstance(saved, str) and find_key(saved):
        return saved
    project = find_project("default") or Project.objects.create(name="default")
    return create_key(project, "local", ApiKey.SCOPES, actor=audit.SYSTEM)[1]


def write_private(path: Path, content: dict[str, Any]) -> None:
    """The file appears whole, with mode 0600."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(json.dumps(content, indent=2) + "\n")
    os.replace(draft.name, path)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
