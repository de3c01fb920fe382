import uuid

import pytest
from django.db import connection

from papayya.ledger.models import Item
from signals import naming
from signals.flags import flagged, flags_near
from signals.recording import record_signal
from tests.factories import ProjectFactory, make_item


@pytest.fixture(autouse=True, params=[1000, 0], ids=["few", "many"])
def number_of_signals(request, monkeypatch):
    monkeypatch.setattr(naming, "_FEW", request.param)


def flag(project, **sent):
    named = {} if "item" in sent else {"item_id": "order-7", "agent": "summarizer", "partition_key": "acme"}
    return record_signal(project, named | sent, actor="tests")


def order(project, day, **fields):
    return make_item(project, **{"item_id": "order-7", "created_at": f"2026-03-{day:02}T00:00:00Z"} | fields)


def flagged_items(project):
    found = list(Item.objects.filter(flagged(project), project=project).order_by("pk"))
    assert found == [item for item in project.items.order_by("pk") if naming.signals_of(item).exclude(verdict="good")]
    return found


def test_a_signal_waits_for_its_item_and_never_takes_another_tenants(project):
    order(project, 1, partition_key="globex")
    order(project, 1, agent="translator")
    order(ProjectFactory(), 1)

    result = flag(project)
    assert (result.created, result.item, flagged_items(project)) == (True, None, [])

    item = order(project, 2)
    assert flagged_items(project) == [item]


def test_it_names_the_latest_output_before_the_judgement_even_if_that_arrives_late(project):
    first = order(project, 1)
    order(project, 20)
    assert flag(project, occurred_at="2026-03-10").item == first

    second = order(project, 5)
    assert flagged_items(project) == [second]


def test_with_no_output_before_it_names_the_earliest_after(project):
    flag(project, occurred_at="2026-03-01")
    _, earliest = order(project, 9), order(project, 5)

    assert flagged_items(project) == [earliest]


def test_an_attempt_that_raised_is_named_only_when_nothing_had_answered(project):
    raised = order(project, 5, error="boom")
    order(project, 20)
    assert flag(project, occurred_at="2026-03-10").item == raised

    answered = order(project, 1)
    assert flagged_items(project) == [answered]


@pytest.mark.parametrize("field", ["item", "item_id"])
def test_our_id_pins_a_signal(project, field):
    first = order(project, 1)
    order(project, 2)

    assert record_signal(project, {field: str(first.uuid)}, actor="tests").signal.pinned == first
    assert flagged_items(project) == [first]


def test_our_id_may_come_before_its_item(project):
    id = str(uuid.uuid4())
    record_signal(project, {"item_id": id}, actor="tests")
    item = order(project, 1, id=id)
    order(project, 2)

    assert flagged_items(project) == [item]


def test_a_uuid_of_the_users_own_is_only_a_name(project):
    name = str(uuid.uuid4())
    _, latest = order(project, 1, item_id=name, id=name), order(project, 2, item_id=name)
    flag(project, item_id=name)

    assert flagged_items(project) == [latest]


def test_without_a_partition_key_it_names_only_items_without_one_and_says_so(project):
    order(project, 1)
    result = flag(project, partition_key=None)
    assert result.item is None
    assert "exists only under a partition_key" in result.note

    bare = order(project, 1, partition_key=None)
    assert flagged_items(project) == [bare]


def test_a_pinned_signal_on_a_nameless_item_names_no_other(project):
    item, _ = order(project, 1, item_id=None), order(project, 2, item_id=None)
    flag(project, item=item)

    assert flagged_items(project) == [item]


def test_good_is_no_flag_and_no_signal_changes_an_outcome(project):
    item = order(project, 1)
    flag(project, verdict="good")
    assert flagged_items(project) == []

    flag(project, verdict="corrected")
    assert [(each, each.outcome) for each in flagged_items(project)] == [(item, "ok")]


def test_tenants_that_share_an_item_id_are_told_apart_by_the_index(project):
    items = [order(project, 1, partition_key=tenant) for tenant in "abc"]
    for tenant in "ab":
        flag(project, partition_key=tenant)

    assert flagged_items(project) == items[:2]
    assert [signal.named for signal in flags_near(project, [items[1].pk, items[2].pk])] == [items[1].pk]
    if connection.vendor == "sqlite":  # PostgreSQL reads so small a table whole
        assert naming.named(project.signals.all()).explain().count("item_name (item_id=? AND tenant=?)") == 2
