from __future__ import annotations

import time
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.sdk import config
from papayya.sdk.recording.trace import moment
from papayya.sdk.sending.delivery import Courier, Later
from papayya.sdk.sending.spool import ITEMS, LOST, SIGNALS, Entry, Spool

app = typer.Typer(help="Records that could not be sent yet.\n\nExample: papayya spool status")
_TURN_SECONDS = 60  # how long to wait for another process that is sending


@app.command()
def status(as_json: output.Json = False) -> None:
    """Show what waits in the spool: PAPAYYA_SPOOL_DIR, or `spool` in PAPAYYA_HOME.

    Example: papayya spool status
    """
    held = _held(Spool(config.connection()))
    if as_json:
        output.emit(held)
    elif not held["oldest"]:
        output.say(f"The spool, {held['folder']}, is empty.")
    else:
        output.say(f"The spool, {held['folder']}, holds {_both(held)}; the oldest is from {held['oldest']}.")
        output.say(f"It takes {held['bytes'] / limits.MIB:,.1f} of {held['capacity_bytes'] / limits.MIB:,g} MiB.")
        if held[LOST]:
            output.say(f"{counted(held[LOST], 'record')} had to be dropped. The next flush tells the server.")
        output.say("Send it with: papayya spool flush")
        _say_other_keys(held)


@app.command()
def flush(
    any_key: Annotated[
        bool, typer.Option("--any-key", help="Also send records made with other API keys, to this key's project.")
    ] = False,
    as_json: output.Json = False,
) -> int:
    """Send what waits in the spool. Nothing is removed until the server has answered for it.

    Example: papayya spool flush
    """
    connection = config.connection()
    if connection is None:
        raise Refused("There is no server to send to. Set PAPAYYA_BASE_URL and PAPAYYA_API_KEY, or run `papayya up`.")
    spool, courier, problem = Spool(connection), Courier(connection), None
    deadline = time.monotonic() + _TURN_SECONDS
    try:
        while not courier.drain(spool, any_key=any_key):
            if time.monotonic() > deadline:
                problem = "Another process is sending the spool. Let it finish."
                break
            time.sleep(0.1)
    except Later as error:
        problem = f"{connection.base_url} is not taking records ({error}). Flush again once that is put right."
    sent, refused, left = (
        {kind: courier.delivered[kind] for kind in (ITEMS, SIGNALS)},
        courier.take_refused(),
        _held(spool),
    )
    ok = not (problem or refused or any(left["other_keys"].values()))
    if problem:
        output.note(problem)
    if as_json:
        held = {"remaining": {kind: left[kind] for kind in (ITEMS, SIGNALS)}, "other_keys": left["other_keys"]}
        output.emit({"ok": ok, "sent": sent, "refused": refused, **held})
    else:
        output.say(f"Sent {_both(sent)}." + (f" The server refused {refused:,}." if refused else ""))
        if left["oldest"]:
            output.say(f"The spool still holds {_both(left)}.")
            _say_other_keys(left)
    return 0 if ok else 1


def _say_other_keys(held: dict[str, Any]) -> None:
    if any(held["other_keys"].values()):
        output.say(
            f"Of these, {_both(held['other_keys'])} were recorded with another API key, and wait for it. "
            "If this key has replaced that one, send them with: papayya spool flush --any-key"
        )


def _counts(entries: list[Entry]) -> dict[str, int]:
    return {kind: sum(entry.messages for entry in entries if entry.kind == kind) for kind in (ITEMS, SIGNALS, LOST)}


def _held(spool: Spool) -> dict[str, Any]:
    entries = spool.entries()
    return {
        "folder": str(spool.folder),
        **_counts(entries),
        "other_keys": _counts([entry for entry in entries if not spool.is_own(entry)]),
        "bytes": sum(entry.size for entry in entries),
        "capacity_bytes": spool.capacity,
        "oldest": moment(int(entries[0].written)) if entries else None,
    }


def _both(counts: dict[str, Any]) -> str:
    return f"{counted(counts[ITEMS], 'item')} and {counted(counts[SIGNALS], 'signal')}"
