import os
import tempfile

import pytest
from celery import signals

from papayya.runner import draining, jobs, queue, tasks, workspaces
from papayya.runner.queue import Lease
from papayya.site.celery import WORK, app


def test_drains_go_to_the_work_queue():
    assert app.amqp.router.route({}, tasks.drain_queues.name)["queue"].name == WORK


@pytest.mark.parametrize(("broker", "freed"), [("memory://", True), ("redis://", False)])
def test_only_a_sole_worker_voids_earlier_leases_as_it_starts(deploy, submit, settings, broker, freed):
    lease = Lease.take(deploy().pk)
    items = submit("pass")
    lease.claim(1)
    settings.CELERY_BROKER_URL = broker
    tasks._on_init()
    queue.requeue_expired()
    assert (items.get().state == "queued") is freed


def test_a_worker_that_is_shutting_down_finishes_what_it_began_and_takes_no_more(deploy, submit, monkeypatch):
    monkeypatch.setattr(draining, "stopping", bytearray(1))
    record = Lease.record

    def record_and_shut_down(lease, records):
        record(lease, records)
        signals.worker_shutting_down.send("worker")

    monkeypatch.setattr(Lease, "record", record_and_shut_down)
    version = deploy()
    items = submit("pass", "pass", "pass")
    tasks.drain_queues()
    assert [item.state for item in items] == ["finished", "queued", "queued"]
    assert jobs.waiting_versions() == {version.pk: 0}


def test_only_the_folders_of_dead_workers_are_removed(deploy, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "papayya-agent-dead").mkdir()
    with workspaces.executor_for(deploy()):
        for folder in tmp_path.glob("papayya-agent-*"):
            os.utime(folder, (1, 1))
        workspaces.remove_abandoned()
        (live,) = tmp_path.glob("papayya-agent-*")
        assert live.name != "papayya-agent-dead"
    workspaces.close_idle()
    assert not live.exists()
