"""Several workers on one version."""

import random
import uuid

import pytest
from django.db.models import Sum

from papayya.ledger.models import AgentVersion
from papayya.runner import jobs, queue, runs, tasks
from papayya.runner.models import WorkerLease
from papayya.runner.queue import Lease
from tests.replay.releases.support import GOOD, results
from tests.runner.test_queue import outputs
from tests.support import race


@pytest.mark.parametrize(
    ("slots", "capacities", "shares"),
    [(10, [99, 99, 99], [4, 3, 3]), (10, [99, 1, 99], [5, 1, 4]), (10, [2, 3], [2, 3]), (1, [0, 9], [0, 1])],
)
def test_what_one_worker_cannot_use_goes_to_the_others(slots, capacities, shares):
    assert queue.fair_shares(slots, dict(enumerate(capacities))) == dict(enumerate(shares))


def test_a_newcomer_gets_each_slot_only_when_its_item_has_finished(deploy, submit):
    version = deploy(concurrency=4)
    submit(*["pass"] * 20)
    first = Lease.take(version.pk)
    running = first.claim(4)
    second = Lease.take(version.pk)
    assert (second.claim(4), second.slots, second.next_due() > 0) == ([], 0, True)

    first.record(results(running[:1], GOOD))
    assert (first.claim(1), first.slots, len(second.claim(1)), second.slots) == ([], 3, 1, 1)

    first.record(results(running[1:], GOOD))
    assert (len(first.claim(2)), first.slots, second.renew(), second.slots) == (2, 2, True, 2)


def test_a_worker_that_is_stopping_or_dead_leaves_its_slots_to_the_others(deploy, submit):
    version = deploy(concurrency=4)
    submit(*["pass"] * 20)
    stopping, staying = Lease.take(version.pk), Lease.take(version.pk)
    stopping.claim(1)
    stopping.wind_down()
    assert (stopping.renew(), staying.renew(), stopping.slots, staying.slots) == (True, True, 1, 3)

    WorkerLease.objects.filter(token=stopping.token).update(expires_at="2000-01-01T00:00Z")
    tasks.sweep()
    assert (len(staying.claim(20)), staying.slots) == (20, 4)


def test_the_limit_holds_however_workers_come_and_go(deploy, submit):
    """A worker runs as many of its items as it was last told that it may."""
    chance, version, workers, most = random.Random(1), deploy(concurrency=5), {}, 0
    submit(*["pass"] * 400)
    for _ in range(200):
        if (not workers or chance.random() < 0.1) and (lease := Lease.take(version.pk, None, chance.randint(1, 6))):
            workers[lease] = []
        lease, works = chance.choice(list(workers.items()))
        if (action := chance.random()) < 0.5:
            works += lease.claim(chance.randint(0, 4))
        elif action < 0.9:
            lease.record(results([works.pop() for _ in works[: chance.randint(1, 5)]], GOOD))
        elif action < 0.94:
            lease.wind_down()
        else:
            lease.end()
            del workers[lease]
        most = max(most, sum(min(lease.slots, len(works)) for lease, works in workers.items()))
        assert (WorkerLease.objects.aggregate(all=Sum("slots"))["all"] or 0) <= 5
    assert most == 5


def test_a_worker_of_an_earlier_release_never_shares(project, api):
    offer = {"agents": [{"name": "summarizer", "version": "v1", "concurrency": 4}]}
    api.post("/api/v1/workers/register/", offer)
    runs.stage(run := runs.draft(project, "summarizer", uuid.uuid4()), 0, [{"input": 1}] * 9)
    runs.start(run, 9, actor="tests")

    def take(**capacity):
        return [each["token"] for each in api.post("/api/v1/leases/", offer | capacity).json()["leases"]]

    [earlier] = take()
    assert (take(), take(capacity=2), jobs.waiting_versions(among=AgentVersion.objects.all())) == ([], [], {})
    api.delete(f"/api/v1/leases/{earlier}/")
    leases = take(capacity=1) + take(capacity=9)
    assert take() == []
    assert [api.post(f"/api/v1/leases/{token}/claim/", {"limit": 0}).json()["slots"] for token in leases] == [1, 3]


def test_two_real_workers_share_a_version_within_its_concurrency(transactional_db, deploy, submit, tmp_path):
    deploy(concurrency=3)
    (busy := tmp_path / "busy").mkdir()
    (seen := tmp_path / "seen").mkdir()
    code = f"""
open(f"{seen}/{{os.getpid()}}", "w")
open(mine := f"{busy}/{{threading.get_native_id()}}", "w")
time.sleep(0.02 if len(os.listdir("{seen}")) > 1 else 0.3)
out = [os.getpid(), len(os.listdir("{busy}"))]
os.remove(mine)
"""
    items = submit(*[code] * 150)

    assert race(tasks.drain_queues, tasks.drain_queues) == [None, None]

    pids, at_once = zip(*outputs(items), strict=True)
    assert (len(set(pids)), max(at_once)) == (2, 3)
