"""Every benchmark in turn, or those that are named: `make bench ARGS="ingest release"`. Linux only.

They start their own servers on loopback. Each peer is installed once, into an environment of its own under .bench/.
"""

import os
import subprocess
import sys

from tests.benchmarks.common import peer_python

NAMES = (
    "ingest",
    "release",
    "selection",
    "storage",
    "upgrade",
    "memory",
    "checks",
    "busy",
    "recording",
    "instrument",
    "runner",
    "workers",
    "drift",
    "admin",
    "audit",
    "repairs",
)


def main(names):
    if unknown := set(names) - {*NAMES, "files"}:
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}, files.")
    missed = []
    for name in names or NAMES:
        print(f"\n== {name}, at load {os.getloadavg()[0]:.1f}", flush=True)
        options = ["--river", peer_python("river")] if name == "drift" else []
        if subprocess.call([sys.executable, "-m", f"tests.benchmarks.{name}", *options]):
            missed.append(name)
    return f"\nMissed a target, or failed: {', '.join(missed)}." if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
