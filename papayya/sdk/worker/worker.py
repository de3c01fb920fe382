"""`papayya worker`: the executor inside the user's own application. Every connection is outbound."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.text import counted, identifier
from papayya.sdk.agents import MOST_CONCURRENCY, Agent
from papayya.sdk.executor.drain import drain
from papayya.sdk.executor.executor import Executor
from papayya.sdk.executor.process import Launch
from papayya.sdk.sending.transport import Transport
from papayya.sdk.worker.lease import RemoteLease

POLL_SECONDS = 1.0
WARM_SECONDS = 60.0
_TURN_SECONDS = 600.0  # ending a lease also frees any item that was claimed by a request whose answer was lost
_FIRST_PATIENCE = 3.0


class Worker:
    """It polls for versions that have work, and drains each on a thread, with a child process of its own."""

    def __init__(
        self,
        transport: Transport,
        source: str,
        agents: Mapping[str, Agent[Any, Any]],
        *,
        say: Callable[[str], None],
        lease_seconds: float | None = None,
        threads: int = MOST_CONCURRENCY,
    ) -> None:
        self.stopping = False  # a plain flag, since a signal handler sets it
        self._transport, self._say, self._lease_seconds = transport, say, lease_seconds
        self._threads = threads
        self._served = {name: _Served(Launch(source, name, on_output=say), agent) for name, agent in agents.items()}

    @property
    def executed(self) -> int:
        return sum(served.executed for served in self._served.values())

    def register(self, *, make_current: bool = False) -> list[dict[str, str]]:
        offer = {"agents": [served.declared for served in self._served.values()], "make_current": make_current}
        return list(self._post("workers/register/", offer, _FIRST_PATIENCE)["agents"])

    def run(self) -> None:
        """Until `stopping`, and what has started has finished. An outage is waited out; any other refusal is raised."""
        away = False
        try:
            while not self.stopping:
                try:
                    self._poll()
                except Refused as refusal:
                    if refusal.code != "unreachable":
                        raise
                    if not away:
                        self._say(f"{refusal.message} The worker keeps trying.")
                    away = True
                else:
                    if away:
                        self._say("The server is back.")
                    away = False
                wake = time.monotonic() + POLL_SECONDS
                while not self.stopping and time.monotonic() < wake:
                    time.sleep(0.05)
        finally:
            self.stopping = True
            for served in self._served.values():
                served.close()
            with contextlib.suppress(Refused):
                self._post("workers/leave/", {"agents": [served.declared for served in self._served.values()]})

    def _poll(self) -> None:
        idle = [served for served in self._served.values() if not served.busy]
        for served in idle:
            if time.monotonic() - served.used > WARM_SECONDS:
                served.close()
        if not idle:
            return
        offer = {
            "agents": [served.declared for served in idle],
            "seconds": self._lease_seconds,
            "capacity": self._threads,
        }
        for granted in self._post("leases/", offer)["leases"]:
            served = self._served[granted["agent"]]
            lease = RemoteLease(self._transport, granted["token"], granted["seconds"], self._lease_seconds)
            served.thread = threading.Thread(target=self._drain, args=(served, lease), daemon=True)
            served.thread.start()

    def _drain(self, served: _Served, lease: RemoteLease) -> None:
        name, until = served.launch.agent, time.monotonic() + _TURN_SECONDS
        if served.executor.broken:  # whatever it lacked may be there now
            served.executor.close()
            served.executor = Executor(served.launch)
        try:
            drain(lease, served.executor, should_stop=lambda: self.stopping or time.monotonic() > until)
        except Refused as refusal:
            self._say(f"{name}: stopped its running items, which will run again. {refusal.message}")
        finally:
            served.executed += lease.recorded
            served.used = time.monotonic()
            with contextlib.suppress(Refused):  # then it runs out by itself
                lease.end()
        if broken := served.executor.broken:
            self._say(f"{name}: the agent cannot start, so its items fail. {broken.get('message', broken['type'])}")
        if lease.recorded:
            self._say(f"{name}: executed {counted(lease.recorded, 'item')}.")

    def _post(self, route: str, body: dict[str, Any], patience: float = 0) -> Any:
        return self._transport.call("POST", route, jsontext.dumps(body), patience=patience, timeout=15)


class _Served:
    """One agent, and the child that stays warm between its leases."""

    def __init__(self, launch: Launch, agent: Agent[Any, Any]) -> None:
        if agent.version is None:
            raise Refused(
                f'"{agent.name}" has no version, so a release could not tell this code from any other. '
                "Set PAPAYYA_AGENT_VERSION, to the git commit for example, or pass version= to the agent.",
                code="no_version",
            )
        self.declared = {
            "name": agent.name,
            "version": identifier(agent.version, "The version"),
            "concurrency": agent.concurrency,
            "max_duration_seconds": agent.max_duration_seconds,
        }
        self.launch, self.executor = launch, Executor(launch)
        self.thread: threading.Thread | None = None
        self.used = time.monotonic()
        self.executed = 0

    @property
    def busy(self) -> bool:
        return self.thread is not None and self.thread.is_alive()

    def close(self) -> None:
        if self.thread:
            self.thread.join()
        self.executor.close()
