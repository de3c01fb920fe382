from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.commands.pull import proposals
from papayya.cli.selection import Selection, selecting
from papayya.core.errors import Refused
from papayya.core.fixture import file_name
from papayya.core.terms import AT_ANY_OUTCOME
from papayya.core.text import counted

app = typer.Typer()
_SHOWN = 10


@app.command()
@selecting
def pull(
    selection: Selection,
    like: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Propose the cohorts that hold this item, and write no file. Repeat it to narrow."
        ),
    ] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="With --like, a good item that no proposal may select.")
    ] = None,
    all_tenants: Annotated[bool, typer.Option("--all-tenants", help="With --like, search every tenant.")] = False,
    shape_only: Annotated[
        bool, typer.Option("--shape-only", help="With --like, read no answer: quicker, and proposes no phrase.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most fixtures to write.")] = 100,
    guards: Annotated[
        int, typer.Option(metavar="N", min=0, max=10_000, help="Add N healthy items, to show that a fix breaks none.")
    ] = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the fixtures to.")] = Path("fixtures"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cohort, and write no file.")] = False,
    as_json: output.Json = False,
) -> None:
    """Save a cohort as a preview, and write its items as fixtures.

    Example: papayya pull --agent summarizer --tenant acme --since 24h

    By what they say: papayya pull --where 'output:~"sorry"'

    Or start from one bad item: papayya pull --like co_41
    """
    if like:
        proposals.show(like, unlike or [], selection, all_tenants=all_tenants, shape_only=shape_only, as_json=as_json)
        return
    if unlike:
        raise Refused("--unlike narrows what --like proposes. Name a bad item with --like too.")
    if shape_only:
        raise Refused("--shape-only narrows what --like proposes. Name a bad item with --like too.")
    if all_tenants:
        raise Refused("--all-tenants goes with --like only. To widen a probe, run --like again with --all-tenants.")
    said = [note for name, note in AT_ANY_OUTCOME.items() if name in selection][:1]
    if said and not selection.keys() & {"outcome", "probe", "drift_episode", "preview"}:
        # Spelt out, because the preview is offered for release, and a release never widens a selection.
        selection["outcome"] = "any"
    else:
        said = []
    client = Client()
    preview = client.post("previews/", {"selection": selection})
    preview["notes"] = said + preview["notes"]
    drawn = {"limit": limit, "guards": guards}
    sample = client.get(f"previews/{preview['id']}/sample/", **drawn)
    members, total = sample["members"], preview["total"]
    for note in preview["notes"]:
        output.note(note)
    if total > len(members) == limit:
        output.note(
            f"The cohort is {total:,} items; pulling {limit:,}, spread over tenants and reasons. "
            "Raise --limit to pull more. The saved preview holds the whole cohort."
        )
    elif total > len(members):
        output.note(f"The cohort is {total:,} items; {total - len(members):,} have no finished record to pull.")
    if members and len(sample["guards"]) < guards:
        found = counted(len(sample["guards"]), "healthy item")
        output.note(f"The cohort's agents and tenants have {found}, so there are fewer guards than {guards:,}.")
    files = [] if dry_run or not members else _write(client, preview["id"], drawn, out)
    preview |= client.get(f"previews/{preview['id']}/common/")
    if as_json:
        result = {"preview": preview["id"], "total": total, **sample, "files": files}
        output.emit(result | {key: preview[key] for key in ("selection", "notes", "unsearchable", "in_common")})
    else:
        _report(preview, sample, files, out)


def _write(client: Client, preview: str, drawn: dict[str, int], out: Path) -> list[str]:
    out.mkdir(parents=True, exist_ok=True)
    for profile in client.get(f"previews/{preview}/profiles/")["files"]:
        (out / Path(profile["name"]).name).write_text(profile["text"], encoding="ascii")
    files = []
    with client.stream(f"previews/{preview}/fixtures/", **drawn) as response:
        for line in response.iter_lines():
            fixture = json.loads(line)
            path = out / file_name(fixture["item_id"], fixture["record_id"])
            draft = path.with_suffix(".part")
            draft.write_text(json.dumps(fixture, indent=2) + "\n", encoding="ascii")
            draft.replace(path)
            files.append(str(path))
    if others := sum(1 for _ in out.glob("*.json")) - len(files):
        output.note(f"{out} also holds {counted(others, 'other JSON file')}, which verify will read too.")
    return files


def _report(preview: dict[str, Any], sample: dict[str, Any], files: list[str], out: Path) -> None:
    members, guards = sample["members"], len(sample["guards"])
    if not preview["total"]:
        output.say("No item matches.")
        return
    columns = ("item_id", "tenant", "outcome", "reason")
    output.table([[member["id"][:8], *(member[key] for key in columns)] for member in members[:_SHOWN]], indent="  ")
    if len(members) > _SHOWN:
        output.say(f"  and {len(members) - _SHOWN:,} more; --json lists them")
    written = f"Wrote {counted(len(files), 'fixture')} to {out}." if files else "Wrote no file."
    output.say(f"The cohort is {counted(preview['total'], 'item')}. {written}")
    if common := preview["in_common"]:
        output.say(f"Beside the other items in the window{', in a sample' * common[0]['sampled']}:")
        for each in common:
            output.say(f"  {each['sentence']}")
    if guards:
        output.say(f"Added {counted(guards, 'healthy item')} as guards, which are verified but never released.")
    if files:
        output.say(f"Prove a fix:    papayya verify --fixtures {shlex.quote(str(out))}")
    output.say(f"Then re-drive:  papayya release --preview {preview['id']} --latest")
