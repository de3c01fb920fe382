from __future__ import annotations

from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.listing import list_items
from papayya.cli.selection import Selection, selecting
from papayya.core.text import counted

app = typer.Typer(help="The items that need a person.\n\nExample: papayya triage list --agent summarizer")


@app.command("list")
@selecting
def list_feed(
    selection: Selection,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most items to show.")] = 50,
    as_json: output.Json = False,
) -> None:
    """Show what is not ok or is flagged, and not yet triaged, newest first.

    Example: papayya triage list --agent summarizer --since 24h
    """
    list_items("triage/", selection, limit, as_json=as_json, none="Nothing needs triage.")


def _add_action(action: str, past: str, summary: str) -> None:
    @app.command(action, help=f"{summary}\n\nExample: papayya triage {action} 9c21e8b4 co_41")
    @selecting
    def act(
        selection: Selection,
        ids: Annotated[list[str] | None, typer.Argument(help="Papayya's ids or prefixes, or your item_ids.")] = None,
        everything: Annotated[bool, typer.Option("--all", help="Allow it with no ids or selection options.")] = False,
        as_json: output.Json = False,
    ) -> None:
        body = {"action": action, "selection": selection, "all": everything} | ({"items": ids} if ids else {})
        result = Client().post("triage/", body)
        if as_json:
            output.emit(result)
            return
        same = result["selected"] - result["changed"]
        rest = f" {same:,} did not change (already in that state, or still running)." if same else ""
        output.say(f"{past} {counted(result['changed'], 'item')}.{rest}")


_add_action("acknowledge", "Acknowledged", "Mark items as known, and take them out of the triage feed and cohorts.")
_add_action("dismiss", "Dismissed", "Mark items as needing nothing, and take them out of the triage feed and cohorts.")
_add_action("reopen", "Reopened", "Put triaged items back in the triage feed.")
