from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.selection import Selection, selecting
from papayya.core.fixture import file_name
from papayya.core.text import counted

app = typer.Typer()
_SHOWN = 10


@app.command()
@selecting
def pull(
    selection: Selection,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most fixtures to write.")] = 100,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path("fixtures"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cohort, and write no file.")] = False,
    as_json: output.Json = False,
) -> None:
    """Save a cohort as a preview, and write its items as fixtures.

    Example: papayya pull --agent summarizer --tenant acme --since 24h
    """
    client = Client()
    preview = client.post("previews/", {"selection": selection})
    members = client.get(f"previews/{preview['id']}/sample/", limit=limit)["members"]
    total = preview["total"]
    for note in preview["notes"]:
        output.note(note)
    if total > len(members) == limit:
        output.note(
            f"The cohort is {total:,} items; pulling {limit:,}, spread over tenants and reasons. "
            "--limit takes more, and the preview holds them all."
        )
    elif total > len(members):
        output.note(f"The cohort is {total:,} items; {total - len(members):,} have no finished record to pull.")
    files = [] if dry_run or not members else _write(client, preview["id"], limit, out)
    if as_json:
        result = {"preview": preview["id"], "total": total, "members": members, "files": files}
        output.emit(result | {key: preview[key] for key in ("selection", "notes")})
    else:
        _report(preview, members, files, out)


def _write(client: Client, preview: str, limit: int, out: Path) -> list[str]:
    out.mkdir(parents=True, exist_ok=True)
    files = []
    with client.stream(f"previews/{preview}/fixtures/", limit=limit) as response:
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


def _report(preview: dict[str, Any], members: list[dict[str, Any]], files: list[str], out: Path) -> None:
    if not preview["total"]:
        output.say("No item matches.")
        return
    columns = ("item_id", "tenant", "outcome", "reason")
    output.table([[member["id"][:8], *(member[key] for key in columns)] for member in members[:_SHOWN]], indent="  ")
    if len(members) > _SHOWN:
        output.say(f"  and {len(members) - _SHOWN:,} more; --json lists them")
    written = f"Wrote {counted(len(files), 'fixture')} to {out}." if files else "Wrote no file."
    output.say(f"The cohort is {counted(preview['total'], 'item')}. {written}")
    if files:
        output.say(f"Prove a fix:    papayya verify --fixtures {shlex.quote(str(out))}")
    output.say(f"Then re-drive:  papayya release --preview {preview['id']} --latest")
