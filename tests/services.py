"""Marks as `services` the tests that CI repeats on PostgreSQL and Redis, since repeating all would take too long.

They are those in `_ON_BOTH` that use the database or a server, and every test with a `skipif`, which is how one that
needs PostgreSQL is left out on SQLite. `make test` runs the whole suite on whatever DATABASE_URL names.
"""

import pytest

_FIXTURES = {"db", "transactional_db", "live_server", "django_db_setup", "installation"}
_ON_BOTH = (
    # Locks, queues and SQL that differs between the databases.
    "tests/e2e/",
    "tests/faults/",
    "tests/ledger/",
    "tests/operations/",
    "tests/recovery/cohorts/",
    "tests/recovery/drift/test_scans.py",
    "tests/recovery/probes/test_counts.py",
    "tests/replay/cases/test_watching.py",
    "tests/replay/releases/",
    "tests/runner/",
    "tests/signals/",
    "tests/site/test_read_limit.py",
    # Between them, these two reach every page and every route.
    "tests/console/test_every_page.py::test_recorded_text_is_always_text",
    "tests/site/test_schemathesis.py",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "services: CI repeats it on PostgreSQL and Redis; added automatically")


def pytest_itemcollected(item: pytest.Item):
    uses_them = _FIXTURES.intersection(getattr(item, "fixturenames", ())) or item.get_closest_marker("django_db")
    if (uses_them and item.nodeid.startswith(_ON_BOTH)) or item.get_closest_marker("skipif"):
        item.add_marker("services")
