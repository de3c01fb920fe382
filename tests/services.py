"""Marks as `services` the tests that DATABASE_URL and CELERY_BROKER_URL can affect, so that CI repeats only those.

No other test can reach those services by accident: pytest-django blocks the database, and `plain_env` removes both
variables. One that uses them without a fixture, through `scratch_services`, is skipped where they are unset, and so a
`skipif` counts too.
"""

import pytest

_FIXTURES = {"db", "transactional_db", "live_server", "django_db_setup", "installation"}
# These take minutes, and their subject is not the database: other tests run the same queries on both.
_ON_SQLITE_ALONE = (
    "tests/browser/",
    "tests/docs/",
    "tests/inapp/test_incident.py",
    "tests/intake/test_dialects.py",
    "tests/intake/test_real_senders.py",
    "tests/recovery/drift/test_baselines.py",
    "tests/recovery/drift/test_faults.py",
    "tests/recovery/drift/test_real_outputs.py",
    "tests/recovery/drift/test_scans.py::test_a_longer_backlog",
    "tests/sdk/",
    "tests/site/test_schema.py",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "services: uses the database, the broker or a server; added automatically")


def pytest_itemcollected(item: pytest.Item):
    if item.nodeid.startswith(_ON_SQLITE_ALONE):
        return
    fixtures = getattr(item, "fixturenames", ())
    if _FIXTURES.intersection(fixtures) or item.get_closest_marker("django_db") or item.get_closest_marker("skipif"):
        item.add_marker("services")
