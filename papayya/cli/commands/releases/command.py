from __future__ import annotations

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.releases import diffs
from papayya.core.errors import Refused
from papayya.core.text import counted

app = typer.Typer(help="List, inspect, pause, resume and cancel releases.\n\nExample: papayya releases list")
Id = Annotated[str, typer.Argument(metavar="RELEASE", help="The release's id, or a unique prefix of it.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return at once.")]
_SHOWN = 20


@app.command("list")
def list_releases(
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to show.")] = 20, as_json: output.Json = False
) -> None:
    """List releases, newest first.

    Example: papayya releases list --limit 5
    """
    page = Client().get("releases/", limit=limit, total=True)
    releases = page["results"]
    if as_json:
        output.emit({"total": page["total"], "releases": releases})
    elif releases:
        rows = [
            [r["id"], r["state"], r["released"], r["pending"], r["created_by"], r["created_at"][:19]] for r in releases
        ]
        output.table([["ID", "STATE", "ITEMS", "PENDING", "BY", "CREATED (UTC)"], *rows])
    else:
        output.say("There is no release yet. `papayya release --help` shows how to make one.")
    if page["total"] > len(releases):
        output.note(f"Showing {len(releases):,} of {page['total']:,}. --limit shows more.")


@app.command()
def show(
    id: Id,
    item: Annotated[str | None, typer.Option(metavar="ID", help="Show this item's step diff.")] = None,
    verdict: Annotated[str | None, typer.Option(metavar="WORD", help="Only the items with this verdict.")] = None,
    everything: Annotated[bool, typer.Option("--all", help=f"Show every item, not {_SHOWN} per verdict.")] = False,
    as_json: output.Json = False,
) -> None:
    """Show a release's diff, or one item's steps before and after.

    Example: papayya releases show 7f3a --item co_41
    """
    client = Client()
    if item:
        diffs.report_item(client, id, item, as_json=as_json)
    else:
        release = client.get(f"releases/{in_path(id)}/")
        diffs.report(client, release, as_json=as_json, most=None if everything else _SHOWN, verdict=verdict)


@app.command()
def pause(id: Id, as_json: output.Json = False) -> None:
    """Pause a release. Items that have started still finish, and no others start.

    Example: papayya releases pause 7f3a
    """
    client = Client()
    diffs.report(client, client.post(f"releases/{in_path(id)}/pause/"), as_json=as_json, most=_SHOWN)


@app.command()
def resume(
    id: Id,
    rate: Annotated[str | None, typer.Option(metavar="N/s|m", help="A new pace, or `none`.")] = None,
    max_cost: Annotated[str | None, typer.Option(metavar="USD", help="A new total cost limit, or `none`.")] = None,
    max_failures: Annotated[int | None, typer.Option(metavar="N", min=0, help="A new limit; 0 is none.")] = None,
    no_wait: NoWait = False,
    as_json: output.Json = False,
) -> None:
    """Let a paused release go on, and wait for it.

    Example: papayya releases resume 7f3a --max-cost 50
    """
    client = Client()
    given: dict[str, Any] = {"rate": rate, "max_cost": max_cost, "max_failures": max_failures}
    limits = {name: None if value == "none" else value for name, value in given.items() if value is not None}
    release = client.post(f"releases/{in_path(id)}/resume/", limits)
    good = diffs.follow(client, release, no_wait=no_wait, as_json=as_json, most=_SHOWN)
    raise typer.Exit(0 if no_wait or good else 1)


@app.command()
def cancel(id: Id, no_wait: NoWait = False, as_json: output.Json = False) -> None:
    """Cancel the items that have not started, refund their quota and return them to triage. List those that ran.

    Example: papayya releases cancel 7f3a
    """
    client = Client()
    release = client.post(f"releases/{in_path(id)}/cancel/")
    if release["pending"] and not no_wait:
        output.note(f"Waiting for {counted(release['pending'], 'item')} that had started.")
    diffs.follow(client, release, no_wait=no_wait, as_json=as_json)


@app.command()
def export(
    id: Id,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write; the default is stdout.")] = None,
    format: Annotated[
        str | None, typer.Option(metavar="jsonl|csv", help="By default, the extension of --out decides, or else jsonl.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Write the results with their new outputs, to write back to your own systems.

    Example: papayya releases export 7f3a --out results.csv
    """
    if as_json and out is None:
        raise Refused("--json and the export cannot share stdout. Add --out FILE.")
    format = format or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    client = Client()
    release = client.get(f"releases/{in_path(id)}/")
    draft = out and out.with_name(out.name + ".part")
    with (
        client.stream(f"releases/{release['id']}/export/", format=format) as response,
        draft.open("wb") if draft else nullcontext(sys.stdout.buffer) as file,
    ):
        file.writelines(response.iter_bytes())
    if release["pending"]:
        output.note(f"{counted(release['pending'], 'item')} had not run yet, and have no output.")
    if draft and out:
        draft.replace(out)
        if as_json:
            output.emit({"release": release["id"], "file": str(out), "format": format, "rows": release["released"]})
        else:
            output.say(f"Wrote {counted(release['released'], 'row')} to {out}.")


def _add_decision(decision: str, verdict: str) -> None:
    @app.command(
        decision, help=f"Count items that need review as {verdict}.\n\nExample: papayya releases {decision} 7f3a co_41"
    )
    def decide(
        id: Id,
        items: Annotated[list[str] | None, typer.Argument(help="Papayya's ids, or your item_ids.")] = None,
        everything: Annotated[bool, typer.Option("--all", help="Every item that needs review.")] = False,
        as_json: output.Json = False,
    ) -> None:
        body = {"decision": decision, "items": items or [], "all": everything}
        result = Client().post(f"releases/{in_path(id)}/review/", body)
        if as_json:
            output.emit(result)
        else:
            output.say(f"Now {verdict}: {counted(result['reviewed'], 'item')}.")
        if (passed_over := len(set(items or ())) - result["reviewed"]) > 0:
            output.note(f"{counted(passed_over, 'item')} did not need review, and did not change.")


_add_decision("accept", "recovered")
_add_decision("reject", "still not ok")
