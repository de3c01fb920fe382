"""Running an adapter on synthetic payloads, in a child process that has nothing of the server's."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from papayya.core.limits import MIB
from papayya.core.repair.judging import Outcome
from papayya.sdk.adapter import engine

MOST_ERRORS = 5  # after these the rest is not run: each may have cost the whole time limit
_ERRORS = ("time_limit", "memory_limit", "output_limit", "adapter_error")


@dataclass(frozen=True)
class Limits:
    """For each payload."""

    seconds: float = 1  # of CPU
    kill_seconds: int = 10  # by the clock
    memory_bytes: int = 64 * MIB
    output_bytes: int = 2 * MIB


def run(
    operations: str, payloads: Sequence[str], *, program: str | None = None, limits: Limits | None = None
) -> Iterator[Outcome]:
    """One outcome for each payload, whatever happens. A child that dies costs only the payload that it was on."""
    what = {"program": program or engine.runtime(), "operations": operations, "import_path": sys.path}
    job = json.dumps(what | asdict(limits or Limits()))
    done = errors = 0
    while done < len(payloads) and errors < MOST_ERRORS:
        for outcome in _child(job, payloads[done:]):
            done, errors = done + 1, errors + bool(outcome.error)
            yield outcome
            if errors == MOST_ERRORS:
                break
    yield from [Outcome(error="not_run")] * (len(payloads) - done)


def _child(job: str, payloads: Sequence[str]) -> Iterator[Outcome]:
    with tempfile.TemporaryFile("w+", encoding="ascii") as lines:
        lines.writelines(f"{line}\n" for line in (job, *payloads))
        lines.seek(0)
        command = [sys.executable, "-I", "-S", engine.__file__]
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}  # Python may need it
        with subprocess.Popen(
            command, stdin=lines, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
        ) as child:
            assert child.stdout is not None
            try:
                for _ in payloads:
                    line = child.stdout.readline()
                    if not line.endswith(b"\n"):
                        yield Outcome(error="time_limit" if child.wait() == -signal.SIGALRM else "interpreter_died")
                        return
                    text = line[:-1].decode()
                    yield Outcome(error=text) if text in _ERRORS else Outcome(text)
            finally:
                child.kill()
