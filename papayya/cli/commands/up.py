from __future__ import annotations

import ipaddress
import json
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from papayya.cli import output

if TYPE_CHECKING:
    from papayya.site.embedded.server import Started

app = typer.Typer()


@app.command()
def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")] = 8585,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    stop_with: Annotated[int | None, typer.Option(hidden=True, min=1)] = None,
    as_json: output.Json = False,
) -> None:
    """Start the API, the admin, a worker and the scheduler, with their data in PAPAYYA_HOME (./.papayya).

    The SDK and the other commands find it there. Ctrl-C stops all of it.

    Example: papayya up --port 9000
    """
    from papayya.site.embedded.server import serve

    serve(host, port, announce=partial(_announce, as_json=as_json), stop_with=stop_with)


def _announce(started: Started, *, as_json: bool) -> None:
    admin_url = f"{started.public_url}/admin/"
    if as_json:
        result = {"base_url": started.base_url, "admin_url": admin_url, "home": str(started.home)}
        output.say(json.dumps(result))  # on one line, as the reader cannot wait for the end of the stream
    say = output.note if as_json else output.say
    say(f"Papayya is running at {started.base_url}, on {started.database}. Ctrl-C stops it.")
    say(f"  Admin   {admin_url}")
    say(f"  Login   {_login(started)}")
    say(f"  Key     in {started.home / 'client.json'}")
    if not ipaddress.ip_address(started.address).is_loopback:
        output.note("Other machines can reach this port, without TLS. Set PAPAYYA_PUBLIC_URL to the address they use.")


def _login(started: Started) -> str:
    saved = started.home / "admin.json"
    if started.first_start:
        return f"admin / {started.password}  (kept in {saved})"
    if started.password:
        return f"admin, with the password in {saved}"
    return "with the password that you set; `papayya manage changepassword admin` sets another"
