from __future__ import annotations

import contextlib
import shlex
import sys
import time
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.check.judging import Judging
from papayya.cli.hosting import hosting_users_code
from papayya.cli.selection import Selection, selecting, share_of
from papayya.core import money
from papayya.core.errors import Refused
from papayya.core.expressions.terms import Found
from papayya.core.findings import PASSED, Finding
from papayya.core.text import clip, counted, suggestion
from papayya.sdk import context
from papayya.sdk.checks.declaring import Check, declared
from papayya.sdk.integrations.instrument import instrument
from papayya.sdk.loading import load_module

app = typer.Typer(help="Run your own checks over stored items.\n\nExample: papayya check run adds_up --agent invoices")

Name = Annotated[str, typer.Argument(help="The check's name.")]
Module = Annotated[str, typer.Option(metavar="FILE", help="The file or module that declares the check.")]
Jobs = Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Judge N items at a time.")]
_LARGE = 200  # calls to a model, from which on a person at a terminal is asked
_POLL_SECONDS = 2


@app.command()
@selecting
def run(
    selection: Selection,
    name: Name,
    agent_module: Module = "agent.py",
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Judge only N items, for a first look.")
    ] = None,
    retry_errors: Annotated[
        bool, typer.Option("--retry-errors", help="Also take the items on which it failed.")
    ] = False,
    jobs: Jobs = 4,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before a judge makes many calls.")] = False,
    as_json: output.Json = False,
) -> None:
    """Judge the stored items, of any outcome, that this version of the check has not judged yet.

    Example: papayya check run adds_up --agent invoices --since 30d --sample 50
    """
    client = Client()
    if sample and retry_errors:
        raise Refused("--retry-errors takes every item on which the check failed, so leave out --sample.")
    with context.verification(), hosting_users_code():
        check = _load(name, agent_module)
        judging = Judging(client, check, jobs, selection=selection, scattered=bool(sample), retry_errors=retry_errors)
        total = min(judging.waiting(), sample or sys.maxsize)
        if check.question and total:
            output.note(f"This judge makes {counted(total, 'call')} to your model, one for each item.")
            output.confirm("Go ahead?", yes=yes or total <= _LARGE or not (sys.stdin and sys.stdin.isatty()))
        try:
            with output.progress("Checking", total) as progress:
                judging.judge(total, lambda *_: progress(judging.results.total()))
        except KeyboardInterrupt:
            output.note(f"Stopped. {_counts(judging.summary())} The same command goes on from here.")
            raise
    detail = client.get(f"checks/{in_path(name)}/")
    result = judging.summary() | {"agreement": detail["agreement"], "totals": detail["current"]}
    if as_json:
        output.emit(result)
    else:
        _report(result, client.base_url + detail["page"])
    raise typer.Exit(1 if result["errors"] else 0)


@app.command()
@selecting
def watch(
    selection: Selection,
    name: Name,
    agent_module: Module = "agent.py",
    share: Annotated[str, typer.Option(metavar="SHARE", help="Judge only this share of them, as 10% or 0.1.")] = "100%",
    jobs: Jobs = 4,
    as_json: output.Json = False,
) -> None:
    """Judge new items as they arrive, until you stop it. Drift watches what it finds.

    Example: papayya check watch relevant --agent support --share 10%
    """

    def say(item: dict[str, Any], finding: Finding) -> None:
        if finding["result"] != PASSED:
            output.note(f"{finding['result']}  {item['item_id'] or item['id']}  {clip(finding.get('reason', ''), 200)}")

    client, part = Client(), share_of(share, "--share")
    with context.verification(), hosting_users_code():
        judging = Judging(client, _load(name, agent_module), jobs, watch=True, selection=selection, share=part)
        output.note(f'Watching new items with "{name}". Stop it with Ctrl-C; it will go on where it was.')
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                try:
                    judging.judge(None, say)
                except Refused as refusal:
                    if refusal.code != "unreachable" and refusal.status < 500:
                        raise
                    output.note(refusal.message)
                time.sleep(_POLL_SECONDS)
    if as_json:
        output.emit(judging.summary())
    else:
        output.say(_counts(judging.summary()))


@app.command("list")
def list_checks(as_json: output.Json = False) -> None:
    """Show the checks that have been run, with what their current versions found.

    Example: papayya check list
    """
    checks = list(Client().each("checks/"))
    columns = ("version", "checked", "found", "errors", "unreadable")
    if as_json:
        output.emit({"checks": checks})
    elif checks:
        rows = [[check["name"], *(check["current"][key] for key in columns)] for check in checks]
        output.table([["CHECK", *map(str.upper, columns)], *rows])
    else:
        output.say("No check has been run. Declare one with @papayya.check, and use `papayya check run`.")


def _load(name: str, module: str) -> Check:
    load_module(module)
    if name not in (checks := declared()):
        hint = suggestion(name, checks) or (
            f" It has {', '.join(sorted(checks))}." if checks else " Use @papayya.check."
        )
        raise Refused(f'{module} declares no check "{clip(name, 60)}".{hint}', code="no_check")
    if checks[name].question and not context.instrumented:
        instrument()  # a judge's function returns text, so its tokens can only be seen on the wire
    return checks[name]


def _counts(result: dict[str, Any]) -> str:
    said = f"Checked {counted(result['checked'], 'item')}, and found {result['found']:,}."
    said += f" The check failed on {result['errors']:,} more; --retry-errors takes them again." * bool(result["errors"])
    said += f" {result['unreadable']:,} could not be read." * bool(result["unreadable"])
    cost = money.shown(result["cost_usd"], result["unpriced"])
    return said + f" Estimated cost of its {counted(result['calls'], 'model call')}: {cost}." * bool(result["calls"])


def _report(result: dict[str, Any], page: str) -> None:
    for each in result["examples"]:
        output.say(
            f"  {each['result'].upper():<10}  {clip(each['item_id'] or each['id'], 40)}  {clip(each['reason'], 200)}"
        )
    totals = result["totals"]
    output.say(_counts(result))
    output.say(f"Version {result['version']} has checked {totals['checked']:,} in all, and found {totals['found']:,}.")
    if agreement := result["agreement"]:
        rows = [
            [f"People {said}", agreement[f"{said}_found"], agreement[f"{said}_passed"]]
            for said in ("flagged", "approved")
        ]
        output.table([["", "IT OBJECTS", "IT PASSES"], *rows], indent="  ")
        if disagreements := agreement["disagreements"]:
            output.say(
                f"They disagree on {clip(', '.join(e['item_id'] or e['id'] for e in disagreements), 200)}: {page}"
            )
    if totals["found"]:
        output.say(f"Pull them:  papayya pull --where {shlex.quote(str(Found(result['name'])))}")
