"""A consistent copy of a running server: a folder that is itself a PAPAYYA_HOME, or that holds a PostgreSQL dump."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from psycopg.conninfo import make_conninfo

from papayya.core.errors import Refused

_BESIDE = ("secret_key", "client.json", "admin.json")


def back_up(folder: Path) -> None:
    """The folder appears whole or not at all."""
    if folder.exists():
        raise Refused(f"{folder} exists already. Name a new folder for each backup.")
    if folder.resolve().is_relative_to(settings.MEDIA_ROOT):
        raise Refused(f"{folder} is among the files that are backed up. Name a folder elsewhere.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.mkdir(mode=0o700)
            (_copy_sqlite if connection.vendor == "sqlite" else _dump_postgres)(draft)
            # After the rows, because a file is written before the row that names it.
            if Path(settings.MEDIA_ROOT).is_dir():
                shutil.copytree(settings.MEDIA_ROOT, draft / "files")
            for name in _BESIDE:
                if (settings.HOME / name).exists():
                    shutil.copy2(settings.HOME / name, draft)
            (draft / ".gitignore").write_text("*\n")
            draft.rename(folder)
    except (OSError, Error) as error:
        raise Refused(f"No backup was made ({error}). Check that {folder.parent} is writable and has room.") from None


def _copy_sqlite(draft: Path) -> None:
    if "django_migrations" not in connection.introspection.table_names():
        raise Refused(f"There is no database in {settings.HOME}. Set PAPAYYA_HOME or DATABASE_URL to the server's.")
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(draft / "papayya.sqlite3")])


def _dump_postgres(draft: Path) -> None:
    program = shutil.which("pg_dump")
    if program is None:
        raise Refused("pg_dump is not on PATH. Install PostgreSQL's client, no older than its server.")
    if connection.shares_sessions():  # type: ignore[attr-defined]
        raise Refused(
            "DATABASE_URL names a pooler in transaction mode, where pg_dump would leave its settings in the server's "
            "sessions and break their queries. Run the backup with a DATABASE_URL that names PostgreSQL itself."
        )
    given = connection.get_connection_params()
    password = given.pop("password", "")  # an argument would show in the list of processes
    address = make_conninfo("", **{name: value for name, value in given.items() if isinstance(value, str | int)})
    command = [program, "--format=custom", "--no-owner", "--no-password", "--file", str(draft / "papayya.dump")]
    env = {**os.environ, **({"PGPASSWORD": password} if password else {})}
    done = subprocess.run([*command, "--dbname", address], env=env, capture_output=True, text=True)
    if done.returncode:
        raise Refused(f"No backup was made. {done.stderr.strip()}")
