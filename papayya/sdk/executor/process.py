"""One child process and its pipes. No call here waits on the child, whatever state it is in."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_CHILD = str(Path(__file__).with_name("child.py"))
_LINE_BYTES = 4_000
_TAIL_LINES = 40


@dataclass(frozen=True)
class Launch:
    """How to start a child."""

    source: str  # a file or a dotted module
    agent: str
    python: str = sys.executable
    cwd: Path | None = None
    env: Mapping[str, str] | None = None  # None passes on this process's own
    on_output: Callable[[str], None] | None = None  # takes each line that the agent prints


class Child:
    """The last message is always `("exited", status)`, where a negative status is a signal."""

    def __init__(self, launch: Launch) -> None:
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._on_output = launch.on_output
        (its_in, to_child), (from_child, its_out), (its_lifeline, self._lifeline) = os.pipe(), os.pipe(), os.pipe()
        its_ends = (its_in, its_out, its_lifeline)
        # -P keeps this folder off the import path, where its modules would shadow the user's.
        options = ["-P", "-u", "-X", "utf8", "-X", "faulthandler"]
        try:
            self._process = subprocess.Popen(
                [launch.python, *options, _CHILD, launch.source, launch.agent, *map(str, its_ends)],
                cwd=launch.cwd,
                env=launch.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=its_ends,
                start_new_session=True,
            )
        except OSError:
            _close(to_child, from_child, self._lifeline)
            raise
        finally:
            _close(*its_ends)
        _thread(self._write, to_child)
        self._waiter = _thread(self._wait, _thread(self._read, from_child), _thread(self._read_output))

    def send(self, kind: str, body: Any = None) -> None:
        self._outgoing.put(json.dumps([kind, body], separators=(",", ":")).encode() + b"\n")

    def receive(self, timeout: float) -> list[tuple[str, Any]]:
        """Every message so far, after waiting up to `timeout` for the first."""
        messages = []
        with contextlib.suppress(queue.Empty):
            messages.append(self._messages.get(timeout=timeout))
            messages.extend(self._messages.get_nowait() for _ in range(self._messages.qsize()))
        return messages

    def last_output(self) -> str:
        return "\n".join(list(self._tail))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._waiter.join(5)

    def _write(self, descriptor: int) -> None:
        with contextlib.suppress(OSError), open(descriptor, "wb") as pipe:
            while line := self._outgoing.get():
                pipe.write(line)
                pipe.flush()

    def _read(self, descriptor: int) -> None:
        with open(descriptor, "rb", buffering=1 << 16) as pipe:
            for line in pipe:
                try:
                    kind, body = json.loads(line)
                except (ValueError, TypeError):  # it died in the middle of a message
                    self.kill()
                    return
                self._messages.put((kind, body))

    def _read_output(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            while line := pipe.readline(_LINE_BYTES):
                text = line.decode(errors="replace").rstrip("\r\n")
                self._tail.append(text)
                if self._on_output:
                    self._on_output(text)

    def _wait(self, reader: threading.Thread, output_reader: threading.Thread) -> None:
        status = self._process.wait()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # whatever it started, which may hold the pipes open
        _close(self._lifeline)
        self._outgoing.put(None)
        reader.join(5)
        output_reader.join(1)
        self._messages.put(("exited", status))


def _thread(target: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
