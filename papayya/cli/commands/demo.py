from __future__ import annotations

import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.demo import story
from papayya.demo.folder import write_inputs, write_versions
from papayya.demo.stage import Derailed, Stage

app = typer.Typer()


@app.command()
def demo(
    stop: Annotated[bool, typer.Option("--exit", help="Stop at the end, and do not leave the admin open.")] = False,
    as_json: output.Json = False,
) -> int:
    """Walk through an incident, from a silent bug to the recovered items, with the real commands.

    It needs no network or key. It has a new temporary folder and a server of its own, and touches no data of yours.

    Example: papayya demo --exit
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stage = Stage(Path(tempfile.mkdtemp(prefix="papayya-demo-")), sys.stderr if as_json else sys.stdout)
    try:
        with stage.server() as server:
            started = time.monotonic()
            items = _set_the_scene(stage)
            login = server.wait_until_ready()
            stage.say(f"  Papayya is running at {login['admin_url'].removesuffix('/admin/')}")
            result = {"folder": str(stage.folder), "items": items, **story.play(stage), **login}
            stage.say(f"That took {time.monotonic() - started:.0f} s. The files are in {stage.folder}.")
            if as_json:
                output.emit(result)
            _say_how_to_go_on(stage, login, stop)
            if not stop:
                with contextlib.suppress(KeyboardInterrupt):
                    server.wait()
    except Derailed as error:
        for line in f"The demo stopped. {error}\nIts files and server.log are in {stage.folder}.".split("\n"):
            output.note(line)
        return 1
    return 0


def _set_the_scene(stage: Stage) -> int:
    write_versions(stage.folder)
    rows = write_inputs(stage.folder)
    tenants = len({row["tenant"] for row in rows})
    stage.tell(
        f"An agent summarises {len(rows):,} docstrings from this Python's standard library. Each of their {tenants} "
        "modules is a tenant. You can repeat every command in another terminal."
    )
    stage.show_way_in()
    stage.show("papayya", "up", "--port", "0")
    return len(rows)


def _say_how_to_go_on(stage: Stage, login: dict[str, Any], stop: bool) -> None:
    if stop:
        stage.say("`papayya up` in that folder opens them again.")
        return
    stage.tell("The admin is open. Ctrl-C stops it.")
    stage.say(f"  Admin   {login['admin_url']}")
    stage.say(f"  Login   {login['username']} / {login['password']}")
