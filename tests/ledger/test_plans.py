"""PostgreSQL plans by statistics from before an incident. Its queries must take linear time all the same."""

import json

import pytest
from django.db import connection
from django.db.models import Case, When

from papayya.ledger.models import Item
from recovery.checks import findings
from signals.flags import flagged
from signals.recording import record_signals
from tests.factories import make_items
from tests.support import needs_postgres

ITEMS = 1_000
pytestmark = needs_postgres


@pytest.fixture
def items(project):
    made = make_items(project, ITEMS)
    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE ledger_finding, signals_signal CASCADE")  # of the rows that other tests rolled back
        cursor.execute("ANALYZE ledger_item, ledger_finding, signals_signal")
    return made


def rows_passed_over(queryset):
    def total(node):
        own = sum(number for name, number in node.items() if name.startswith("Rows Removed"))
        return own * node["Actual Loops"] + sum(map(total, node.get("Plans", ())))

    return total(json.loads(queryset.explain(analyze=True, format="json"))[0]["Plan"])


def test_the_items_that_a_new_check_has_not_judged(project, items):
    version = findings.register(project, "adds_up", "v1", "", watch=False, actor="tests").current
    findings.store(project, version, {item.pk: {"result": "passed"} for item in items[10:]})

    left = findings.unjudged(project, version, {}, retry_errors=False)

    assert set(left) == set(items[:10])
    assert rows_passed_over(left) < ITEMS**2 / 10


def test_the_items_that_have_just_been_flagged(project, items, monkeypatch):
    monkeypatch.setattr("signals.naming._FEW", 10)
    flags = [{"item_id": item.item_id, "partition_key": item.tenant, "verdict": "bad"} for item in items[10:]]
    record_signals(project, flags, actor="tests")

    found = Item.objects.annotate(bad=Case(When(flagged(project), then=True), default=False))

    assert {item for item in found if item.bad} == set(items[10:])
    assert rows_passed_over(found) < ITEMS**2 / 10
