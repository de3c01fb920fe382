from __future__ import annotations

from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.text import counted

app = typer.Typer(
    help="List, inspect and archive agents.\n\nExample: papayya agents list",
    no_args_is_help=True,
    rich_markup_mode=None,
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
        output.note("To see what is missing from an agent's items, and why: papayya agents show NAME")


@app.command()
def show(name: Annotated[str, typer.Argument(help="The agent's name.")], as_json: output.Json = False) -> None:
    """Show what Papayya can see of an agent's latest items, with the cause of each lack and its cure.

    Example: papayya agents show summarizer
    """
    seen = Client().get("visibility/", agent=name)
    if as_json:
        output.emit(seen)
        return
    if not (total := seen["aspects"][0]["of"]):
        output.say(f"No item of {seen['agent']} has finished yet.")
        return
    output.say(f"Of the latest {counted(total, 'item')} of {seen['agent']}:")
    for aspect in seen["aspects"]:
        percent = 100 * aspect["items"] // aspect["of"]
        output.say(f"{percent:>4}% {aspect['title'].lower()} ({aspect['items']:,} of {aspect['of']:,})")
        for lack in aspect["lacks"]:
            output.say(f"      {lack['items']:,}: {lack['cause']} {lack['cure']}")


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
