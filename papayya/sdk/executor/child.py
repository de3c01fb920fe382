"""The process that runs users' agents. `process.py` starts this file by path, under any Python 3.11+.

Messages are lines of JSON, `[kind, body]`, on two pipes that nothing else uses.

    to the child      run [Work]    recall    limit N
    from the child    ready {concurrency, max_duration_seconds, redacts}    unloadable Error
                      started [id, its input if that is redacted]
                      finished Record    timed_out Record    returned [id]
"""

from __future__ import annotations

import fcntl
import importlib.util
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

if TYPE_CHECKING:
    from papayya.core.record import Error, Record, Step
    from papayya.sdk.work import Work

_WATCH_SECONDS = 0.05


def failed_record(work: Work, error: Error, steps: list[Step] | None = None, seconds: float = 0) -> Record:
    """The record of an item that was stopped from outside, after `steps`."""
    from papayya.sdk.work import recorded_input

    record: Any = {
        "id": work["id"],
        "agent": work["agent"],
        "agent_version": work["agent_version"],
        "item_id": work["item_id"],
        "partition_key": work["partition_key"],
        **recorded_input(work),
        "duration_ms": round(seconds * 1000, 3),
        "steps": [*(steps or []), {"label": "output", "error": error}],
    }
    if "tags" in work:
        record["tags"] = work["tags"]
    return record


def timeout_error(seconds: float) -> Error:
    message = f"The item ran past max_duration_seconds={seconds:g}. Raise that limit, or give the slow call a timeout."
    return {"type": "TimeoutError", "category": "timeout", "message": message}


class _Outbox:
    def __init__(self, descriptor: int) -> None:
        self._pipe = open(descriptor, "wb")  # noqa: SIM115 (it lasts as long as the process)
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def send(self, kind: str, body: Any) -> None:
        if os.getpid() != self._pid:  # the agent forked, and its copy returned
            os._exit(0)
        line = json.dumps([kind, body], separators=(",", ":")).encode() + b"\n"
        with self._lock:
            try:
                self._pipe.write(line)
                self._pipe.flush()
            except OSError:
                _die()


class _Running(NamedTuple):
    work: Work
    redacted: Any
    steps: list[Step]
    since: float


class _Pool:
    """Runs as many items at once as its limit allows, each on a thread, and reports those that run too long."""

    def __init__(self, agent: Any, outbox: _Outbox) -> None:
        self._agent = agent
        self._outbox = outbox
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Work, Any]] = deque()
        self._running: dict[int, _Running] = {}  # by thread
        self._threads = 0
        self._limit = agent.concurrency
        self._retired = False
        threading.Thread(target=self._watch, args=(agent.max_duration_seconds,), daemon=True).start()

    def add(self, works: list[Work]) -> None:
        entries = [(work, self._redacted(work)) for work in works]
        with self._changed:
            self._waiting.extend(entries)
            self._start_what_fits()

    def limit(self, slots: int) -> None:
        with self._changed:
            self._limit = min(slots, self._agent.concurrency)
            self._start_what_fits()

    def _start_what_fits(self) -> None:
        wanted = min(self._limit, len(self._waiting) + len(self._running))
        while self._threads < wanted:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()
        self._changed.notify(max(0, wanted - len(self._running)))

    def _redacted(self, work: Work) -> dict[str, Any]:
        """What stands for the input in a record that the agent does not get to write itself."""
        from papayya.sdk.recording import redaction

        if "input_ref" in work:
            return {}
        if self._agent.references:
            return {"input": None, "input_source": "none"}
        kept = {"input": work["input"]}
        return kept if self._agent.redact and redaction.apply(kept, "input", self._agent.redact) else {}

    def recall(self) -> None:
        with self._changed:
            ids = [work["id"] for work, _ in self._waiting]
            self._waiting.clear()
        self._outbox.send("returned", ids)

    def _work(self) -> None:
        me = threading.get_ident()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting and len(self._running) < self._limit and not self._retired)
                work, redacted = self._waiting.popleft()
                steps: list[Step] = []
                self._running[me] = _Running(work, redacted, steps, time.monotonic())
                # Sent under the lock, so that the parent hears of every start before it hears of a timeout.
                self._outbox.send("started", [work["id"], redacted])
            # The agent may change its input, and a timeout must still record the original.
            record = self._agent.execute({**work, "input": json.loads(json.dumps(work["input"]))}, steps)
            with self._changed:
                in_time = self._running.pop(me, None)
            if in_time:
                self._outbox.send("finished", record)

    def _watch(self, limit: float) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            now = time.monotonic()
            with self._changed:
                for thread in [thread for thread, item in self._running.items() if now - item.since > limit]:
                    work, redacted, steps, since = self._running.pop(thread)
                    self._retired = True  # a thread cannot be stopped, so the parent replaces the whole process
                    error = timeout_error(limit)
                    if frame := sys._current_frames().get(thread):
                        error["traceback"] = "".join(traceback.format_stack(frame, limit=20))
                    self._outbox.send("timed_out", failed_record(work, error, list(steps), now - since) | redacted)


