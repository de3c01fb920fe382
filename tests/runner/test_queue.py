import threading
import time
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from papayya.core.record import error_of, output_of
from papayya.ledger import locks
from papayya.ledger.models import Item, ItemRecord, Run
from papayya.ledger.recording import ingest
from papayya.runner import draining, jobs, queue, tasks
from papayya.runner.models import Job, WorkerLease
from papayya.runner.queue import Lease
from tests.factories import make_item
from tests.support import needs_postgres, race


def redrive(version, input="pass", **columns):
    source = make_item(version.agent.project, agent="obedient", input=input, output="")
    names = {"project": source.project, "agent": source.agent, "item_id": source.item_id, "tenant": source.tenant}
    shared = {"version": version, "run": Run.objects.create(project=source.project, origin="release")}
    item = Item.objects.create(**names, **shared, origin="release", state="queued", replayed_from=source)
    Job.objects.create(item=item, priority=Job.Priority.REDRIVE, **shared, **columns)
    return item


def answer(work, output="done"):
    return {"id": work["id"], "agent": work["agent"], "input": work["input"], "output": output}


def outputs(items):
    return [output_of(item.record.load()) for item in items.all()]


def test_a_version_with_one_slot_has_one_lease_at_a_time(deploy, submit):
    version = deploy()
    submit("pass")
    lease = Lease.take(version.pk)
    assert (Lease.take(version.pk), jobs.waiting_versions()) == (None, {})
    lease.end()
    assert jobs.waiting_versions() == {version.pk: 0}


def test_runs_go_before_redrives_and_held_or_early_items_wait(deploy, submit):
    version, now = deploy(), timezone.now()
    free, due = redrive(version, "the source's input"), redrive(version, not_before=now)
    redrive(version, held=True)
    redrive(version, not_before=now + timedelta(hours=1))
    (ordinary,) = submit("pass")
    lease = Lease.take(version.pk)
    works = lease.claim(10)
    assert [work["id"] for work in works] == [str(item.uuid) for item in (ordinary, due, free)]
    assert [work["mode"] for work in works] == ["live", "redrive", "redrive"]
    assert (works[2]["input"], works[2]["partition_key"]) == ("the source's input", "acme")
    assert 3_500 < lease.next_due() <= 3_600


def test_claiming_and_recording_take_a_fixed_number_of_queries(deploy, submit):
    lease, counted = Lease.take(deploy().pk), []
    for size in (1, 5, 90):
        submit(*["pass"] * size)
        with CaptureQueriesContext(connection) as queries:
            lease.record([answer(work) for work in lease.claim(size)])
        counted.append(len(queries))
    assert counted[1] == counted[2]
    assert Item.objects.filter(outcome="ok").count() == 96


def test_a_worker_that_comes_back_late_can_neither_record_nor_claim(deploy, submit):
    version = deploy()
    items = submit("first", "second")
    late = Lease.take(version.pk)
    (stale,) = late.claim(1)
    queue.expire_all()
    newer = Lease.take(version.pk)
    assert (late.renew(), late.claim(5)) == (False, [])
    works = newer.claim(5)
    late.record([answer(stale, "stale")])
    late.end()
    assert newer.renew()
    newer.record([answer(work, "fresh") for work in works])
    assert outputs(items) == ["fresh", "fresh"]


def test_the_sweep_requeues_only_expired_claims_and_ends_their_lease(deploy, submit):
    lease = Lease.take(deploy().pk)
    items = submit("pass")
    lease.claim(1)
    tasks.sweep()
    assert items.get().state == "running"
    WorkerLease.objects.update(expires_at=timezone.now())
    tasks.sweep()
    assert (items.get().state, lease.renew()) == ("queued", False)


def test_an_item_that_keeps_losing_its_worker_fails_and_keeps_its_input(deploy, submit):
    version = deploy()
    items = submit("poison")
    for _ in range(queue.MOST_ATTEMPTS):
        assert len(Lease.take(version.pk).claim(1)) == 1
        queue.expire_all()
        queue.requeue_expired()
    item = items.get()
    assert (item.state, item.reason, item.record.load()["input"]) == ("finished", "error:WorkerLost", "poison")


def test_a_lease_outlasts_the_grading_of_its_records(deploy, submit, monkeypatch):
    lease, make_entry = Lease.take(deploy().pk, seconds=1.2), ingest.make_entry
    items = submit(*["pass"] * 6)
    works = lease.claim(6)
    monkeypatch.setattr(ingest, "make_entry", lambda *given: time.sleep(0.25) or tasks.sweep() or make_entry(*given))
    lease.record([answer(work) for work in works])
    assert items.filter(outcome="ok").count() == 6


def test_giving_back_costs_no_attempt(deploy, submit):
    lease = Lease.take(deploy().pk)
    items = submit("pass")
    lease.give_back([work["id"] for work in lease.claim(1)])
    assert (items.get().state, items.get().job.attempts) == ("queued", 0)


def test_a_redrive_whose_source_was_deleted_fails_without_running(deploy):
    version = deploy()
    item = redrive(version)
    ItemRecord.objects.filter(item=item.replayed_from).delete()
    assert Lease.take(version.pk).claim(1) == []
    item.refresh_from_db()
    assert (error_of(item.record.load())["type"], item.input_problem) == ("InputGone", "none")


