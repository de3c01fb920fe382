"""The real site, with a setting that makes listing items endless. A web process imports this as its settings."""

import os
from pathlib import Path

from django.db.backends.signals import connection_created

from papayya.site.settings import *  # noqa: F403

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def endless_items(execute, sql, parameters, *rest):
    if 'FROM "ledger_item"' not in sql:
        return execute(sql, parameters, *rest)
    Path(os.environ["READING"]).touch()
    try:
        return execute(ENDLESS, (), *rest)
    finally:
        Path(os.environ["READING"]).unlink()


def slow_down(connection, **signal):
    connection.execute_wrappers.insert(0, endless_items)


if "READING" in os.environ:
    connection_created.connect(slow_down)
