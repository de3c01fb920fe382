from __future__ import annotations

from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.selection import Selection, selecting
from papayya.core.errors import Refused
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
    if "ids" in selection:
        raise Refused("A list of ids is too long for this command. Use `papayya pull --dry-run --ids-from FILE`.")
    page = Client().get("triage/", **selection, limit=limit, total=True)
    items, total = page["results"], page["total"]
    for note in page["notes"]:
        output.note(note)
    if as_json:
        output.emit({"total": total, "items": items})
    elif items:
        columns = ("item_id", "agent", "tenant", "outcome", "reason")
        for item in items:
            item["outcome"] = f"{item['outcome'] or item['state']}{', flagged' * item['flagged']}"
        rows = [[item["id"][:8], *(item[key] for key in columns), item["created_at"][:19]] for item in items]
        output.table([["ID", *(key.upper() for key in columns), "CREATED (UTC)"], *rows])
    else:
        output.say("Nothing needs triage.")
    if total > len(items):
        output.note(f"Showing {len(items):,} of {total:,}. --limit shows more.")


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
