from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OperationsConfig(AppConfig):
    name = "papayya.operations"

    def ready(self) -> None:
        connection_created.connect(_set_up_session)


def _set_up_session(connection: Any, **signal: Any) -> None:
    """A process that freezes while it holds a project's lock would stop that project's ingest. And compiling a query
    that has many subqueries takes far longer than running it. PgBouncer would refuse these as start-up options."""
    if connection.vendor == "postgresql":
        connection.connection.execute("SET idle_in_transaction_session_timeout = '120s'; SET jit = off")