def test_a_drain_runs_each_item_on_its_own_version(deploy, submit):
    ask = "out = [obedient.concurrency, run.mode]"
    old = deploy(concurrency=1)
    first, again = submit(ask), redrive(old, ask)
    deploy(concurrency=2)
    second = submit(ask)
    tasks.drain_queues()
    assert outputs(first) + outputs(second) == [[1, "live"], [2, "live"]]
    assert outputs(Item.objects.filter(pk=again.pk)) == [[1, "redrive"]]


def test_the_child_is_still_warm_for_the_next_run(deploy, submit):
    deploy()
    pids = []
    for _ in range(2):
        items = submit("out = os.getpid()")
        tasks.drain_queues()
        pids += outputs(items)
    assert pids[0] == pids[1]


def test_the_child_gets_only_the_variables_that_the_operator_lists(deploy, submit, settings, monkeypatch):
    for name in ("PROVIDER_KEY", "UNLISTED", "DATABASE_URL", "PAPAYYA_API_KEY", "PAPAYYA_SECRET_KEY"):
        monkeypatch.setenv(name, "set")
    settings.AGENT_ENV = ["PROVIDER_KEY", "DATABASE_URL", "NOT_SET"]
    deploy()
    home = "from papayya.sdk import config; out = str(config.home())"
    items = submit("out = [name for name, value in os.environ.items() if value == 'set']", home)
    tasks.drain_queues()
    names, childs_home = outputs(items)
    assert names == ["PROVIDER_KEY"]
    assert not childs_home.startswith(str(settings.HOME))


def test_a_paced_item_starts_no_earlier_than_its_time_and_without_a_busy_loop(deploy):
    version, due = deploy(), timezone.now() + timedelta(seconds=0.9)
    item = redrive(version, "out = time.time()", not_before=due)
    with CaptureQueriesContext(connection) as queries:
        tasks.drain_queues()
    assert outputs(Item.objects.filter(pk=item.pk))[0] >= due.timestamp()
    assert len(queries) < 250


def test_a_later_paced_item_sets_a_timed_message(deploy, monkeypatch):
    sent = []
    monkeypatch.setattr(tasks, "after_commit", lambda task, *args, delay: sent.append(delay))
    redrive(deploy(), not_before=timezone.now() + timedelta(seconds=2.9))
    tasks.drain_queues()
    tasks.drain_queues(timed=True)
    assert len(sent) == 1
    assert 0 < sent[0] < 2.9


def test_a_full_worker_gives_a_waiting_version_its_turn(deploy, submit, monkeypatch):
    monkeypatch.setattr(draining, "TURN_SECONDS", 0.3)
    monkeypatch.setattr(draining, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(draining, "MOST_AT_ONCE", 1)
    deploy(concurrency=1)
    long = submit(*["time.sleep(0.21)"] * 8)
    deploy(concurrency=2)
    short = submit("pass")
    tasks.drain_queues()
    assert short.get().sequence < long.last().sequence


@pytest.fixture
def committed(transactional_db):
    """For tests whose threads must see each other's rows."""


@pytest.mark.parametrize(("heartbeat", "ran_by"), [(True, "done"), (False, "the rival")], ids=["heartbeat", "control"])
def test_a_heartbeat_holds_a_lease_that_is_shorter_than_the_item(
    committed, deploy, submit, monkeypatch, heartbeat, ran_by
):
    monkeypatch.setattr(queue, "LEASE_SECONDS", 1.5)
    if not heartbeat:
        monkeypatch.setattr(Lease, "renew", lambda self: True)
    version = deploy()
    items = submit("time.sleep(2.2)")

    def rival():
        while items.get().state == "queued":
            time.sleep(0.02)
        while items.get().state != "finished":
            if lease := Lease.take(version.pk):
                lease.record([answer(work, "the rival") for work in lease.claim(1)])
            time.sleep(0.05)

    assert race(tasks.drain_queues, rival) == [None, None]
    assert outputs(items) == [ran_by]


def test_a_small_run_does_not_wait_for_the_long_item_of_a_busy_worker(committed, deploy, submit, tmp_path):
    deploy(concurrency=1)
    long = submit(f"while not os.path.exists('{tmp_path}/small'): time.sleep(0.02)")
    deploy(concurrency=2)
    small = submit(f"open('{tmp_path}/small', 'w')")

    tasks.drain_queues()

    assert outputs(long) + outputs(small) == ["done", "done"]


@needs_postgres
@pytest.mark.parametrize(("locked", "holders"), [(True, 1), (False, 2)], ids=["locked", "control"])
def test_two_workers_race_for_one_slot(committed, deploy, monkeypatch, locked, holders):
    version, both_have_looked, save = deploy(), threading.Barrier(2), WorkerLease.save

    def late_save(row, **options):
        with suppress(threading.BrokenBarrierError):
            both_have_looked.wait(1 if locked else 30)
        save(row, **options)

    monkeypatch.setattr(WorkerLease, "save", late_save)
    if not locked:
        monkeypatch.setattr(locks, "lock_items", lambda project: None)
    leases = race(*[lambda: Lease.take(version.pk)] * 2)
    assert sum(isinstance(lease, Lease) for lease in leases) == holders
