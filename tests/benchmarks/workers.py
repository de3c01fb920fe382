"""Workers that share a version, a small run behind long ones, and a worker that is killed."""

import signal
import sys
import time
import uuid
from functools import partial

from tests.benchmarks import servers
from tests.benchmarks.common import REPEATS, finish, record, seconds, show, target
from tests.faults.processes import send
from tests.server import PAPAYYA, wait_for

AGENTS = """
import os
import time
import papayya

def note_start(name):
    with open(os.path.join(os.environ["TMPDIR"], name), "a") as starts:
        print(time.time(), file=starts)

@papayya.agent(concurrency=2)
def computes(doc):
    return sum(n * n for n in range(doc["amount"]))

@papayya.agent(concurrency=30)
def waits(doc):
    time.sleep(doc["amount"])
    return doc

def sleeper(name):
    @papayya.agent(name=name)
    def sleeps(seconds):
        note_start(name)
        time.sleep(seconds)
        return seconds
    return sleeps

long0, long1, long2, long3, small = map(sleeper, ["long0", "long1", "long2", "long3", "small"])
"""
WORK = {  # an agent, how much it does for an item, and the number of items
    "computes a sum of 1,000,000 squares": ("computes", 1_000_000, 200),
    "computes a sum of 5,000,000 squares": ("computes", 5_000_000, 60),
    "waits 0.5 s": ("waits", 0.5, 600),
    "waits 1 s": ("waits", 1, 450),
}


def add_worker(served, name, slots=1):
    celery = (sys.executable, "-m", "celery", "--quiet", "-A", "papayya.site")
    served.processes.start(name, *celery, "worker", "-Q", "work", "-c", slots, "-n", name)
    wait_for(lambda: len(served.processes.family(name)) > slots, name)


def release(served, agent, amount, count):
    """Items a second, from the admission until the last has finished."""
    tenant = uuid.uuid4().hex
    fields = {"agent": agent, "output": "", "partition_key": tenant}
    served.ingest([record(n, input={"item": n, "amount": amount}, **fields) for n in range(count)])
    preview = served.post("previews/", selection={"agent": agent, "tenant": tenant})

    def work():
        path = f"releases/{served.post('releases/', preview=preview['id'], latest=True)['id']}/progress/"
        wait_for(lambda: time.sleep(0.2) or served.get(path)["state"] == "finished", timeout=600)

    return count / seconds(work)


def submit(served, agent, *inputs):
    run = served.post("runs/", id=str(uuid.uuid4()), agent=agent)["id"]
    served.post(f"runs/{run}/items/", offset=0, items=[{"input": each} for each in inputs])
    served.post(f"runs/{run}/start/", total=len(inputs))


def starts(served, agent, count):
    """The times at which the agent's items began, once there are `count` of them."""
    file = served.folder / "tmp" / agent
    wait_for(lambda: file.exists() and file.read_text().count("\n") >= count, f"{agent} to start")
    return [float(line) for line in file.read_text().split()]


def sharing():
    """One process of ten threads is a worker's capacity."""
    with servers.split(slots=1, PAPAYYA_AGENT_THREADS=10, PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        served.deploy(AGENTS)

        def measure(work, workers):
            samples = [release(served, *WORK[work]) for _ in range(REPEATS)]
            return show(f"an agent that {work}, on {workers}", samples, "items a second")

        alone = {work: measure(work, "one worker") for work in WORK}
        for agent, workers, least in (("computes", "two workers", 1.6), ("waits", "three workers", 2.7)):
            add_worker(served, agent)
            for work in (work for work in WORK if work.startswith(agent)):
                target("against one worker", measure(work, workers) / alone[work], least=least)


def queueing():
    """Each of the four worker processes is in an item that takes ten minutes."""
    with servers.split() as served:
        served.deploy(AGENTS)
        for n in range(4):
            submit(served, f"long{n}", 600, 600)
            starts(served, f"long{n}", 1)
        waits = []
        for n in range(REPEATS):
            submitted = time.time()
            submit(served, "small", 0)
            waits.append(starts(served, "small", n + 1)[-1] - submitted)
            time.sleep(2)
    show("a small run behind long ones starts after", waits, "s")
    target("the longest wait, in seconds", max(waits), most=5)


def killing():
    """A Celery worker, and then `papayya worker`. Another stands by each time, with the default lease."""
    with servers.split(slots=1) as served:
        served.deploy(AGENTS)
        submit(served, "long0", 600)
        _kill_in_turn(served, "long0", "work", partial(add_worker, served), "Celery worker")
    with servers.up(PAPAYYA_AGENT_VERSION="1") as served:
        (served.folder / "agents.py").write_text(AGENTS)

        def start(name):
            served.processes.start(name, *PAPAYYA, "worker", "--app", "agents.py")
            wait_for(lambda: "Serving" in (served.folder / f"{name}.log").read_text(), name)

        start("first")
        submit(served, "long0", 600)
        _kill_in_turn(served, "long0", "first", start, "`papayya worker`")


def _kill_in_turn(served, agent, victim, start, kind):
    gaps = []
    for n in range(min(REPEATS, 4)):  # at the fifth loss the item fails
        starts(served, agent, n + 1)
        start(standby := f"standby{n}")
        killed = time.time()
        send(served.processes.family(victim), signal.SIGKILL)
        gaps.append(starts(served, agent, n + 2)[-1] - killed)
        victim = standby
    show(f"the item of a killed {kind} runs again after", gaps, "s")
    target("the longest gap, in seconds", max(gaps), most=15)


if __name__ == "__main__":
    parts = {"sharing": sharing, "queueing": queueing, "killing": killing}
    for part in sys.argv[1:] or parts:
        parts[part]()
    finish()
