"""The `repair` commands that bring in evidence, and say what is expected of it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.repair import payloads
from papayya.cli.selection import Selection, selecting
from papayya.core.errors import Refused
from papayya.core.repair.contracts import Contract, read_assertion, read_range
from papayya.core.text import counted

Integration = Annotated[str, typer.Option(metavar="NAME", help="Your name for the service that sends the payloads.")]


def option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


def observe(
    integration: Integration,
    more: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="More files of that kind.")] = None,
    healthy: Annotated[list[Path] | None, option("FILE", "Payloads that worked: JSON, JSONL, a folder or -.")] = None,
    failing: Annotated[list[Path] | None, option("FILE", "Payloads that failed, in the same forms.")] = None,
    status: Annotated[int | None, typer.Option(min=100, max=599, help="The payloads' HTTP status.")] = None,
    object_type: Annotated[str | None, option("NAME", "What the payloads describe, such as customer.")] = None,
    as_json: output.Json = False,
) -> None:
    """Send the shapes of payloads to the server as approved evidence. The shapes are worked out on this machine.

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


def declare(
    integration: Integration,
    schema: Annotated[Path | None, option("FILE", "A JSON Schema to use in place of the learned shape.")] = None,
    status: Annotated[str | None, option("RANGE", "The HTTP statuses to expect, such as 200-299.")] = None,
    object_type: Annotated[str | None, option("NAME", "What the payloads describe, such as customer.")] = None,
    object_type_path: Annotated[str | None, option("PATH", "The field that holds the object type.")] = None,
    assertion: Annotated[list[str] | None, option("NAME=PATH:TEST", "Such as mail=$.email:email.", "--assert")] = None,
    optional: Annotated[list[str] | None, option("PATH", "A field that may be absent from a payload.")] = None,
    data_keys: Annotated[list[str] | None, option("PATH", "An object keyed by data. Stored keys are erased.")] = None,
    clear: Annotated[list[str] | None, option("OPTION", "Undo an earlier option, such as `optional`.")] = None,
    forget_healthy: Annotated[bool, typer.Option("--forget-healthy", help="Forget the learned shape.")] = False,
    as_json: output.Json = False,
) -> None:
    """Say what an integration's payloads must be. Repeatable options add to what was declared before.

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
    single: dict[str, Any] = {"object_type": object_type, "object_type_path": object_type_path}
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


@selecting
def open_incident(
    selection: Selection,
    integration: Integration,
    step: Annotated[str | None, option("LABEL", "Take payloads from this step's output, not the item's input.")] = None,
    as_json: output.Json = False,
) -> None:
    """Open an incident on recorded items. If no shape is expected yet, one is learned from earlier ok items.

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


def _declared(client: Client, integration: str) -> dict[str, Any]:
    try:
        return client.get(f"integrations/{in_path(integration)}/")["declared"]
    except Refused as error:
        if error.code != "not_found":
            raise
        return {}


def _cleared(flag: str) -> tuple[str, Any]:
    empty: dict[str, tuple[str, Any]] = {"status": ("status_range", None), "assert": ("assertions", [])}
    empty |= {name: (name.replace("-", "_"), None) for name in ("schema", "object-type", "object-type-path")}
    empty |= {name: (name.replace("-", "_"), []) for name in ("optional", "data-keys")}
    if flag not in empty:
        raise Refused(f"--clear takes one of {', '.join(empty)}.", code="usage")
    return empty[flag]
