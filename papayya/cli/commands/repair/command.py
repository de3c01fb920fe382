from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.repair import payloads, report
from papayya.cli.commands.repair.evidence import Integration, declare, observe, open_incident, option
from papayya.core.errors import Refused
from papayya.core.text import counted

app = typer.Typer(
    help="Prove a repair for payloads that changed shape.\n\n"
    "Example: papayya repair observe --integration billing --healthy before.jsonl --failing today.jsonl"
)

Incident = Annotated[str, typer.Argument(metavar="INCIDENT", help="The incident's id, or a unique prefix of it.")]
Proposal = Annotated[str, typer.Argument(metavar="PROPOSAL", help="The proposal's id, or a unique prefix of it.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="A note to keep with the decision.")]


app.command()(observe)
app.command()(declare)
app.command("open")(open_incident)


@app.command("list")
def list_incidents(as_json: output.Json = False) -> None:
    """Show the incidents, newest first.

    Example: papayya repair list
    """
    incidents = list(Client().each("incidents/"))
    columns = ("integration", "state", "missing", "repaired", "reconciled")
    rows = [[row["id"][:8], *(row[key] for key in columns), row["created_at"][:19]] for row in incidents]
    if as_json:
        output.emit({"incidents": incidents})
    elif rows:
        output.table([["ID", *(key.upper() for key in columns), "OPENED (UTC)"], *rows])
    else:
        output.say("There is no incident.")


@app.command()
def show(incident: Incident, as_json: output.Json = False) -> None:
    """Show an incident, its proposals, and the result of the latest.

    Example: papayya repair show 7f3a9c10
    """
    client = Client()
    found = client.get(f"incidents/{in_path(incident)}/")
    proposals = list(client.each("proposals/", incident=found["id"]))
    if as_json:
        output.emit({"incident": found.pop("id"), **found, "proposals": proposals})
        return
    links = f"{found['missing']:,} missing, {found['reconciled']:,} reconciled"
    output.say(f"Incident {found['id']} of {found['integration']} is {found['state']}. Links: {links}.")
    if found["repaired"] is not None and found["missing"]:
        output.say(f"The approved adapter is proved on {found['repaired']:,} of {found['missing']:,} missing payloads.")
    if found["unapproved"]:
        output.note(f"{counted(found['unapproved'], 'observation')} await approval, and are in no dataset.")
    if proposals:
        rows = [[p["id"][:8], p["dataset"][:8], p["state"], report.verdict(p["decision"])] for p in proposals]
        output.table([["PROPOSAL", "DATASET", "STATE", "DECISION"], *rows])
        output.say()
        report.show(client.get(f"proposals/{proposals[0]['id']}/"))


@app.command()
def propose(
    incident: Incident,
    candidate: Annotated[Path | None, option("FILE", "Try the operations in this file, not derived ones.")] = None,
    choose: Annotated[list[str] | None, option("PATH=SOURCE", "Fill the missing PATH from the path SOURCE.")] = None,
    choices: Annotated[Path | None, option("FILE", "Choices as JSON, which may hold tables of values.")] = None,
    dataset: Annotated[str | None, option("ID", "Use this dataset, if the evidence still matches it.")] = None,
    as_json: output.Json = False,
) -> None:
    """Try a repair on each of the incident's failing payloads that is not yet recovered. Exits 0 only if it passes.

    Example: papayya repair propose 7f3a9c10 --choose '$.name=$.full_name'
    """
    chosen = payloads.read_document(choices) if choices else {}
    if type(chosen) is not dict or not all("=" in choice for choice in choose or ()):
        raise Refused("""Write a choice as '$.name=$.full_name', or in a file as {"$.name": "$.full_name"}.""")
    chosen |= {path: source or None for path, _, source in (choice.partition("=") for choice in choose or ())}
    body = {"candidate": candidate and payloads.read_document(candidate), "choices": chosen or None, "dataset": dataset}
    client = Client()
    given = {name: value for name, value in body.items() if value is not None}
    proposal = report.wait(client, client.post(f"incidents/{in_path(incident)}/proposals/", given))
    if as_json:
        output.emit(report.result_of(proposal))
    else:
        report.show(proposal)
    raise typer.Exit(0 if proposal["state"] == "passed" else 1)


@app.command()
def approve(proposal: Proposal, note: Note = "", as_json: output.Json = False) -> None:
    """Approve a proposal whose replay passed. Nothing is merged or deployed.

    Example: papayya repair approve c41d07be
    """
    answer = Client().post(f"proposals/{in_path(proposal)}/approve/", {"note": note})
    adapter = answer["decision"]["adapter"]
    if as_json:
        output.emit({"proposal": answer["id"], "approved": True, "adapter": adapter, "waiting": answer["waiting"]})
        return
    output.say(f"Approved adapter {adapter['version']}. Nothing was merged or deployed.")
    report.show_waiting(answer)
    output.note(f"Next: papayya repair adapter --integration {shlex.quote(answer['integration'])}")


@app.command()
def reject(proposal: Proposal, note: Note = "", as_json: output.Json = False) -> None:
    """Record that a proposal is not wanted.

    Example: papayya repair reject c41d07be --note 'The amounts are in cents now.'
    """
    answer = Client().post(f"proposals/{in_path(proposal)}/reject/", {"note": note})
    if as_json:
        output.emit({"proposal": answer["id"], "approved": False})
    else:
        output.say(f"Rejected proposal {answer['id']}.")


@app.command()
def adapter(
    integration: Integration,
    out: Annotated[Path | None, option("FILE", "Where to write it. The default is ./NAME.adapter.json.")] = None,
    as_json: output.Json = False,
) -> None:
    """Write the integration's last approved adapter to a file, for your repository.

    Example: papayya repair adapter --integration billing
    """
    file = Client().get(f"adapters/{in_path(integration)}/")
    name = Path(file["name"]).name
    out = Path(name) if out is None else out / name if out.is_dir() else out
    if out.is_file() and out.stat().st_size and b'"papayya_adapter_version"' not in out.read_bytes():
        raise Refused(f"{out} exists and is not an adapter. Give another name with --out.")
    out.write_text(file["text"], encoding="ascii")
    if as_json:
        output.emit({"file": str(out), "version": file["version"]})
    else:
        output.say(f"Wrote adapter {file['version']} to {out}.")
        output.note(f"In your agent: repair = papayya.adapter({out.name!r}), then payload = repair(payload).")


@app.command()
def reconcile(
    incident: Incident,
    note: Annotated[str, option("TEXT", "How the payloads were recovered.")],
    as_json: output.Json = False,
) -> None:
    """Say that payloads with no item, or no usable input, have been recovered. A release does this for the rest.

    Example: papayya repair reconcile 7f3a9c10 --note 'The provider sent them again.'
    """
    found = Client().post(f"incidents/{in_path(incident)}/reconcile/", {"note": note})
    if as_json:
        output.emit({"incident": found.pop("id"), **found})
    else:
        output.say(f"Links: {found['reconciled']:,} reconciled, {found['missing']:,} missing.")
