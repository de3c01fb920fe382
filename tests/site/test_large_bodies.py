import threading

import pytest

from papayya.core import limits
from papayya.ledger.models import Item
from papayya.site.api import budget
from tests.factories import RecordFactory


def send(api, size=2 * limits.MIB):
    return api.post("/api/v1/ingest/", {"items": [RecordFactory.build(input="x" * size)]})


@pytest.mark.parametrize("limit", ["LONGEST_WAIT", "MOST_WAITING"])
def test_a_large_body_with_no_room_is_told_to_retry_and_a_small_one_is_served(api, monkeypatch, limit):
    monkeypatch.setattr(budget, limit, 0)
    with budget.room_for(budget.BYTES):
        large, small = send(api), send(api, 10)

    assert (large.status_code, large["Retry-After"], large.json()["error"]["code"]) == (503, "2", "busy")
    assert (small.status_code, Item.objects.count()) == (200, 1)


def test_a_large_body_waits_for_its_turn(api):
    other = budget.room_for(budget.BYTES)
    other.__enter__()
    threading.Timer(0.2, other.__exit__, (None, None, None)).start()

    assert send(api, 7 * limits.MIB).json()["stored"] == 1
    assert len(Item.objects.get().record.load()["input"]) == 7 * limits.MIB


def test_a_request_gives_its_room_back_however_it_ends(api, monkeypatch):
    monkeypatch.setattr(budget, "BYTES", 3 * limits.MIB)
    monkeypatch.setattr(budget, "LONGEST_WAIT", 0)
    broken = api.post("/api/v1/ingest/", b"{" * 2 * limits.MIB, content_type="application/json")

    assert [broken.status_code, send(api).status_code, send(api).status_code] == [400, 200, 200]
