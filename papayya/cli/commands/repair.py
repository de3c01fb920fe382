from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output, payloads, repairs
from papayya.cli.client import Client, in_path
from papayya.cli.selection import Selection, selecting
from papayya.core.errors import Refused
from papayya.core.repair.contracts import Contract, read_assertion, read_range
from papayya.core.text import counted

app = typer.Typer(
    help="Prove a repair for payloads that changed shape.\n\n"
    "Example: papayya repair observe --integration billing --healthy before.jsonl --failing today.jsonl"
)

Integration = Annotated[str, typer.Option(metavar="NAME", help="The source of the payloads.")]
Incident = Annotated[str, typer.Argument(metavar="INCIDENT", help="Its id, or the start of it.")]
Proposal = Annotated[str, typer.Argument(metavar="PROPOSAL", help="Its id, or the start of it.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Kept with the decision.")]


def _option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


@app.command()
def observe(
    integration: Integration,
    more: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="More of the same kind.")] = None,
    healthy: Annotated[list[Path] | None, _option("FILE", "Payloads that worked: JSON, JSONL, a folder or -.")] = None,
    failing: Annotated[list[Path] | None, _option("FILE", "Payloads that did not.")] = None,
    status: Annotated[int | None, typer.Option(min=100, max=599, help="The status that they came with.")] = None,
    object_type: Annotated[str | None, _option("NAME", "The kind of business object that they are.")] = None,
    as_json: output.Json = False,
) -> None:
    """Reduce payloads to their shapes, here, and send those as approved evidence.

    Example: papayya repair observe --integration billing --failing today.jsonl
    """
    if not (healthy or failing) or (more and healthy and failing):
        raise Refused("Put --healthy or --failing before each file.", code="usage")
    client = Client()
    contract = Contract(**_declared(client, integration))
    found = []
    for files, accepted in ((healthy, True), (failing, False)):
        given = {"accepted": accepted, "status_code": status, "object_type": object_type}
        found += payloads.observations_in(files + (more or []), contract, **given) if files else []
    counts = dict.fromkeys(("healthy", "failing", "matching", "duplicates"), 0)
    incident, differences = None, dict[str, None]()
    for batch in payloads.batches(found):
        body = {"integration": integration, "observations": batch, "approve": True}
        receipt = client.post("observations/", body, resend=True)
        counts = {name: count + receipt[name] for name, count in counts.items()}
        incident, differences = receipt["incident"] or incident, differences | dict.fromkeys(receipt["differences"])
    if as_json:
        output.emit({"integration": integration, "incident": incident, **counts, "differences": list(differences)})
        return
    sentences = {
        "healthy": f"Learned the expected shape of {integration} from {{}}.",
        "matching": "No incident for {} with the expected shape.",
        "duplicates": "Skipped {}, observed before.",
    }
    for name, text in sentences.items():
        if counts[name]:
            output.say(counted(counts[name], "payload").join(text.rsplit("{}", 1)))
    if incident:
        output.say(f"Incident {incident} gained {counted(counts['failing'], 'link')}:")
        for line in differences:
            output.say(f"  {line}")
        output.note(f"Next: papayya repair propose {incident[:8]}")


@app.command()
def declare(
    integration: Integration,
    schema: Annotated[Path | None, _option("FILE", "The expected shape as JSON Schema, in place of learning.")] = None,
    status: Annotated[str | None, _option("RANGE", "The statuses that carry a payload, such as 200-299.")] = None,
    object_type: Annotated[str | None, _option("NAME", "The kind of business object that it sends.")] = None,
    object_type_path: Annotated[str | None, _option("PATH", "Where a payload names its kind.")] = None,
    assertion: Annotated[list[str] | None, _option("NAME=PATH:TEST", "As mail=$.email:email.", "--assert")] = None,
    optional: Annotated[list[str] | None, _option("PATH", "A field that your code does without.")] = None,
    data_keys: Annotated[list[str] | None, _option("PATH", "An object whose keys are data.")] = None,
    clear: Annotated[list[str] | None, _option("OPTION", "Withdraw what an option declared, as `optional`.")] = None,
    forget_healthy: Annotated[bool, typer.Option("--forget-healthy", help="Start learning again.")] = False,
    as_json: output.Json = False,
) -> None:
    """Say what an integration's payloads must be. The options that repeat add to what it declares already.

    Example: papayya repair declare --integration billing --status 200-299 --optional '$.sources.total_count'
    """
    client = Client()
    cleared = dict(map(_cleared, clear or ()))
    before = _declared(client, integration) | cleared
    lists: dict[str, Any] = {
        "assertions": map(read_assertion, assertion or ()),
        "optional": optional,
        "data_keys": data_keys,
    }
    body = {"name": integration, "forget_healthy": forget_healthy, **cleared}
    for name, given in lists.items():
        if added := [entry for entry in given or () if entry not in before.get(name, [])]:
            body[name] = before.get(name, []) + added
    single = {"object_type": object_type, "object_type_path": object_type_path}
    single |= {"schema": schema and payloads.read_document(schema), "status_range": status and read_range(status)}
    answer = client.post("integrations/", body | {name: value for name, value in single.items() if value is not None})
    if as_json:
        output.emit(answer)
        return
    origin = {"schema": "its JSON Schema", "observations": counted(answer["healthy"], "healthy payload")}
    output.say(f"{integration} has its expected shape from {origin.get(answer['expected_from'], 'nothing yet')}.")
    for name, value in answer["declared"].items():
        for entry in value if name in lists else [value] if value else []:
            output.say(f"  {name}: {'{name}={path}:{is}'.format_map(entry) if type(entry) is dict else entry}")


