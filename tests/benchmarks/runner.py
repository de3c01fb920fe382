"""How fast `papayya run` executes items: `python -m tests.benchmarks.runner`.

It starts `papayya up`. With DATABASE_URL and CELERY_BROKER_URL, that uses a scratch database on those services.
Times run from the start of the run until the command returns, and then for the whole command.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from tests.server import PAPAYYA, plain_env, running, scratch_services

AGENTS = """
import time
import papayya

@papayya.agent
def noop(n):
    return n

@papayya.agent
def three_steps(run, n):
    for label in ("fetch", "extract", "summarize"):
        answer = run.step(label, lambda: {"n": n, "text": label + " word" * 56})()
    return answer

@papayya.agent(concurrency=100)
def sleeper(n):
    time.sleep(1)
    return n
"""
CASES = [("noop", 10_000, 10_000 / 700), ("three_steps", 10_000, None), ("sleeper", 1_000, 15)]  # target in seconds


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = plain_env()
        if os.environ.get("DATABASE_URL") and os.environ.get("CELERY_BROKER_URL"):
            env |= stack.enter_context(scratch_services())
        command = [*PAPAYYA, "up", "--port", "0", "--json", "--stop-with", os.getpid()]
        up = stack.enter_context(running(command, cwd=folder, env=env, stdout=subprocess.PIPE))
        up.stdout.readline()

        def cli(*arguments):
            return json.loads(subprocess.check_output([*PAPAYYA, *arguments, "--json"], cwd=folder, env=env))

        (folder / "agent.py").write_text(AGENTS)
        cli("deploy")
        met = [measure(cli, folder, *case) for case in CASES]
        up.terminate()
        up.wait()
    return 0 if all(met) else 1


def measure(cli, folder, agent, items, target):
    (folder / "inputs.jsonl").write_text("".join(f'{{"id": {n}, "input": {n}}}\n' for n in range(items)))
    began = time.monotonic()
    run = cli("run", "inputs.jsonl", "--agent", agent)
    whole = time.monotonic() - began
    executing = (datetime.now(UTC) - datetime.fromisoformat(run["started_at"])).total_seconds()
    assert run["counts"]["ok"] == items
    met = target is None or executing < target
    verdict = "" if target is None else f"; target {target:.1f} s {'met' if met else 'MISSED'}"
    print(f"{agent}: {items:,} items in {executing:.1f} s ({items / executing:,.0f}/s), {whole:.1f} s in all{verdict}")
    return met


if __name__ == "__main__":
    sys.exit(main())
