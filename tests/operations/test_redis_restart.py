"""Redis goes away while a worker holds a message that it has not acknowledged, as it does while it runs an agent."""

import logging
import shutil
from contextlib import contextmanager, nullcontext, suppress
from queue import Empty

import pytest
from kombu import Connection
from kombu.common import ignore_errors
from kombu.exceptions import OperationalError

from papayya.site.celery import REDIS_OPTIONS
from tests.faults.processes import free_port
from tests.server import running, wait_for


@contextmanager
def redis_for(broker, folder):
    def answers():
        with suppress(OperationalError), broker.clone() as other:
            return other.default_channel

    with running(["redis-server", "--bind", "127.0.0.1", "--port", broker.port], cwd=folder):
        wait_for(answers)
        yield


@pytest.mark.parametrize(("change", "survives"), [({}, True), ({"ack_emulation": True}, False)])
def test_the_worker_outlives_the_connection(tmp_path, monkeypatch, change, survives):
    """The calls after the loss are those of Celery's consumer, and any exception from them ends the worker."""
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # kombu saves there what it cannot put back
    broker = Connection(f"redis://127.0.0.1:{free_port()}/0", transport_options=REDIS_OPTIONS | change)
    with redis_for(broker, tmp_path):
        work = broker.SimpleQueue("work")
        work.put("Look for work.")
        held = work.get(timeout=30)
        with suppress(Empty):  # it leaves a request open on each channel, and a worker has several
            broker.SimpleQueue("other", channel=broker.channel()).get(timeout=0.01)

    with suppress(Exception):
        broker.collect()
    with nullcontext() if survives else pytest.raises(AttributeError):
        ignore_errors(broker, broker.close)
        held.ack_log_error(logging.getLogger(), broker.connection_errors)
