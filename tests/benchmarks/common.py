"""The workload, the peers' environments, and how a figure is reported."""

import hashlib
import os
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

REPEATS = int(os.environ.get("BENCH_REPEATS", 3))
LABELS = ("fetch", "extract", "summarize")
PEERS = {
    "phoenix": ("arize-phoenix==20.26.1", "opentelemetry-sdk<1.45", "opentelemetry-instrumentation>=0.60b0"),
    "dbos": ("dbos==3.9.0", "psycopg[binary]"),
    "river": ("river",),
}
_missed = []


def value(n, part, size=300):
    """About `size` bytes of JSON that does not compress away."""
    return {"item": n, "part": part, "text": hashlib.shake_128(f"{n}/{part}".encode()).hexdigest((size - 44) // 2)}


def record(n, *, hollow=False, size=300, **fields):
    """An input, three steps and an output. A hollow one has lost the text of its last step, and is still ok."""
    steps = [{"label": label, "output": value(n, label)} for label in LABELS]
    if hollow:
        steps[-1]["output"]["text"] = ""
    names = {"id": str(uuid.uuid4()), "agent": "bench", "item_id": f"doc-{n}", "partition_key": f"tenant-{n % 47}"}
    return names | {"input": value(n, "input", size), "steps": steps, "output": value(n, "output", size)} | fields


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def show(name, samples, unit):
    """Print the median with its range, and return it."""
    median = statistics.median(samples)
    print(f"{name}: {_short(median)} {unit} ({_short(min(samples))} to {_short(max(samples))})", flush=True)
    return median


def target(name, figure, *, least=None, most=None):
    met = figure >= least if least is not None else figure <= most
    bound = f"at least {least:g}" if least is not None else f"at most {most:g}"
    print(f"  {'met   ' if met else 'MISSED'} {name}: {_short(figure)}, {bound}", flush=True)
    if not met:
        _missed.append(name)


def finish():
    sys.exit(bool(_missed))


def peer_python(name):
    folder = Path(__file__).resolve().parents[2] / ".bench" / name
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        print(f"Installing {name} into {folder}.", flush=True)
        subprocess.check_call([sys.executable, "-m", "venv", "--clear", folder])
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PEERS[name]])
        done.touch()
    return str(python)


def memory(pids, field="VmRSS"):
    """In MiB, summed, so pages that the processes share count more than once."""
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _short(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
