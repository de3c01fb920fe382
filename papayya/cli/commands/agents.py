from __future__ import annotations

from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client

app = typer.Typer(
    help="List and archive agents.\n\nExample: papayya agents list", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_(as_json: output.Json = False) -> None:
    """List the agents and their current versions.

    Example: papayya agents list
    """
    agents = sorted(Client().each("agents/"), key=lambda agent: (bool(agent["archived_at"]), agent["name"]))
    if as_json:
        output.emit({"agents": agents})
    elif not agents:
        output.say("There are no agents yet. Add one with `papayya deploy`, or record or import its items.")
    else:
        rows = [
            (
                agent["name"],
                _state(agent),
                agent["version"],
                agent["deployed_at"] and f"{agent['deployed_at'][:19]}Z",
                agent["concurrency"],
                "{redrivable:,} of the last {items:,}".format(**agent["readiness"]),
            )
            for agent in agents
        ]
        output.table([("AGENT", "STATE", "VERSION", "DEPLOYED", "CONCURRENCY", "RE-DRIVABLE"), *rows])


def _state(agent: dict[str, Any]) -> str:
    if agent["archived_at"]:
        return "archived"
    if agent["runs_on"] == "worker":
        return "no worker" if agent["readiness"]["warning"] else "worker connected"
    return "deployed" if agent["version"] else "not deployed"


@app.command()
def archive(name: Annotated[str, typer.Argument(help="The agent's name.")], as_json: output.Json = False) -> None:
    """Retire an agent. Its items stay selectable, and deploying it again brings it back.

    Example: papayya agents archive summarizer
    """
    agent = Client().post("agents/archive/", {"agent": name}, resend=True)
    if as_json:
        output.emit(agent)
    else:
        output.say(f"Archived {agent['name']}. It takes no new run or release until it is deployed again.")
