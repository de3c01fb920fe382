"""How soon drift is noticed, how often falsely, and how fast a scan is: `python -m tests.benchmarks.drift`.

For the comparison with ADWIN, give `--river` the Python of an environment that has river, which is no dependency of
ours. With DATABASE_URL and CELERY_BROKER_URL, the scan is timed on a scratch database there.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager

from tests.recovery.drift.streams import QUIET, TARGETS, Stream, alarms, bits, change, delay

ADWIN = """
import json, sys
import river
from river.drift import ADWIN
found = []
for stream in json.load(sys.stdin):
    detector, alarms = ADWIN(), []
    for number, bit in enumerate(stream, start=1):
        detector.update(int(bit))
        if detector.drift_detected:
            alarms.append(number)
    found.append(alarms)
json.dump({"version": river.__version__, "alarms": found}, sys.stdout)
"""
QUIET_ITEMS = 250_000
QUIET_RATES = (0.001, 0.02, 0.1, 0.3)
LOADS = {"1 tenant": 1, "50 tenants": 50, "a tenant an item": None}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--river", metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=101)
    parser.add_argument("--items", type=int, default=20_000, help="for timing the scan")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


def adwin(python, streams):
    text = json.dumps(["".join(map(str, stream)) for stream in streams])
    done = subprocess.run([python, "-I", "-c", ADWIN], input=text, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def delays(options):
    print(f"Median delay in items, over {options.seeds} streams that change after {QUIET:,} items")
    for (before, after), target in TARGETS.items():
        streams = [change(seed, before, after) for seed in range(options.seeds)]
        ours = statistics.median(delay(alarms(stream, stop_after=QUIET)) for stream in streams)
        line = f"  {before:4.0%} -> {after:4.0%}   Papayya {ours:4.0f}   target {target:3}"
        if options.river:
            theirs = adwin(options.river, streams)
            line += f"   ADWIN {statistics.median(map(delay, theirs['alarms'])):4.0f} (river {theirs['version']})"
        print(line, flush=True)


def quiet(options):
    print(f"False alarms in {QUIET_ITEMS:,} quiet items; the target is at most 1 a condition")
    for rate in QUIET_RATES:
        stream = bits(0, (QUIET_ITEMS, rate))
        line = f"  a condition at {rate:5.1%}   Papayya {len(alarms(stream))}"
        if options.river:
            line += f"   ADWIN {len(adwin(options.river, [stream])['alarms'][0])}"
        print(line, flush=True)
    for tenants in (1, 20, 2_000):
        sized = Stream()
        sized.sizes(QUIET_ITEMS, 400, [f"t{n}" for n in range(tenants)], spread=0.6)
        print(f"  log-normal sizes, tenants: {tenants:,}   Papayya {sized.watcher.opened}", flush=True)


@contextmanager
def scratch_database():
    """Set Django up on an empty database, and give the name of its vendor."""
    with ExitStack() as stack:
        os.environ["PAPAYYA_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["DJANGO_SETTINGS_MODULE"] = "papayya.site.settings"
        if os.environ.get("DATABASE_URL"):
            from tests.server import scratch_services

            os.environ.update(stack.enter_context(scratch_services()))
        import django

        django.setup()
        from django.core.management import call_command
        from django.db import connection

        call_command("migrate", verbosity=0)
        stack.callback(connection.close)
        yield connection.vendor


def speed(options):
    with scratch_database() as vendor:
        print(f"Items a second of this process's CPU time, on {vendor}, over {options.items:,} items of four steps")
        for name, tenants in LOADS.items():
            _time(name, tenants, options.items)


def _time(name, tenants, items):
    from papayya.ledger.models import Project
    from papayya.ledger.recording.ingest import ingest
    from recovery.drift.scanning import scan

    project, chance, ingesting = Project.objects.create(name=name), random.Random(0), 0.0
    for start in range(0, items, 1_000):
        batch = [_record(chance, n, tenants or items) for n in range(start, min(items, start + 1_000))]
        began = time.process_time()
        assert ingest(project, batch).stored == len(batch)
        ingesting += time.process_time() - began
    began = time.process_time()
    scanned = scan(project)
    scanning = time.process_time() - began
    assert (scanned.items, scanned.opened) == (items, 0)
    print(f"  {name:<18} ingest {items / ingesting:7,.0f}   scan {items / scanning:7,.0f}", flush=True)


def _record(chance, number, tenants):
    from tests.recovery.drift.support import prose

    steps = [
        {"label": label, "output": {"n": number, "text": prose(chance, round(50 * chance.lognormvariate(0, 0.5)))}}
        for label in ("fetch", "extract", "summarize")
    ]
    return {
        "id": f"{number:032x}",
        "agent": "summarizer",
        "partition_key": f"t{number % tenants}",
        "input": number,
        "steps": [*steps, {"label": "output", "echo": True}],
    }


PARTS = {"delays": delays, "quiet": quiet, "speed": speed}

if __name__ == "__main__":
    main()
