"""The checker of `make faults` passes a sound database, and names each kind of damage."""

import sys

import pytest
from django.db import connection
from django.db.models import F

from papayya.ledger.models import Item, ItemRecord, SearchDocument, Sequence, Step, Usage
from papayya.runner import jobs
from papayya.runner.models import Job
from replay.releases.models import Member, Release
from signals.models import Signal
from signals.recording import record_signal
from tests.faults.checker import Acknowledged, check, digest_of
from tests.faults.processes import Processes
from tests.replay.releases.support import bad_items, deploy, execute, start
from tests.server import plain_env, wait_for


def query(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


@pytest.fixture
def acknowledged(project):
    deploy(project)
    steps = [{"label": label, "output": label} for label in "abc"]
    items = bad_items(project, 3, steps=steps)
    release = start(project)
    execute()
    items += bad_items(project, 1, steps=steps, item_id="spare")
    record_signal(project, {"item_id": "spare", "external_id": "s"}, actor="tests")
    return Acknowledged({item.item_id for item in items}, {"s"}, {str(release)}, {"spare": digest_of([])})


def spare():
    return Item.objects.filter(item_id="spare")


def redrives():
    return Item.objects.filter(origin="release")


CHAT = '{"steps": [{"label": "chat", "input": "Hello.", "output": "Hello."}]}'
DAMAGE = [
    ("an item is lost", lambda: spare().delete()),
    ("an item is stored twice", lambda: spare().update(item_id=redrives().first().item_id)),
    ("an item is not whole", lambda: Step.objects.first().delete()),
    ("an item is not whole", lambda: ItemRecord.objects.first().delete()),
    ("a signal is lost", lambda: Signal.objects.all().delete()),
    ("a release is lost", lambda: Release.objects.all().delete()),
    ("a release is not whole", lambda: Member.objects.first().delete()),
    ("a release did not finish", lambda: Release.objects.update(state="running")),
    ("a release's results do not add up", lambda: Release.objects.update(done=F("done") + 1)),
    ("an item was re-driven twice", lambda: redrives().update(replayed_from=redrives().first().replayed_from)),
    ("an item is marked replayed with no release", lambda: spare().update(triage="replayed")),
    ("an item cannot be searched", lambda: SearchDocument.objects.first().delete()),
    ("a conversation is not as it was sent", lambda: ItemRecord.objects.filter(item__in=spare()).update(plain=CHAT)),
    ("an item does not have its one finding", lambda: spare().update(item_id="item-1")),
    ("a job is left on the queue", lambda: jobs.enqueue(redrives(), Job.Priority.REDRIVE)),
    ("the sequence has a gap", lambda: Sequence.objects.update(last=F("last") + 1)),
    ("quota does not add up", lambda: Usage.objects.update(used=F("used") + 1)),
]


@pytest.mark.parametrize(("rule", "damage"), DAMAGE, ids=[rule for rule, _ in DAMAGE])
def test_the_checker_names_the_damage(acknowledged, rule, damage):
    assert check(query, acknowledged, {}) == {}

    damage()

    assert rule in check(query, acknowledged, {})


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_checker_sees_a_child_that_outlives_its_parent(acknowledged, tmp_path):
    processes = Processes(tmp_path.resolve(), plain_env())
    try:
        processes.start("parent", "sh", "-c", "sleep 60 & wait")
        wait_for(lambda: len(processes.family("parent")) == 2)
        assert check(query, acknowledged, processes.strays()) == {}

        processes.stop("parent")

        assert list(check(query, acknowledged, processes.strays())) == ["a process is left"]
    finally:
        processes.close()
