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

Integration = Annotated[str, typer.Option(metavar="NAME", help="The source of the payloads.")]


def option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


def observe(
    integration: Integration,
    more: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="More of the same kind.")] = None,
    healthy: Annotated[list[Path] | None, option("FILE", "Payloads that worked: JSON, JSONL, a folder or -.")] = None,
    failing: Annotated[list[Path] | None, option("FILE", "Payloads that did not.")] = None,
    status: Annotated[int | None, typer.Option(min=100, max=599, help="The status that they came with.")] = None,
    object_type: Annotated[str | None, option("NAME", "The kind of business object that they are.")] = None,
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


def declare(
    integration: Integration,
    schema: Annotated[Path | None, option("FILE", "The expected shape as JSON Schema, in place of learning.")] = None,
    status: Annotated[str | None, option("RANGE", "The statuses that carry a payload, such as 200-299.")] = None,
    object_type: Annotated[str | None, option("NAME", "The kind of business object that it sends.")] = None,
    object_type_path: Annotated[str | None, option("PATH", "Where a payload names its kind.")] = None,
    assertion: Annotated[list[str] | None, option("NAME=PATH:TEST", "As mail=$.email:email.", "--assert")] = None,
    optional: Annotated[list[str] | None, option("PATH", "A field that your code does without.")] = None,
    data_keys: Annotated[list[str] | None, option("PATH", "An object whose keys are data.")] = None,
    clear: Annotated[list[str] | None, option("OPTION", "Withdraw what an option declared, as `optional`.")] = None,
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
    step: Annotated[str | None, option("LABEL", "The payloads are this step's output, not the input.")] = None,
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
