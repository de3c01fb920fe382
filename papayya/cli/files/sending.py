"""Checked rows on their way to a route that knows a row which it has already."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files.spool import Batch
from papayya.core.errors import Refused
from papayya.core.text import counted


class Load(Protocol):
    """What is to be sent, as `Checked` has it."""

    good: int

    def batches(self) -> Iterator[Batch]: ...

    def place(self, line: int) -> str: ...


def post(client: Client, path: str, body: str) -> Any:
    content = [body.encode()]
    headers = {"Content-Type": "application/json", "Content-Length": str(len(content[0]))}
    try:
        return client.request("POST", path, content=content, headers=headers, resend=True)
    finally:
        content.clear()  # httpx holds a request in a cycle, and large bodies would pile up until it is collected


def send(
    client: Client, checked: Load, path: str, opening: str, as_json: bool, noun: str = "row"
) -> Iterator[tuple[Batch, Any]]:
    """Each batch with its receipt. One is in flight at a time, which keeps the file's order."""
    sent = 0
    try:
        with output.progress("Sending", checked.good) as done:
            for batch in checked.batches():
                receipt = post(client, path, f"{opening}{batch.json}}}")
                for rejection in receipt["rejected"]:
                    output.note(f"Rejected {checked.place(batch.lines[rejection['index']])}: {rejection['message']}")
                yield batch, receipt
                done(sent := sent + len(batch.lines))
    except (Refused, KeyboardInterrupt) as error:
        rest = (
            f"Stopped after {sent:,} of {counted(checked.good, noun)}. "
            "Run the same command again to load the rest; nothing is stored twice."
        )
        if not isinstance(error, Refused):
            output.note(rest)
            raise
        if not sent:
            raise
        output.refusal(Refused(f"{error.message} {rest}", code=error.code, sent=sent), as_json)
        raise typer.Exit(1) from None  # not 2, which says that nothing changed
