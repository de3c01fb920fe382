from __future__ import annotations

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.selection import Selection, selecting
from papayya.core import money
from papayya.core.text import counted

app = typer.Typer(help="Follow a fault until every item is right, and watch it after.\n\nExample: papayya cases list")
Id = Annotated[str, typer.Argument(metavar="CASE", help="The case's id, or a unique prefix of it.")]
_COUNTS = ("affected", "recovered", "dismissed", "outstanding")
_SHOWN = 20


@app.command("open")
@selecting
def open_case(
    selection: Selection,
    title: Annotated[str, typer.Option(metavar="TEXT", help="What went wrong, in a few words.")],
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who looks after it.")] = None,
    as_json: output.Json = False,
) -> None:
    """Open a case on a selection. It takes in the items that match later too.

    Example: papayya cases open --title "Blank summaries" --drift-episode 7f3a
    """
    client = Client()
    _show(client, client.post("cases/", {"selection": selection, "title": title, "owner": owner}), as_json)


@app.command("list")
def list_cases(
    state: Annotated[str | None, typer.Option(metavar="WORD", help="open, resolved or regressed.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to show.")] = 20,
    as_json: output.Json = False,
) -> None:
    """List cases, newest first.

    Example: papayya cases list --state regressed
    """
    page = Client().get("cases/", state=state, limit=limit, total=True)
    cases = [{"case": case["id"], **case} for case in page["results"]]
    if as_json:
        output.emit({"total": page["total"], "cases": cases})
    elif cases:
        columns = ("state", *_COUNTS, "owner", "title")
        rows = [[case["id"][:8], *(case[name] for name in columns)] for case in cases]
        output.table([["ID", *map(str.upper, columns)], *rows])
    else:
        output.say(f"No case is {state}." if state else "There is no case yet. `papayya cases open` opens one.")
    if page["total"] > len(cases):
        output.note(f"Showing {len(cases):,} of {page['total']:,}. --limit shows more.")


@app.command()
def show(id: Id, as_json: output.Json = False) -> None:
    """Show a case's counts by tenant, its cost, its timeline, and the items that cannot be re-driven.

    Example: papayya cases show 4be1
    """
    client = Client()
    _show(client, client.get(f"cases/{in_path(id)}/"), as_json)


@app.command()
def note(id: Id, text: Annotated[str, typer.Argument(help="The note.")], as_json: output.Json = False) -> None:
    """Add a note to a case's timeline.

    Example: papayya cases note 4be1 "The provider confirms an outage."
    """
    _change(id, "note", {"text": text}, as_json)


@app.command()
def assign(id: Id, owner: Annotated[str, typer.Argument(help="A name.")], as_json: output.Json = False) -> None:
    """Give a case another owner.

    Example: papayya cases assign 4be1 on-call
    """
    _change(id, "assign", {"owner": owner}, as_json)


@app.command()
def resolve(
    id: Id,
    version: Annotated[
        str | None, typer.Option(metavar="NAME", help="The first version with the fix. The default is the current one.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is needed while items are outstanding.")] = "",
    as_json: output.Json = False,
) -> None:
    """Say that the fault is fixed. Every scan then watches for it, on that version and later ones.

    Example: papayya cases resolve 4be1
    """
    case = _change(id, "resolve", {"version": version, "reason": reason}, as_json)
    for fix in (fix for fix in case["fixed_in"] if not fix["seen"]):
        output.note(
            f'Warning: "{fix["agent"]}" has no version {fix["version"]} yet. Its items are stragglers until it has.'
        )
    output.note(case["watch"])


@app.command()
def reopen(id: Id, as_json: output.Json = False) -> None:
    """Open a resolved case again.

    Example: papayya cases reopen 4be1
    """
    _change(id, "reopen", None, as_json)


@app.command()
def report(
    id: Id,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write; the default is stdout.")] = None,
    as_json: output.Json = False,
) -> None:
    """Write a case as Markdown: what happened, to whom, since when, what was done, the cost, and what is left.

    Example: papayya cases report 4be1 --out postmortem.md
    """
    client = Client()
    case = client.get(f"cases/{in_path(id)}/")
    with client.stream(f"cases/{case['id']}/report/") as response:
        markdown = response.read()
    if out:
        out.write_bytes(markdown)
    if as_json:
        output.emit({"case": case["id"], **case, "file": out and str(out), "report": markdown.decode()})
    elif out:
        output.say(f"Wrote {out}.")
    else:
        sys.stdout.buffer.write(markdown)


def _change(id: str, route: str, body: dict[str, Any] | None, as_json: bool) -> Any:
    case = Client().post(f"cases/{in_path(id)}/{route}/", body)
    if as_json:
        output.emit({"case": case["id"], **case})
    else:
        _headline(case)
    return case


def _headline(case: dict[str, Any]) -> None:
    versions = ", ".join(fix["version"] for fix in case["fixed_in"] if fix["version"] and case["state"] == "resolved")
    output.say(f"Case {case['id']} is {case['state']}{' in ' * bool(versions)}{versions}: {case['title']}")
    waiting = f" ({case['in_release']:,} in a release, {case['in_review']:,} awaiting review)"
    counts = ", ".join(f"{case[name]:,} {name}" for name in _COUNTS)
    output.say(f"{counts}{waiting * bool(case['in_release'] + case['in_review'])}. Owner: {case['owner']}")


def _show(client: Client, case: dict[str, Any], as_json: bool) -> None:
    stuck = client.each(f"cases/{case['id']}/items/", blocked=True) if case["blocked"] else iter(())
    if as_json:
        output.emit({"case": case["id"], **case, "blocked_items": list(stuck)})
        return
    _headline(case)
    output.say(f"Definition: {case['definition']}")
    if case["purged"]:
        output.say(f"Purged since, and in no count: {counted(case['purged'], 'item')}")
    if case["cost_usd"] or case["redrive_cost_usd"] or case["unpriced"]:
        gap = f"; {counted(case['unpriced'], 'item')} not fully priced" if case["unpriced"] else ""
        first, again = money.shown(case["cost_usd"]), money.shown(case["redrive_cost_usd"])
        output.say(f"Estimated cost: {first} (the re-drives: {again}){gap}")
    output.say()
    rows = [[each["tenant"], *(f"{each[name]:,}" for name in _COUNTS)] for each in case["tenants"][:_SHOWN]]
    output.table([["TENANT", *map(str.upper, _COUNTS)], *rows], indent="  ")
    if case["tenant_count"] > len(rows):
        output.say(f"  and {counted(case['tenant_count'] - len(rows), 'more tenant')}")
    output.say()
    for entry in case["timeline"]:
        by = f" ({entry['actor']})" if entry["actor"] else ""
        output.say(f"  {entry['at'][:19]}  {entry['kind']:<9}  {entry['text']}{by}")
    output.say()
    for group in case["blocked"]:
        output.say(f"{counted(group['items'], 'item')} cannot be re-driven: {group['why']}.")
    output.table([[item["id"][:8], item["item_id"], item["obstacle"]] for item in islice(stuck, _SHOWN)], indent="  ")
    if (more := sum(group["items"] for group in case["blocked"]) - _SHOWN) > 0:
        output.say(f"  and {more:,} more; --json lists them")
    if case["outstanding"]:
        output.say(f"Prove a fix:    papayya pull --case {case['id'][:8]}")
        output.say(f"Then re-drive:  papayya release --case {case['id'][:8]} --latest")
    elif case["state"] != "resolved":
        output.say(f"Nothing is outstanding: papayya cases resolve {case['id'][:8]}")
