import uuid
from datetime import datetime, timedelta, timezone

import pytest
from django.db import IntegrityError, transaction

from papayya.ledger import bulk
from papayya.ledger.models import Item, ItemRecord, Shape, Tag
from papayya.runner.models import Job
from tests.factories import make_item, make_items


def test_an_update_of_many_rows_stores_each_kind_of_value_exactly(project):
    one, other, untouched = make_items(project, 3)
    moment = datetime(2026, 3, 1, 0, 30, 0, 7, timezone(timedelta(hours=2)))
    first = {"reason": "\"é\" \\ '%s' 🍋", "cost": 2**62 + 1, "duration_ms": 0.1}
    first |= {"purged_at": moment}
    second = dict.fromkeys(first) | {"reason": ""}

    bulk.update_rows(Item, [first | {"id": one.pk}, second | {"id": other.pk}])
    shape = Shape.objects.first()
    bulk.update_rows(Shape, [{"id": shape.pk, "paths": {"a": ["null"]}}])

    assert list(Item.objects.order_by("pk").values(*first))[:2] == [first, second]
    assert Item.objects.get(pk=untouched.pk).purged_at is None
    assert Shape.objects.get(pk=shape.pk).paths == {"a": ["null"]}


def test_each_inserted_row_gets_a_default_of_its_own(project):
    like = make_item(project)
    row = {name: getattr(like, name) for name in ("project_id", "agent_id", "version_id", "run_id", "origin", "state")}

    bulk.insert_rows(Item, [row | {"item_id": "new"}] * 3)

    inserted = Item.objects.filter(item_id="new")
    assert len({item.uuid for item in inserted}) == 3
    assert all(item.created_at >= like.created_at and item.purged_at is None for item in inserted)


def test_among_selects_what_in_does_with_any_number_of_keys(project):
    wanted, _ = make_item(project), make_item(project)

    for spelling in (wanted.uuid, str(wanted.uuid), wanted.uuid.hex.upper()):
        assert list(Item.objects.filter(uuid__among=[spelling, uuid.uuid4()])) == [wanted]
    assert ItemRecord.objects.get(item__among=[wanted.pk, *range(-300_000, 0)]).pk == wanted.pk
    assert not Item.objects.filter(pk__among=[]).exists()


def test_an_update_of_many_rows_stores_booleans_and_uuids(project):
    item, token = make_item(project), uuid.uuid4()
    Job.objects.create(item=item, version_id=1, run_id=1, priority=Job.Priority.RUN)

    bulk.update_rows(Job, [{"item_id": item.pk, "held": True, "lease": token}])

    assert Job.objects.values_list("held", "lease").get() == (True, token)


@pytest.mark.parametrize("size", [1, 15, 16, 64, 65, 200])
def test_any_number_of_rows_is_written_once_each_and_in_order(project, size):
    like = make_item(project)
    row = {name: getattr(like, name) for name in ("project_id", "agent_id", "origin", "state")}

    bulk.insert_rows(Item, [row | {"item_id": str(n)} for n in range(size)])
    new = Item.objects.exclude(pk=like.pk).order_by("pk")
    bulk.update_rows(Item, [{"id": item.pk, "tenant": item.item_id, "cost": None} for item in new])

    assert list(new.values_list("item_id", "tenant")) == [(str(n), str(n)) for n in range(size)]
    assert Item.objects.get(pk=like.pk).tenant == like.tenant


def test_a_row_that_lacks_a_required_value_is_refused_among_many(project):
    rows = [{"project_id": project.pk, "key": "env", "value": str(n)} for n in range(99)]

    with pytest.raises(IntegrityError), transaction.atomic():
        bulk.insert_rows(Tag, [*rows, {"project_id": None, "key": "env", "value": "prod"}])

    assert not Tag.objects.exists()
