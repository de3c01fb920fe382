"""A selection's items as a table, for `items list` and `triage list`."""

from __future__ import annotations

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.selection import Selection
from papayya.core.errors import Refused


def list_items(route: str, selection: Selection, limit: int, *, as_json: bool, none: str) -> None:
    if "ids" in selection:
        raise Refused("A list of ids is too long for this command. Use `papayya pull --dry-run --ids-from FILE`.")
    page = Client().get(route, **selection, limit=limit, total=True)
    items, total = page["results"], page["total"]
    for note in page["notes"]:
        output.note(note)
    if as_json:
        output.emit(
            {
                "total": total,
                "items": items,
                "members": items,
                "unsearchable": page["unsearchable"],
                "selection": selection,
                "notes": page["notes"],
            }
        )
    elif items:
        columns = ("item_id", "agent", "tenant", "outcome", "reason")
        for item in items:
            item["outcome"] = f"{item['outcome'] or item['state']}{', flagged' * item['flagged']}"
        rows = [[item["id"][:8], *(item[key] for key in columns), item["created_at"][:19]] for item in items]
        output.table([["ID", *(key.upper() for key in columns), "CREATED (UTC)"], *rows])
    else:
        output.say(none)
    if total > len(items):
        output.note(f"Showing {len(items):,} of {total:,}. --limit shows more.")
