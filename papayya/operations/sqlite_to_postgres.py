"""Copying everything in a home's SQLite file into an empty PostgreSQL database, in one transaction."""

from __future__ import annotations

import fcntl
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.db.migrations.recorder import MigrationRecorder

from papayya.core.errors import Refused
from papayya.ledger import bulk
from papayya.ledger.models import Project
from papayya.operations.readiness import known_migrations

_SOURCE = "sqlite_source"
_ROWS = 5_000
_BYTES = 16 * 1024 * 1024


def move_in(home: Path, report: Callable[[str, int], object]) -> None:
    """The home is only read, so it is also the way back."""
    if connection.vendor != "postgresql":
        raise Refused("Set DATABASE_URL to the PostgreSQL database that should receive the data.")
    with _opened(home):
        _require_empty()
        call_command("migrate", verbosity=0, interactive=False)
        models = [m for m in apps.get_models(include_auto_created=True) if m._meta.managed and not m._meta.proxy]
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            # Migrating made permissions and groups, under other keys than the source's rows point at.
            for model in models:
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
            for model in models:
                if copied := _copy(model):
                    report(model._meta.db_table, copied)
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
            if (home / "files").is_dir() and (home / "files").resolve() != Path(settings.MEDIA_ROOT).resolve():
                shutil.copytree(home / "files", settings.MEDIA_ROOT, dirs_exist_ok=True)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def _require_empty() -> None:
    """Before migrating, which would already change somebody else's database."""
    tables = set(connection.introspection.table_names())
    ours = {*connection.introspection.django_table_names(), MigrationRecorder.Migration._meta.db_table}
    if foreign := sorted(tables - ours):
        raise Refused(
            f'That PostgreSQL database holds tables that are not Papayya\'s, such as "{foreign[0]}". Name an empty one.'
        )
    if any(model._meta.db_table in tables and model._base_manager.exists() for model in (Project, User)):
        raise Refused("That PostgreSQL database holds projects or users already. Name an empty one.")


@contextmanager
def _opened(home: Path) -> Iterator[None]:
    file = home / "papayya.sqlite3"
    if not file.is_file():
        raise Refused(f"There is no papayya.sqlite3 in {home}. Name the PAPAYYA_HOME that `papayya up` used.")
    with (home / "up.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"Papayya is running on {home}. Stop it first, or later records would be missed.") from None
        sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file), "OPTIONS": {}}
        connections.settings[_SOURCE] = connection.settings_dict | sqlite
        try:
            applied = set(MigrationRecorder(connections[_SOURCE]).applied_migrations())
        except DatabaseError as error:
            raise Refused(f"{file} cannot be read ({error}). Restore it from a backup.") from None
        if applied != known_migrations():
            raise Refused(f"{file} is from another Papayya version. Run `papayya up` on it once, then try again.")
        try:
            yield
        finally:
            connections[_SOURCE].close()


def _copy(model: Any) -> int:
    source = model._base_manager.using(_SOURCE)
    rows: list[dict[str, Any]] = []
    size = 0
    for row in source.order_by("pk").values(*(f.attname for f in model._meta.concrete_fields)).iterator(20):
        rows.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str | bytes))
        if len(rows) >= _ROWS or size >= _BYTES:
            bulk.insert_rows(model, rows)
            rows, size = [], 0
    bulk.insert_rows(model, rows)
    return model._base_manager.count()
