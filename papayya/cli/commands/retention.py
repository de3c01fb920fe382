from __future__ import annotations

from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.errors import Refused
from papayya.core.text import clip, counted

app = typer.Typer(help="How long the project keeps what it records.\n\nExample: papayya retention show")


@app.command()
def show(as_json: output.Json = False) -> None:
    """Show for how long payloads and items are kept.

    Example: papayya retention show
    """
    _report(Client().get("retention/"), as_json)


@app.command("set")
def set_retention(
    payloads: Annotated[str | None, typer.Option(metavar="DAYS", help="Days to keep payloads, or forever.")] = None,
    items: Annotated[str | None, typer.Option(metavar="DAYS", help="Days to keep items, or forever.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    as_json: output.Json = False,
) -> None:
    """Set how long payloads (inputs and outputs) and whole items are kept. Older ones are purged every hour.

    Example: papayya retention set --payloads 30 --items 365
    """
    days = {name: _days(text) for name, text in (("payload_days", payloads), ("item_days", items)) if text is not None}
    if not days:
        raise Refused("Give --payloads, --items or both.")
    client = Client()
    if shortest := min(filter(None, days.values()), default=None):
        older = client.post("purges/plan/", {"older_than": f"{shortest}d"}, resend=True)["items"]
        if older:
            output.confirm(f"This purges {counted(older, 'item')} within the hour, for good. Go on?", yes=yes)
    _report(client.send("PATCH", "retention/", days, resend=True), as_json)


def _days(text: str) -> int | None:
    word = text.strip().lower()
    if word == "forever":
        return None
    if not (digits := word.removesuffix("d")).isdecimal() or len(digits) > 5:
        raise Refused(f'"{clip(text, 40)}" is not a number of days. Write it like 30, or as forever.')
    return int(digits)


def _report(retention: Any, as_json: bool) -> None:
    if as_json:
        output.emit(retention)
        return
    for what, days in (("Payloads", retention["payload_days"]), ("Items", retention["item_days"])):
        output.say(f"{what} are kept for {counted(days, 'day') if days else 'ever'}.")
