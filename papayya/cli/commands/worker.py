from __future__ import annotations

import contextlib
import os
import signal
import sys
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.core.errors import Refused
from papayya.core.text import counted, suggestion
from papayya.sdk.work import LONGEST_LEASE, SHORTEST_LEASE

app = typer.Typer()


@app.command()
def worker(
    source: Annotated[str, typer.Option("--app", metavar="MODULE", help="The module, or file, that has the agents.")],
    only: Annotated[
        list[str] | None, typer.Option("--agent", metavar="NAME", help="Serve only this agent. Repeat for more.")
    ] = None,
    make_current: Annotated[
        bool, typer.Option("--make-current", help="Make this version current even if it is older, to roll back.")
    ] = False,
    lease_seconds: Annotated[
        float | None,
        typer.Option(
            min=SHORTEST_LEASE, max=LONGEST_LEASE, metavar="N", help="Requeue a dead worker's items after N seconds."
        ),
    ] = None,
    threads: Annotated[
        int, typer.Option(min=1, max=1_000, metavar="N", help="Run at most N items of an agent at once in this worker.")
    ] = 1_000,
    as_json: output.Json = False,
) -> int:
    """Execute re-drives and runs here, in your own application. It opens no port, and needs a key of scope `work`.

    SIGTERM or Ctrl-C lets the items that have started finish; a second one stops at once.

    Example: PAPAYYA_AGENT_VERSION=$(git rev-parse HEAD) papayya worker --app shop.pipeline
    """
    if os.name != "posix":
        raise Refused("The worker needs a POSIX system. Run it in a Linux container.")
    from papayya.sdk.sending.transport import Transport
    from papayya.sdk.worker.worker import Worker

    transport = Transport.configured()
    serving = Worker(
        transport, source, _agents(source, only), say=output.note, lease_seconds=lease_seconds, threads=threads
    )

    def stop(number: int, _: object) -> None:
        if serving.stopping:
            os._exit(128 + number)  # the children die with it
        serving.stopping = True
        os.write(2, b"Finishing the items that have started. Signal again to stop at once.\n")

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    registered = serving.register(make_current=make_current)
    for agent in registered:
        current = agent["current_version"]
        which = "the current one" if current == agent["version"] else f"the current one is {current}"
        output.note(f"Serving {agent['name']} at version {agent['version']} ({which}).")
    result: dict[str, Any] = {"agents": registered}
    try:
        serving.run()
    except Refused as refusal:
        output.refusal(refusal, as_json=False)
        result["error"] = refusal.as_json()
    if as_json:
        output.emit(result | {"executed": serving.executed})
    else:
        output.say(f"Stopped, having executed {counted(serving.executed, 'item')}.")
    return 1 if "error" in result else 0


def _agents(source: str, only: list[str] | None) -> dict[str, Any]:
    from papayya.sdk.loading import load_agents

    with contextlib.redirect_stdout(sys.stderr):  # what the application prints must not spoil --json
        agents = load_agents(source)
    for name in only or ():
        if name not in agents:
            hint = suggestion(name, agents) or f" It has {', '.join(sorted(agents))}."
            raise Refused(f'{source} declares no agent "{name}".{hint}', code="no_agent")
    return {name: agent for name, agent in agents.items() if not only or name in only}
