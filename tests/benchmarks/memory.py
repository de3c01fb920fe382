"""Peak memory of import, scan, pull and export at a usual size and at ten times that, on `papayya up`."""

import json
import os
import subprocess

from tests.benchmarks import servers
from tests.benchmarks.common import finish, record, target
from tests.server import PAPAYYA

CASES = ((300, 2_000), (50_000, 200))  # bytes of an input and of an output, and the usual number of items
# MiB. Holding the larger size would take from 35 to 200 more as text alone, and several times that as objects.
SLACK = 40


def write_history(path, items, size):
    with path.open("w") as file:
        for n in range(items):
            item = record(n, size=size)
            row = {"id": item["item_id"], "tenant": item["partition_key"]}
            print(json.dumps(row | {name: item[name] for name in ("input", "steps", "output")}), file=file)


def peaks(served, *arguments):
    """The command's peak, and how far the server's passed what it had."""
    client = []

    def command():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*PAPAYYA, *map(str, arguments)], cwd=served.folder, env=served.env, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in (0, 1), arguments
        client.append(usage.ru_maxrss / 1024)

    server = served.peak_growth("up", command)
    return {"command": client[0], "server": server}


def measure(items, size):
    everything = ("--agent", "bench", "--outcome", "any")
    with servers.up(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        write_history(served.folder / "history.jsonl", items, size)
        served.deploy()
        found = {"import": peaks(served, "import", "history.jsonl", "--agent", "bench")}
        found["scan"] = peaks(served, "drift", "scan")
        found["pull"] = peaks(served, "pull", *everything, "--limit", items, "--out", "fixtures")
        assert len(list((served.folder / "fixtures").glob("*.json"))) == items
        served.cli("release", *everything, "--latest", "-y")
        release = served.get("releases/")["results"][0]["id"]
        found["export"] = peaks(served, "releases", "export", release, "--out", "results.jsonl")
        with (served.folder / "results.jsonl").open() as results:
            assert sum(1 for _ in results) == items
    return found


if __name__ == "__main__":
    for size, items in CASES:
        usual, large = measure(items, size), measure(10 * items, size)
        for name in usual:
            sides = "; ".join(f"{side} {usual[name][side]:.0f} then {large[name][side]:.0f}" for side in usual[name])
            print(f"{name}, {items:,} then {10 * items:,} items of {size:,} bytes, in MiB: {sides}")
            target("more MiB", max(large[name][side] - usual[name][side] for side in usual[name]), most=SLACK)
    finish()
