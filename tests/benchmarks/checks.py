"""Time and peak memory of `check run` over 10,000 items and over 100,000, on `papayya up`."""

import time

from tests.benchmarks import servers
from tests.benchmarks.common import finish, record, target
from tests.benchmarks.memory import SLACK, peaks

CHECK = """
import papayya

@papayya.check
def is_even(input, output):
    return "It is odd." if output["item"] % 2 else None
"""

if __name__ == "__main__":
    found = []
    with servers.up(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        (served.folder / "agent.py").write_text(CHECK)
        for items in (10_000, 100_000):
            for start in range(0, items, 10_000):
                served.ingest([record(n, agent=f"bench-{items}") for n in range(start, start + 10_000)])
            began = time.perf_counter()
            found.append(peaks(served, "check", "run", "is_even", "--agent", f"bench-{items}"))
            rate = items / (time.perf_counter() - began)
            print(
                f"{items:,} items: {rate:,.0f} a second; in MiB, "
                + ", ".join(f"{k} {v:.0f}" for k, v in found[-1].items())
            )
        assert served.get("checks/is_even/")["current"]["found"] == 55_000
    target("more MiB", max(found[1][side] - found[0][side] for side in found[0]), most=SLACK)
    finish()
