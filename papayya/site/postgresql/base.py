"""Behind PgBouncer in transaction mode, each transaction may run in another session, and a session keeps nothing."""

from __future__ import annotations

from typing import Any

from django.db.backends.postgresql import base

_SETTINGS = (
    "idle_in_transaction_session_timeout = '120s'",  # a frozen process must not hold a project's lock for ever
    "jit = off",  # compiling a query that has many subqueries takes far longer than running it
)
_SAMPLES = 10


class DatabaseWrapper(base.DatabaseWrapper):
    pooled = False

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self.connection.execute("; ".join(f"SET {setting}" for setting in _SETTINGS))
        # A pooler greets its client with a process id of its own making.
        self.pooled = _session_of(self.connection) != self.connection.info.backend_pid

    def chunked_cursor(self) -> Any:
        """Behind a pooler, a server-side cursor lasts only as long as its transaction."""
        self.ensure_connection()
        return self.cursor() if self.pooled and not self.in_atomic_block else super().chunked_cursor()

    def store_settings(self) -> None:
        """Make the settings the defaults of this role in this database, so that a pooler's sessions have them too."""
        with self.cursor() as cursor:
            database = self.ops.quote_name(cursor.execute("SELECT current_database()").fetchone()[0])
            for setting in _SETTINGS:
                cursor.execute(f"ALTER ROLE SESSION_USER IN DATABASE {database} SET {setting}")

    def shares_sessions(self) -> bool:
        """Whether a pooler is in transaction mode. In session mode, each of two clients keeps a session to itself."""
        self.ensure_connection()
        if not self.pooled:
            return False
        with self.Database.connect(**self.get_connection_params(), autocommit=True) as other:
            mine, its = ({_session_of(client) for _ in range(_SAMPLES)} for client in (self.connection, other))
        return mine == its or len(mine) > 1 or len(its) > 1


def _session_of(client: Any) -> int:
    return client.execute("SELECT pg_backend_pid()").fetchone()[0]
