from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.commands.audit import report, sealed
from papayya.core.errors import Refused
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format.opening import one_run
from papayya.evidence.producers.registry import PAPAYYA
from papayya.evidence.replay import replaying

app = typer.Typer()


@app.command()
def replay(
    path: Annotated[Path, typer.Argument(metavar="DIR", help="A sealed run: its directory, or an archive of it.")],
    agent_module: sealed.AgentModule = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if the steps differ, not only the answer.")] = False,
    allow_version_change: sealed.AllowVersionChange = False,
    as_json: output.Json = False,
) -> int:
    """Replay a sealed run on its recorded results alone, and show what differs.

    It needs no server, and writes nothing. Example: papayya replay ./sealed --agent-module agent.py --strict
    """
    with one_run(path) as folder:
        examined = Examined(folder)
        replaying.refuse_unless_replayable(examined)
        if examined.producer is not PAPAYYA:
            if agent_module:
                raise Refused(f"{examined.producer.name} made this run, not an agent. Leave out --agent-module.")
            result = replaying.replay(examined, strict=strict)
        elif agent_module:
            result = sealed.replay_with(
                examined, agent_module, [], strict=strict, allow_version_change=allow_version_change
            )
        else:
            message = "Replaying this run executes its agent, and you must name the code: pass --agent-module FILE."
            raise Refused(message, code="no_agent")
    if as_json:
        output.emit(result)
    else:
        _print(result)
    return 0 if result["ok"] else 1


def _print(result: dict[str, Any]) -> None:
    output.say(f"{result['path']}: {result['producer']['name']} {result['producer']['version']}")
    output.say(result["note"])
    if (versions := result["agent_versions"]) and versions["recorded"] is None:
        output.say("The run records no agent version, so this code could not be compared with it.")
    elif versions and versions["recorded"] != versions["replayed"]:
        output.say(f"The version changed: {versions['recorded']} -> {versions['replayed'] or 'none'}.")
    output.say()
    output.table([[f"{side} fingerprint", value] for side, value in result["fingerprints"].items()], indent="  ")
    report.print_diff(result["diff"])
    output.say()
    for problem in result["problems"]:
        output.say(problem)
    output.say(_conclusion(result))


def _conclusion(result: dict[str, Any]) -> str:
    if result["problems"]:
        return "Failed: the recorded results do not reproduce this run."
    if result["fingerprints_match"]:
        return "Passed: the fingerprints match."
    if not result["diff"]["same_final_answer"]:
        return "Failed: the final answer differs."
    if result["strict"]:
        return "Failed: the final answer is the same, but it was reached by another path."
    return "Passed on the final answer alone: the fingerprints differ, so the path changed. --strict fails on that."
