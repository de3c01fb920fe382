from __future__ import annotations

from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.releases import diffs
from papayya.cli.selection import AllowedAnswers, Selection, selecting, share_of
from papayya.core import money
from papayya.core.errors import Refused
from papayya.core.text import counted

app = typer.Typer()
_SHOWN = 20  # rows of each verdict


@app.command()
@selecting
def release(
    selection: Selection,
    again: Annotated[
        str | None, typer.Option(metavar="RELEASE", help="Select the items that this earlier release did not recover.")
    ] = None,
    include_cancelled: Annotated[
        bool, typer.Option("--include-cancelled", help="With --again, also take the items that were cancelled.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Allow a release with no selection option.")] = False,
    latest: Annotated[bool, typer.Option("--latest", help="Run on the current version, not each item's own.")] = False,
    include_superseded: Annotated[
        bool, typer.Option("--include-superseded", help="Include items whose item_id has since had an ok result.")
    ] = False,
    reuse_recorded: Annotated[
        bool, typer.Option("--reuse-recorded", help="Reuse the recorded answer of an LLM step whose input is the same.")
    ] = False,
    effects: Annotated[
        str, typer.Option(metavar="run|defer", help="defer skips effect steps: you apply the results yourself.")
    ] = "run",
    canary: Annotated[int, typer.Option(metavar="N", min=0, help="Run N items first, and the rest if they pass.")] = 0,
    min_recovered: Annotated[
        str, typer.Option(metavar="SHARE", help="The share of the canary's bad items that must recover, as 80% or 0.8.")
    ] = "80%",
    hold: Annotated[bool, typer.Option("--hold", help="Pause after the canary until someone resumes.")] = False,
    rate: Annotated[str | None, typer.Option(metavar="N/s|m", help="Start items at this pace.")] = None,
    max_cost: Annotated[str | None, typer.Option(metavar="USD", help="Pause at this estimated cost.")] = None,
    max_failures: Annotated[
        int, typer.Option(metavar="N", min=0, help="Pause after N failures in a row. With 0, never pause.")
    ] = 20,
    allow_answer: AllowedAnswers = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be released, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Do not wait for the items to finish.")] = False,
    as_json: output.Json = False,
) -> None:
    """Run a cohort's items again, and show what changed. If the quota cannot cover them all, none is started.

    Example: papayya release --agent summarizer --since 24h --latest --canary 20
    """
    if effects not in ("run", "defer"):
        raise Refused("--effects takes run or defer.")
    client = Client()
    request: dict[str, Any] = {
        "latest": latest,
        "include_superseded": include_superseded,
        "reuse_recorded": reuse_recorded,
        "effects": effects,
        "all": everything or "preview" in selection,
        "canary": canary,
        "min_recovered": share_of(min_recovered, "--min-recovered"),
        "hold": hold,
        "rate": rate,
        "max_cost": max_cost,
        "max_failures": max_failures,
        "allow_answers": allow_answer or [],
    }
    preview = _preview(client, selection, again, include_cancelled)
    request["preview"] = preview["id"]
    plan = client.post("releases/plan/", request, resend=True)
    for note in preview["notes"]:
        output.note(note)
    if plan["release"]:
        output.note(f"This preview was released before, as {plan['release']}. Nothing more is re-driven.")
    elif plan["releasable"] or dry_run:
        _describe(plan, request)
    if dry_run:
        _end_dry_run(plan, as_json)
    if plan["releasable"] and not plan["release"] and _fits(plan):
        output.confirm(f"Re-drive up to {counted(plan['releasable'], 'item')}?", yes=yes)
    elif not plan["release"]:
        _refuse(plan, as_json)
    request["versions"] = {entry["agent"]: entry["version"] for entry in plan["versions"]} if latest else {}
    admitted = client.post("releases/", request, resend=True)
    good = diffs.follow(client, admitted, no_wait=no_wait, as_json=as_json, most=_SHOWN)
    raise typer.Exit(0 if no_wait or good else 1)


def _preview(client: Client, selection: Selection, again: str | None, include_cancelled: bool) -> Any:
    if again is None:
        if include_cancelled:
            raise Refused("--include-cancelled needs --again. Any other selection takes cancelled items anyway.")
        return client.post("previews/", {"selection": selection, "reuse": True})
    if selection:
        raise Refused("--again already says which items to release. Leave out the other selection options.")
    return client.post(f"releases/{in_path(again)}/again/", {"include_cancelled": True} if include_cancelled else None)


def _describe(plan: dict[str, Any], request: dict[str, Any]) -> None:
    left = plan["quota_remaining"]
    estimate = money.shown(plan["estimated_cost_usd"], plan["unpriced"])
    if request["reuse_recorded"]:
        estimate += ", less the model calls that are reused"
    rows = [["Items", f"up to {plan['releasable']:,} of the {plan['cohort_total']:,} in the cohort"]]
    rows += [["Version", f"{v['agent']} {v['version']}: {counted(v['items'], 'item')}"] for v in plan["versions"]]
    rows += [["Quota left", "unlimited" if left is None else f"{left:,}"], ["Estimated cost", estimate]]
    rows += [
        [name.replace("_", " ").capitalize(), request[name]] for name in ("canary", "rate", "max_cost") if request[name]
    ]
    if request["effects"] == "defer":
        rows.append(["Effects", "deferred: nothing is written until you apply the results"])
    else:
        rows += [["Effect", f"{label}: will run for each item"] for label in plan["effect_steps"]]
        rows += [] if plan["effect_steps"] else [["Effects", "none is recorded; any that the code has will run"]]
    output.table(rows, indent="  ", to=output.note)
    for note in plan["notes"]:
        output.note(note)


def _fits(plan: dict[str, Any]) -> bool:
    return plan["quota_remaining"] is None or bool(plan["releasable"] <= plan["quota_remaining"])


def _end_dry_run(plan: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.emit(plan | {"released": 0, "dry_run": True})
    else:
        output.say(f"Nothing was released. For exactly these items, use --preview {plan['preview']} as the selection.")
    if not _fits(plan):
        output.note("This month's quota is too small for this release. Select fewer, or raise it in the admin.")
    raise typer.Exit(0 if _fits(plan) else 1)


def _refuse(plan: dict[str, Any], as_json: bool) -> None:
    """Refused here, because a request that was not confirmed must not reach the server, where things may have moved."""
    if plan["releasable"]:
        needed, left = plan["releasable"], plan["quota_remaining"]
        message = (
            f"This needs quota for {counted(needed, 'item')}, and this month has {left:,} left. Nothing was released. "
            "Select fewer, or raise the project's quota in the admin."
        )
        error = Refused(message, code="quota_exceeded", needed=needed, remaining=left)
    else:
        head = "Nothing was released." if plan["cohort_total"] else "No item matches, so nothing was released."
        error = Refused("\n".join([head, *plan["notes"]]), code="nothing_to_release")
    output.refusal(error, as_json=False)
    if as_json:
        output.emit(plan | {"released": 0, "error": error.as_json()})
    raise typer.Exit(2)
