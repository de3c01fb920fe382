"""A release of no-op items to a finished diff beside a DBOS queue, and how admission grows with its size."""

import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.benchmarks import servers
from tests.benchmarks.common import REPEATS, finish, peer_python, record, seconds, show, target
from tests.benchmarks.seeding import multiply
from tests.server import wait_for

ITEMS, WORKFLOWS = 10_000, 1_000


def throughput():
    """Each round is on a new installation, so that earlier rounds' re-drives are not in it."""
    agents = {
        "no-op items": servers.NO_OP,
        "items of three no-op steps": servers.THREE_STEPS,
        "such items at concurrency=2": servers.THREE_STEPS.replace('name="bench"', 'name="bench", concurrency=2'),
    }
    figures = defaultdict(list)
    for _ in range(REPEATS):
        for name, source in agents.items():
            with incident(source) as served:
                figures[name].append(ITEMS / seconds(partial(release_all, served)))
                figures["dbos"].append(dbos_queue(served.postgres.database("dbos")))
    theirs = show("DBOS queue, workflows of three no-op steps", figures["dbos"], "a second")
    for name in agents:
        ours = show(f"release of {ITEMS:,} {name} to a finished diff", figures[name], "a second")
        target("against DBOS", ours / theirs, least=10)


@contextmanager
def incident(source=servers.NO_OP):
    with servers.split(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        served.deploy(source)
        served.ingest([record(n, output="") for n in range(ITEMS)])
        yield served


def release_all(served):
    preview = served.post("previews/", selection={"agent": "bench"})
    path = f"releases/{served.post('releases/', preview=preview['id'], latest=True)['id']}/"
    wait_for(lambda: time.sleep(0.3) or served.get(f"{path}progress/")["state"] == "finished", timeout=600)
    assert served.get(path)["counts"]["recovered"] == served.get(f"{path}changes/")["of"] == ITEMS


def dbos_queue(database):
    script = Path(__file__).with_name("dbos_queue.py")
    return float(
        subprocess.check_output([peer_python("dbos"), "-I", script, database, str(WORKFLOWS)], env={}).split()[-1]
    )


def admission():
    times, growth = {}, {}
    for size in (ITEMS, 10 * ITEMS):
        with incident() as served:
            multiply(served.database, ITEMS, size)
            samples = [admit(served, size) for _ in range(REPEATS)]
        times[size] = show(f"admitting {size:,}", [took for took, _ in samples], "s")
        growth[size] = max(grew for _, grew in samples)
        print(f"  the web processes' peak memory grew by at most {growth[size]:.1f} MiB")
    target("ten times the items, in time", times[10 * ITEMS] / times[ITEMS], most=12)
    target("ten times the items, in more MiB", growth[10 * ITEMS] - growth[ITEMS], most=20)


def admit(served, size):
    """It is held, so that nothing runs beside it, and then cancelled."""
    preview = served.post("previews/", selection={"agent": "bench", "include_triaged": True})
    made, body = {}, {"preview": preview["id"], "latest": True, "hold": True}

    def release():
        made["took"] = seconds(lambda: made.update(served.post("releases/", **body)))

    grew = served.peak_growth("web", release)
    assert made["released"] == size
    served.post(f"releases/{made['id']}/cancel/")
    return made["took"], grew


if __name__ == "__main__":
    for part in sys.argv[1:] or ("throughput", "admission"):
        {"throughput": throughput, "admission": admission}[part]()
    finish()
