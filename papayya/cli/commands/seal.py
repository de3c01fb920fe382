from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.commands.audit import sealed
from papayya.core.errors import Refused
from papayya.core.text import counted, suggestion
from papayya.evidence.format.folder import Folder
from papayya.evidence.sealing import Sealed

app = typer.Typer()


@app.command()
def seal(
    item: Annotated[str, typer.Argument(metavar="ITEM", help="Papayya's id or a prefix of it, or your item_id.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty directory for the run's files.")],
    pin: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATH", help="Where a pinned corpus or index is, if it has moved.")
    ] = None,
    upload: sealed.Upload = False,
    as_json: output.Json = False,
) -> None:
    """Write an item as a sealed run: evidence that can be audited and replayed without a server.

    Example: papayya seal co_41 --out ./sealed/co_41
    """
    found = Client().get(f"items/{in_path(item)}/")
    run = Sealed(found["record"] if found["state"] == "finished" else None)
    places = dict(run.pinned_at)
    for given in pin or ():
        name, _, place = given.partition("=")
        if name not in places or not place:
            known = suggestion(name, places.keys() - {name}) or f" The item's pins: {', '.join(places) or 'none'}."
            raise Refused(f'--pin takes NAME=PATH for a pin of the item, not "{given}".{known}')
        places[name] = place
    run.write(out, lambda name, path, _: Path(places[name], path if run.pins[name]["folder"] else "").expanduser())
    result = {
        "path": str(out),
        "item": found["id"],
        "run_id": run.run_id,
        "fingerprint": run.fingerprint,
        "manifest_digest": run.manifest_digest,
        "files": sorted(run.hashes),
    }
    if upload:
        result["url"] = sealed.upload(Folder(out))["url"]
    if as_json:
        output.emit(result)
        return
    output.say(f"Sealed {found['item_id'] or found['id']} into {out}: {counted(len(run.hashes), 'file')}.")
    for key in ("run_id", "fingerprint", "manifest_digest", "url"):
        if key in result:
            output.say(f"  {key.replace('_', ' '):<15}  {result[key]}")
