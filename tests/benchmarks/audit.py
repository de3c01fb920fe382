"""`papayya audit` as a whole command, on one directory and on many: python -m tests.benchmarks.audit [COUNT]"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.evidence.own_runs import record_of, seal, write_agent
from tests.evidence.retrieval_runs import retrieval_run


def timed(path):
    """Wall and CPU seconds. The command exits 0 only if every run passes."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = time.perf_counter(), cpu()
    subprocess.run([sys.executable, "-m", "papayya", "audit", path], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started[0], cpu() - started[1]


def main(count=1_000):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        record = record_of(write_agent(folder / "code"))
        for number in range(count):
            retrieval_run(folder / "corpus-backed" / str(number), seed=number)
            seal(record | {"item_id": f"q-{number}"}, folder / "own" / str(number))
        timed(folder / "own/0")  # writes the bytecode
        for kind in ("corpus-backed", "own"):
            wall, cpu = map(statistics.median, zip(*(timed(folder / kind / "0") for _ in range(9)), strict=True))
            print(f"{kind}, one directory: {wall:.3f} s (CPU {cpu:.3f} s), median of 9; the target is under 0.25 s")
            wall, cpu = timed(folder / kind)
            print(
                f"{kind}, {count:,} directories: {count / wall:,.0f} a second ({count / cpu:,.0f} by CPU); target 100"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
