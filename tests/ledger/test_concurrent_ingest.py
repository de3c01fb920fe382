"""What another writer does while a batch has written its records and steps, and has not yet taken the lock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections

from papayya.ledger.costs.rates import set_rate
from papayya.ledger.models import Item, ItemRecord, Run, Step
from papayya.ledger.recording import ingest as recording
from papayya.ledger.recording.ingest import ingest
from tests.factories import RecordFactory

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL: set DATABASE_URL"),
]
RUN = "7e57ab1e-0000-4000-8000-000000000000"


def record(name):
    call = {"label": "ask", "output": "Yes.", "llm": {"model": "house", "input_tokens": 1, "output_tokens": 0}}
    return RecordFactory.build(item_id=name, steps=[call], output="Yes.", run=RUN)


@pytest.fixture
def meanwhile(project, monkeypatch):
    ingest(project, [record("first")])  # so that its names and shapes exist
    write_steps = recording.write_steps

    def arrange(work):
        def elsewhere():
            try:
                work()
            finally:
                connections.close_all()

        def interrupted(*arguments, **options):
            monkeypatch.setattr(recording, "write_steps", write_steps)
            write_steps(*arguments, **options)
            ThreadPoolExecutor(1).submit(elsewhere).result(30)  # it would time out if the lock were held

        monkeypatch.setattr(recording, "write_steps", interrupted)

    return arrange


def numbered():
    assert (ItemRecord.objects.count(), Step.objects.count()) == (Item.objects.count(), 2 * Item.objects.count())
    return dict(Item.objects.values_list("sequence", "item_id"))


def test_another_batch_passes_it_and_the_numbers_follow_the_commits(project, meanwhile):
    meanwhile(lambda: ingest(project, [record("quick")]))
    ingest(project, [record("slow")])
    assert numbered() == {1: "first", 2: "quick", 3: "slow"}


def test_a_resend_that_passes_it_is_stored_once(project, meanwhile):
    twice = record("twice")
    meanwhile(lambda: ingest(project, [twice]))
    receipt = ingest(project, [record("other"), twice])
    assert (receipt.stored, receipt.duplicates, numbered()) == (1, 1, {1: "first", 2: "twice", 3: "other"})


def test_a_run_that_is_deleted_is_made_again(project, meanwhile):
    meanwhile(lambda: (Item.objects.all().delete(), Run.objects.all().delete()))
    assert ingest(project, [record("late")]).stored == 1
    assert (numbered(), str(Item.objects.get().run)) == ({2: "late"}, RUN)


def test_a_new_rate_prices_it(project, meanwhile):
    meanwhile(lambda: set_rate(project, model="house", input=3, output=15, actor="tests"))
    ingest(project, [record("late")])
    assert Item.objects.get(item_id="late").cost == Step.objects.get(item__item_id="late", position=0).cost == 3_000_000
