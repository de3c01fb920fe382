"""Break a running Papayya, round after round, and check that nothing was lost: `make faults ARGS=--help`.

It starts its own PostgreSQL and Redis on loopback, and signals only the processes that it started. Linux only.
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tests.faults import checker, installations, traffic
from tests.server import PAPAYYA, run, wait_for

SIZES = {"split": installations.split, "up": installations.embedded}
MOST_ROUNDS = 40  # on one installation, since the checker reads all that it holds after every round


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="for each size; by default, one for each of its faults")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", choices=SIZES, action="append", help="by default, both")
    parser.add_argument("--fault", action="append", help="only these")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = 0
    chance = random.Random(options.seed)
    for size in options.size or SIZES:
        for first in range(0, options.rounds or 1, MOST_ROUNDS):
            folder = Path(tempfile.mkdtemp(prefix=f"papayya-faults-{size}-")).resolve()
            print(f"{size}: the logs are in {folder}, which is kept if a round fails", flush=True)
            rounds = options.rounds and min(options.rounds - first, MOST_ROUNDS)
            with SIZES[size](folder) as installation:
                passed += play(installation, rounds, options.fault, chance)
            shutil.rmtree(folder)
    print(f"faults: {passed} passed, 0 failed")


def play(installation, rounds, only, chance):
    played = Counter()
    faults = [name for name in installation.faults() if not only or name in only]
    clients = start(installation)
    for number in range(rounds or len(faults)):
        if number % len(faults) == 0:
            chance.shuffle(faults)
        fault, began = faults[number % len(faults)], time.monotonic()
        play_round(installation, clients, fault, f"round-{number}", random.Random(chance.random()))
        judge(installation, clients, f"round {number + 1}, {fault}")
        played[fault] += 1
        print(f"  {number + 1:>3}  {fault:<28}{time.monotonic() - began:5.1f} s", flush=True)

    verdicts = dict(installation.query("SELECT verdict, count(*) FROM releases_member GROUP BY 1"))
    started = Counter((installation.processes.folder / "tmp" / "started").read_text().split())
    repeated = sum(times > 1 for times in started.values())
    counts = {name: len(names) for name, names in vars(clients.acknowledged).items()}
    print(f"  acknowledged {counts}; {clients.unanswered} requests unanswered; {repeated} items run again; {verdicts}")
    stop(installation)
    judge(installation, clients, "stopping")
    return played.total()


def start(installation):
    installation.start()
    installation.wait_until_ready()
    installation.start_backfill()
    key, folder = installation.manage("createkey", "faults"), installation.processes.folder / "code"
    folder.mkdir()
    (folder / "agent.py").write_text(traffic.AGENT)
    deployed = cli(installation, key, [*PAPAYYA, "deploy"])
    assert deployed.code == 0, deployed.err
    return traffic.Traffic(installation.urls, key)


def play_round(installation, clients, fault, tenant, chance):
    """One fault in four strikes about when the release is admitted, and the others while it runs."""
    with clients.steady(chance, (installation.forget_documents, 1)), ThreadPoolExecutor(2) as operator:
        preview, early = clients.incident(tenant), chance.random() < 0.25
        operator.submit(run_check, installation, clients)  # the fault may end it
        releasing = operator.submit(clients.release, preview, random.Random(chance.random()), early)
        if not early:
            releasing.result()
            begun = f"SELECT 1 FROM ledger_item WHERE origin = 'release' AND tenant = '{tenant}' AND state <> 'queued'"
            wait_for(lambda: installation.query(begun), "the release to begin")
        time.sleep(chance.uniform(0, 0.05 if early else 1))
        getattr(installation, f"fault_{fault}")(chance)
        installation.wait_until_ready()
        releasing.result()
        with suppress(AssertionError):  # the checker names it
            wait_for(lambda: time.sleep(0.2) or not installation.query(checker.UNFINISHED))
    checked = run_check(installation, clients)
    assert checked.code == 0, checked
    with suppress(AssertionError):
        wait_for(lambda: time.sleep(0.2) or not installation.query(checker.UNSEARCHABLE))


def run_check(installation, clients):
    command = [*PAPAYYA, "check", "run", "says_something", "--agent", "summarizer", "--include-triaged", "--jobs", 8]
    return cli(installation, clients.key, command)


def cli(installation, key, command):
    env = installation.processes.env | {"PAPAYYA_BASE_URL": installation.urls[0], "PAPAYYA_API_KEY": key}
    return run(command, cwd=installation.processes.folder / "code", env=env)


def stop(installation):
    processes = installation.processes
    for name in sorted(processes.started, key=lambda name: name == "redis"):
        processes.stop(name, signal.SIGTERM)


def judge(installation, clients, when):
    with suppress(AssertionError):  # a child takes a moment to follow its parent
        wait_for(lambda: not installation.processes.strays(), timeout=10)
    strays = installation.processes.strays()
    promised = clients.acknowledged
    if when != "stopping":  # opening every conversation after every round would take quadratic time
        promised = replace(promised, conversations=dict(list(promised.conversations.items())[-30:]))
    if problems := checker.check(installation.query, promised, strays):
        sys.exit(f"FAILED after {when}: {problems}")


if __name__ == "__main__":
    main()
