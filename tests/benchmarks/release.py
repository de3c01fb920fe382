"""A release of no-op items to a finished diff beside a DBOS queue, and how admission grows with its size."""

import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks import servers
from tests.benchmarks.common import REPEATS, finish, peer_python, record, seconds, show, target
from tests.benchmarks.seeding import multiply
from tests.server import wait_for

ITEMS, WORKFLOWS = 10_000, 1_000


def throughput(served):
    ours, theirs = [], []
    for repeat in range(REPEATS):
        began = time.perf_counter()
        preview = served.post("previews/", selection={"agent": "bench", "include_triaged": True})
        path = (
            f"releases/{served.post('releases/', preview=preview['id'], latest=True, include_superseded=True)['id']}/"
        )
        wait_for(lambda path=path: time.sleep(0.5) or served.get(path)["state"] == "finished", timeout=600)
        assert served.get(path)["counts"]["recovered"] == served.get(f"{path}changes/")["of"] == ITEMS
        ours.append(ITEMS / (time.perf_counter() - began))

        script, database = Path(__file__).with_name("dbos_queue.py"), served.postgres.database(f"dbos{repeat}")
        printed = subprocess.check_output([peer_python("dbos"), "-I", script, database, str(WORKFLOWS)], env={})
        theirs.append(float(printed.split()[-1]))
    ratio = show(f"release of {ITEMS:,} to a finished diff", ours, "items/s") / show(
        "DBOS queue", theirs, "workflows/s"
    )
    target("release against DBOS", ratio, least=10)


def admission(served):
    times, growth = {}, {}
    for size in (ITEMS, 10 * ITEMS):
        if size > ITEMS:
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
        with servers.split(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
            served.deploy()
            served.ingest([record(n, output="") for n in range(ITEMS)])
            {"throughput": throughput, "admission": admission}[part](served)
    finish()
