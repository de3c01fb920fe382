"""What the commands on sealed runs share: running the user's code on one, and sending one to the server."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format.folder import Folder

AgentModule = Annotated[
    str | None, typer.Option(metavar="FILE", help="The agent's file or module, to run again on the sealed input.")
]
AllowVersionChange = Annotated[
    bool, typer.Option("--allow-version-change", help="Run the code even if it is not the recorded version.")
]
Upload = Annotated[bool, typer.Option("--upload", help="Also store the run on the server, to detect later edits.")]
_PATIENCE_SECONDS = 120


def replay_with(examined: Examined, module: str, others: list[Folder], **options: bool) -> dict[str, Any]:
    """Replay with the agent of `module`, which may lie in none of the runs at hand."""
    from papayya.cli.hosting import DEPLOYED, hosting_users_code, version_if_deployed
    from papayya.evidence.replay.replaying import replay
    from papayya.sdk import context
    from papayya.sdk.loading import load_agents

    is_file = module.endswith(".py") or not all(map(str.isidentifier, module.split(".")))
    places = [Path(module)] if is_file else [Path(entry, *module.split(".")) for entry in ("", *sys.path)]
    for folder in (examined.folder, *others):
        if any(folder.holds(place) or folder.holds(place.parent) for place in places):
            message = f"{module} would be loaded from inside {folder.name}, and nothing in a run is ever executed."
            raise Refused(f"{message} Name your own copy of the code, from outside it.", code="code_in_run")

    def load(recorded: str | None) -> Any:
        if_deployed = version_if_deployed(Path(module)) if DEPLOYED.fullmatch(recorded or "") else None
        return load_agents(module), if_deployed

    here = os.getcwd()
    try:
        with context.verification("recorded"), hosting_users_code():
            return replay(examined, load, **options)
    finally:
        os.chdir(here)


def upload(folder: Folder, policy: str = "strict", recovers: str | None = None) -> dict[str, Any]:
    """The kept run, once the server has audited it."""
    from papayya.cli.client import Client
    from papayya.evidence.format.archives import pack

    client = Client()
    with tempfile.TemporaryFile() as archive:
        pack(folder, archive)
        if archive.tell() > limits.REQUEST_BYTES:
            limit = f"{limits.REQUEST_BYTES // limits.MIB} MiB"
            raise Refused(f"{folder.name} is over the upload limit of {limit} when compressed. Leave out --upload.")
        archive.seek(0)
        name = Path(os.path.abspath(folder.name)).name.encode(errors="replace").decode().strip() or "run"
        query = {"name": name, "policy": policy, **({"recovers": recovers} if recovers else {})}
        options = {"params": query, "content": archive.read(), "headers": {"Content-Type": "application/zip"}}
    kept = client.request("POST", "sealed-runs/", resend=True, **options)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while kept["state"] == "queued":
        if time.monotonic() > deadline:
            message = f"The server keeps the run, but no worker has audited it yet. See {kept['url']} later."
            raise Refused(message, code="not_audited")
        time.sleep(0.1)
        kept = client.get(f"sealed-runs/{kept['id']}/")
    if kept["error"]:
        raise Refused(f"The server keeps the run, and could not audit it. {kept['error']}", code="not_audited")
    return kept
