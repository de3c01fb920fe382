from __future__ import annotations

import uuid
from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.text import counted

app = typer.Typer()


@app.callback()
def runs() -> None:
    """Stop a run that `papayya run` has started.

    Example: papayya runs cancel 5d0c6f0e-8a57-4c1b-9f43-2f1f6f3b7a10
    """


@app.command()
def cancel(
    id: Annotated[uuid.UUID, typer.Argument(metavar="RUN", help="The id that `papayya run` printed.")],
    as_json: output.Json = False,
) -> None:
    """Cancel the items that have not started, and refund their quota. Items that have started still finish.

    Example: papayya runs cancel 5d0c6f0e-8a57-4c1b-9f43-2f1f6f3b7a10
    """
    run = Client().post(f"runs/{id}/cancel/", resend=True)
    if as_json:
        output.emit({"run": run.pop("id"), **run})
    else:
        others = f"{sum(run['counts'].values()):,} had finished, and {run['running']:,} had started"
        output.say(f"Cancelled {run['cancelled']:,} of {counted(run['total'], 'item')}; {others}.")
