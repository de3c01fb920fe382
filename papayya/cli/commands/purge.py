from __future__ import annotations

import time
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.text import counted

app = typer.Typer()


@app.command()
def purge(
    older_than: Annotated[str | None, typer.Option(metavar="WHEN", help="Older than this age (90d) or date.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's items.")] = None,
    item_id: Annotated[str | None, typer.Option(help="Only the items with this item_id.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's items.")] = None,
    payloads_only: Annotated[bool, typer.Option("--payloads-only", help="Delete only the items' payloads.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait until the purge has finished.")] = True,
    as_json: output.Json = False,
) -> None:
    """Delete the items that meet every term, with their re-drives and signals. This cannot be undone.

    Example: papayya purge --older-than 90d --payloads-only --dry-run
    """
    given = {"older_than": older_than, "tenant": tenant, "item_id": item_id, "agent": agent}
    terms = {name: value for name, value in given.items() if value is not None} | {"payloads_only": payloads_only}
    client = Client()
    job = plan = client.post("purges/plan/", terms, resend=True)
    if plan["older_than"]:
        terms["older_than"] = plan["older_than"]
        output.note(f"Items from before {plan['older_than']}.")
    nothing = not (plan["items"] or plan["signals"] or plan["sealed_runs"])
    if not dry_run and not nothing:
        output.confirm(f"Delete {_what(plan)}, for good?", yes=yes)
        job = client.post("purges/", terms)
        job = _finished(client, job, plan["items"]) if wait else job
    if as_json:
        output.emit(job)
    elif nothing:
        output.say("Nothing to delete: no finished item and no signal meets these terms.")
    elif dry_run:
        output.say(f"This would delete {_what(plan)}.")
    else:
        output.say(f"Deleted {_what(job)}." if wait else f"Purge {job['id']} is deleting {_what(plan)}.")
    if spared := (job if job.get("finished_at") else plan)["spared"]:
        output.note(
            f"Spared {counted(spared, 'item')}. A purge leaves an item that is unfinished, is in a release that has "
            "not ended, or has a deferred result that is not yet applied. Purge again later."
        )
        raise typer.Exit(0 if dry_run else 1)


def _what(job: Any) -> str:
    both = f"{counted(job['items'], 'item')} and {counted(job['signals'], 'signal')}"
    sealed = f", and {counted(job['sealed_runs'], 'sealed run')}" if job["sealed_runs"] else ""
    return f"{'the payloads of ' * job['payloads_only']}{both}{sealed}"


def _finished(client: Client, job: Any, total: int) -> Any:
    try:
        with output.progress("Purging", total) as show:
            while not job["finished_at"]:
                time.sleep(0.2)
                job = client.get(f"purges/{job['id']}/")
                show(job["items"])
    except KeyboardInterrupt:
        output.note("Stopped waiting. The purge goes on, and the audit log will say when it has finished.")
        raise typer.Exit(130) from None
    return job
