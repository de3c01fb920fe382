"""How long the admin and `papayya.signal` wait on SQLite during a large import and a large release."""

import json
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import papayya
from tests.benchmarks import servers
from tests.benchmarks.common import finish, seconds, show, target
from tests.benchmarks.memory import write_history
from tests.server import login


def beside(served, admin, name, *arguments):
    waits, spooled = defaultdict(list), []
    probes = {
        "triage page": lambda: admin.get("/admin/ledger/item/").raise_for_status(),
        "signal": lambda: spooled.append(papayya.signal("elsewhere", agent="bench", verdict="good").result() is None),
    }

    def keep_asking(probe):
        while not work.done():
            waits[probe].append(seconds(probes[probe]))
            time.sleep(0.25 if probe == "signal" else 2)

    with ThreadPoolExecutor(3) as pool:
        work = pool.submit(seconds, lambda: served.cli(*arguments))
        list(pool.map(keep_asking, probes))
    print(f"{name} took {work.result():.0f} s")
    for probe, samples in waits.items():
        show(f"  {probe}", samples, "s")
    target("the slowest page, in seconds", max(waits["triage page"]), most=10)
    target(f"signals of {len(spooled)} that timed out and were spooled", sum(spooled), most=0)


if __name__ == "__main__":
    items = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with servers.up() as served:
        os.environ |= served.env
        account = json.loads((served.folder / "home" / "admin.json").read_text())
        admin = login(served.url, account["username"], account["password"])
        write_history(served.folder / "history.jsonl", items, 300)
        served.deploy()
        beside(served, admin, f"importing {items:,}", "import", "history.jsonl", "--agent", "bench")
        beside(
            served, admin, f"releasing {items:,}", "release", "--agent", "bench", "--outcome", "any", "--latest", "-y"
        )
        papayya.flush()
    finish()