def _die() -> NoReturn:
    os.killpg(0, signal.SIGKILL)  # the parent made this a group of its own, which holds whatever the agent started
    os._exit(1)


def _die_with_parent(lifeline: int) -> None:
    """The parent holds the other end of `lifeline`, and never writes to it."""
    if hasattr(fcntl, "F_SETSIG"):  # Linux signals the group itself, even while C code holds the interpreter's lock
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        os.read(lifeline, 1)
        _die()

    threading.Thread(target=wait, daemon=True).start()


def _import_papayya() -> None:
    """Make this one package importable, and nothing that is installed beside it."""
    folder = os.path.abspath(os.path.join(os.path.dirname(__file__), "..", ".."))
    spec = importlib.util.spec_from_file_location("papayya", os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules["papayya"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["papayya"])


def _load(source: str, name: str, outbox: _Outbox) -> Any:
    from papayya.core.errors import Refused
    from papayya.sdk.loading import load_agents

    try:
        agents = load_agents(source)
        if name not in agents:
            raise Refused(f'{source} defines no agent "{name}" when a worker imports it. Define it outside any `if`.')
    except Refused as refusal:
        cause = refusal.__cause__ or refusal.__context__
        error = {"type": type(cause).__name__ if cause else "ImportError", "category": "code"}
        error["message"] = refusal.message.replace(os.getcwd() + os.sep, "")
        error["traceback"] = "".join(traceback.format_exception(cause or refusal, limit=-20))
        outbox.send("unloadable", error)
        _die()
    return agents[name]


def main(source: str, name: str, *pipes: str) -> None:
    inbox, out, lifeline = descriptors = [int(pipe) for pipe in pipes]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    _die_with_parent(lifeline)
    sys.argv = [source]
    _import_papayya()
    outbox = _Outbox(out)
    agent = _load(source, name, outbox)
    limits = {"concurrency": agent.concurrency, "max_duration_seconds": agent.max_duration_seconds}
    outbox.send("ready", limits | {"redacts": bool(agent.redact or agent.references)})
    pool = _Pool(agent, outbox)
    with open(inbox, "rb") as lines:
        for line in lines:
            kind, body = json.loads(line)
            if kind == "run":
                pool.add(body)
            elif kind == "limit":
                pool.limit(body)
            else:
                pool.recall()
    _die()


def _crash(failure: threading.ExceptHookArgs) -> None:
    """One of our own threads failed. Its item would otherwise wait for ever."""
    threading.__excepthook__(failure)
    if any(frame.filename == __file__ for frame in traceback.extract_tb(failure.exc_traceback)):
        os._exit(70)


if __name__ == "__main__":
    threading.excepthook = _crash
    main(*sys.argv[1:])
