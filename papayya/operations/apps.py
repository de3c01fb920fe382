from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OperationsConfig(AppConfig):
    name = "papayya.operations"

    def ready(self) -> None:
        connection_created.connect(_end_abandoned_transactions)


def _end_abandoned_transactions(connection: Any, **signal: Any) -> None:
    """A process that freezes or loses its network while it holds a project's lock would stop that project's ingest."""
    if connection.vendor == "postgresql":
        connection.connection.execute("SET idle_in_transaction_session_timeout = '120s'")