@app.command("open")
@selecting
def open_incident(
    selection: Selection,
    integration: Integration,
    step: Annotated[str | None, _option("LABEL", "The payloads are this step's output, not the input.")] = None,
    as_json: output.Json = False,
) -> None:
    """Open an incident on recorded items. With no expected shape yet, it is learned from earlier ok items.

    Example: papayya repair open --drift-episode 5be0c1a2 --integration billing --step fetch
    """
    body = {"integration": integration, "selection": selection} | ({"step": step} if step else {})
    incident = Client().post("incidents/", body)
    if as_json:
        output.emit({"incident": incident.pop("id"), **incident})
        return
    output.say(f"Incident {incident['id']} has {counted(incident['missing'], 'missing link')}.")
    for line in (*incident["notes"], f"Next: papayya repair propose {incident['id'][:8]}"):
        output.note(line)


@app.command("list")
def list_incidents(as_json: output.Json = False) -> None:
    """Show the incidents, newest first.

    Example: papayya repair list
    """
    incidents = list(Client().each("incidents/"))
    columns = ("integration", "state", "missing", "reconciled")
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
    if found["unapproved"]:
        output.note(f"{counted(found['unapproved'], 'observation')} await approval, and are in no dataset.")
    if proposals:
        verdicts = [p["decision"] and ("approved" if p["decision"]["approved"] else "rejected") for p in proposals]
        rows = [[p["id"][:8], p["dataset"][:8], p["state"], v] for p, v in zip(proposals, verdicts, strict=True)]
        output.table([["PROPOSAL", "DATASET", "STATE", "DECISION"], *rows])
        output.say()
        repairs.show(client.get(f"proposals/{proposals[0]['id']}/"))


@app.command()
def propose(
    incident: Incident,
    candidate: Annotated[Path | None, _option("FILE", "Your own operations. Otherwise they are derived.")] = None,
    choose: Annotated[list[str] | None, _option("PATH=SOURCE", "Where a lost path comes from.")] = None,
    choices: Annotated[Path | None, _option("FILE", "Choices as JSON, which may hold tables of values.")] = None,
    dataset: Annotated[str | None, _option("ID", "Use this dataset, if the evidence still matches it.")] = None,
    as_json: output.Json = False,
) -> None:
    """Replay a repair on all of the incident's missing evidence. Exits 0 only if it passes.

    Example: papayya repair propose 7f3a9c10 --choose '$.name=$.full_name'
    """
    chosen = payloads.read_document(choices) if choices else {}
    if type(chosen) is not dict or not all("=" in choice for choice in choose or ()):
        raise Refused("""Write a choice as '$.name=$.full_name', or in a file as {"$.name": "$.full_name"}.""")
    chosen |= {path: source or None for path, _, source in (choice.partition("=") for choice in choose or ())}
    body = {"candidate": candidate and payloads.read_document(candidate), "choices": chosen or None, "dataset": dataset}
    client = Client()
    given = {name: value for name, value in body.items() if value is not None}
    proposal = repairs.wait(client, client.post(f"incidents/{in_path(incident)}/proposals/", given))
    if as_json:
        output.emit(repairs.result_of(proposal))
    else:
        repairs.show(proposal)
    raise typer.Exit(0 if proposal["state"] == "passed" else 1)


@app.command()
def approve(proposal: Proposal, note: Note = "", as_json: output.Json = False) -> None:
    """Approve a proposal whose replay passed. Nothing is merged or deployed.

    Example: papayya repair approve c41d07be
    """
    answer = Client().post(f"proposals/{in_path(proposal)}/approve/", {"note": note})
    adapter = answer["decision"]["adapter"]
    if as_json:
        output.emit({"proposal": answer["id"], "approved": True, "adapter": adapter})
        return
    output.say(f"Approved adapter {adapter['version']}. Nothing was merged or deployed.")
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
    out: Annotated[Path | None, _option("FILE", "The default is NAME.adapter.json, here.")] = None,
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
    note: Annotated[str, _option("TEXT", "How the payloads were recovered.")],
    as_json: output.Json = False,
) -> None:
    """Say that payloads which belong to no item have been recovered. A release does this for items.

    Example: papayya repair reconcile 7f3a9c10 --note 'The provider sent them again.'
    """
    found = Client().post(f"incidents/{in_path(incident)}/reconcile/", {"note": note})
    if as_json:
        output.emit({"incident": found.pop("id"), **found})
    else:
        output.say(f"Links: {found['reconciled']:,} reconciled, {found['missing']:,} missing.")


def _declared(client: Client, integration: str) -> dict[str, Any]:
    try:
        return client.get(f"integrations/{in_path(integration)}/")["declared"]
    except Refused as error:
        if error.code != "not_found":
            raise
        return {}


def _cleared(option: str) -> tuple[str, Any]:
    empty: dict[str, tuple[str, Any]] = {"status": ("status_range", None), "assert": ("assertions", [])}
    empty |= {name: (name.replace("-", "_"), None) for name in ("schema", "object-type", "object-type-path")}
    empty |= {name: (name.replace("-", "_"), []) for name in ("optional", "data-keys")}
    if option not in empty:
        raise Refused(f"--clear takes one of {', '.join(empty)}.", code="usage")
    return empty[option]
