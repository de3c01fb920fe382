import time

import pytest

from papayya.sdk.executor.drain import drain
from papayya.sdk.executor.executor import Executor
from papayya.sdk.executor.process import Launch
from tests.runner.agents import alive, work, write_agent


class ListQueue:
    renew_seconds = 0.05
    slots = 3

    def __init__(self, codes):
        self.waiting = [work(code) for code in codes]
        self.out, self.records, self.given_back = {}, [], []
        self.most_out = self.claims = 0

    def claim(self, limit):
        taken, self.waiting = self.waiting[:limit], self.waiting[limit:]
        self.out.update((one["id"], one) for one in taken)
        self.most_out = max(self.most_out, len(self.out))
        self.claims += 1
        return taken

    def next_due(self):
        return None

    def renew(self):
        return True

    def wind_down(self):
        pass

    def record(self, records):
        self.records += [self.out.pop(record["id"]) and record for record in records]

    def give_back(self, ids):
        self.given_back += ids
        self.waiting[:0] = [self.out.pop(id) for id in ids]


@pytest.fixture
def executor(tmp_path):
    executor = Executor(Launch(str(write_agent(tmp_path, concurrency=3)), "obedient", cwd=tmp_path))
    yield executor
    executor.close()


def test_quick_items_are_claimed_in_batches(executor):
    queue = ListQueue(["pass"] * 2_000)
    assert drain(queue, executor) == 2_000
    assert len({record["id"] for record in queue.records}) == 2_000
    assert queue.claims < 500


def test_batches_grow_even_when_the_queue_is_slow(executor):
    queue = ListQueue(["pass"] * 300)
    claim = queue.claim
    queue.claim = lambda limit: time.sleep(0.1) or claim(limit)
    assert drain(queue, executor) == 300
    assert queue.most_out > 30


def test_slow_items_are_never_claimed_early(executor):
    queue = ListQueue(["time.sleep(0.21)"] * 7)
    assert drain(queue, executor) == 7
    assert queue.most_out == 3


def test_items_claimed_early_go_back_when_the_agent_turns_slow(executor):
    queue = ListQueue(["pass"] * 300 + ["time.sleep(0.3)"] * 300)
    drain(queue, executor, should_stop=lambda: bool(queue.given_back))
    assert 300 <= len(queue.records) < 320
    assert not queue.out


def test_stopping_lets_started_items_finish_and_leaves_the_rest(executor, tmp_path):
    queue = ListQueue(["open('began', 'w'); time.sleep(0.3)"] * 20)
    ran = drain(queue, executor, should_stop=(tmp_path / "began").exists)
    assert 1 <= ran <= 6
    assert (len(queue.waiting), queue.out) == (20 - ran, {})


def test_losing_the_lease_kills_the_child(executor, tmp_path):
    queue = ListQueue(["open('p', 'w', 1).write(f'{os.getpid()}\\n'); os.rename('p', 'pid'); time.sleep(60)"])
    queue.renew = lambda: not (tmp_path / "pid").exists()
    assert drain(queue, executor) == 0
    assert not alive(int((tmp_path / "pid").read_text()))


def test_no_more_items_run_at_once_than_the_lease_has_slots(executor):
    at_once = {}
    for slots in (2, 3, 1):
        queue = ListQueue(["time.sleep(0.02); out = len(active)"] * 20)
        queue.slots = slots
        drain(queue, executor)
        at_once[slots] = max(record["steps"][-1]["output"] for record in queue.records)
    assert at_once == {2: 2, 3: 3, 1: 1}
