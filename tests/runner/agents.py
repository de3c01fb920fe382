"""An agent that does what its input says, and the means to drive it."""

import os
import uuid
from pathlib import Path

OBEDIENT = """
import ctypes, os, re, signal, subprocess, sys, threading, time
import papayya

lock, active = threading.Lock(), []

@papayya.agent(name="obedient", concurrency={concurrency}, max_duration_seconds={limit}, redact={redact})
def obedient(run, code):
    with lock:
        active.append(1)
    try:
        scope = {{**globals(), "run": run, "out": "done"}}
        exec(code, scope)
        return scope["out"]
    finally:
        active.pop()
"""


def write_agent(folder, *, concurrency=1, limit=60, redact=None):
    folder.mkdir(exist_ok=True)
    (folder / "agent.py").write_text(OBEDIENT.format(concurrency=concurrency, limit=limit, redact=redact))
    return folder / "agent.py"


def work(code, item_id=None):
    return {
        "id": str(uuid.uuid4()),
        "agent": "obedient",
        "agent_version": "v1",
        "item_id": item_id,
        "partition_key": None,
        "input": code,
        "mode": "live",
    }


def alive(pid):
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and stat.read_text().rpartition(")")[2].split()[0] == "Z")
    except (ProcessLookupError, FileNotFoundError):
        return False
