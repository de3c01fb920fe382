from __future__ import annotations

import base64
import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.sdk import config
from papayya.sdk.bundle import files
from papayya.sdk.loading import load_agents

app = typer.Typer()
_MOST_NAMED = 20


@app.command()
def deploy(
    file: Annotated[Path, typer.Argument(help="The file that defines the agents.")] = Path("agent.py"),
    as_json: output.Json = False,
) -> None:
    """Upload an agent's folder, and make it the current version.

    The version is named by the folder's content. Secrets, virtualenvs, caches, fixtures and what .gitignore lists are
    left out.

    Example: papayya deploy summarizer/agent.py
    """
    file = file / "agent.py" if file.is_dir() else file
    if not file.is_file() or file.suffix != ".py":
        raise Refused(f"There is no Python file at {file}. Give the one that defines your agent.")
    client = Client()
    chosen, entry, archive = files.pack(file, config.home())  # before the import, which may write files
    folder = file.parent.resolve()
    agents = _declared(file)
    body = {"entry": entry, "archive": base64.b64encode(archive).decode(), "agents": agents}
    result = client.post("deployments/", body, resend=True)
    _name("Left out as secrets", chosen.secrets, "Give the agent its secrets with PAPAYYA_AGENT_ENV on the server.")
    _name("Left out as links", chosen.links, "A link is followed only to a file that is itself deployed.")
    _name("Imported here but left out", _missed_modules(folder, chosen), "The agent may fail to load on the server.")
    if as_json:
        output.emit(result | {"files": len(chosen.files), "secrets": chosen.secrets, "links": chosen.links})
        return
    for agent in result["agents"]:
        previous = agent["previous_version"]
        change = "unchanged" if previous == agent["version"] else f"was {previous}" if previous else "its first"
        output.say(f"Deployed {agent['name']} as version {agent['version']} ({change}).")
    output.say(f"{counted(len(chosen.files), 'file')}, {max(1, round(len(archive) / 1024)):,} KiB compressed.")


def _declared(file: Path) -> list[dict[str, Any]]:
    with contextlib.redirect_stdout(sys.stderr):  # what the file prints must not spoil --json
        agents = load_agents(str(file))
    return [
        {"name": agent.name, "concurrency": agent.concurrency, "max_duration_seconds": agent.max_duration_seconds}
        for agent in agents.values()
    ]


def _missed_modules(folder: Path, chosen: files.Selection) -> list[str]:
    """The top-level modules and packages in the folder that the import used, and that are not deployed."""
    deployed = {name.split("/")[0] for name in chosen.files}
    missed = set()
    for name, module in list(sys.modules.items()):
        origin = getattr(module, "__dict__", {}).get("__file__")
        top = name.partition(".")[0]
        if isinstance(origin, str) and top != "papayya":
            missed |= {part for part in (top, f"{top}.py") if Path(origin).is_relative_to(folder / part)}
    return sorted(missed - deployed)


def _name(heading: str, paths: list[str], advice: str) -> None:
    if paths:
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        output.note(f"{heading}: {', '.join(paths[:_MOST_NAMED])}{more}. {advice}")
