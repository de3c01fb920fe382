from __future__ import annotations

from typing import Annotated

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path

app = typer.Typer(help="The rate card behind cost estimates.\n\nExample: papayya rates list")
Model = Annotated[str, typer.Argument(help="The model's name as items record it. This covers its dated snapshots too.")]
_COLUMNS = ("model", "input", "output", "cached_input", "cache_write")
_REPRICING = "Stored items are being repriced; releases keep their figures."


@app.command("list")
def list_rates(as_json: output.Json = False) -> None:
    """Show the rate card, in dollars for a million tokens.

    Example: papayya rates list --json
    """
    client = Client()
    rates, repricing = list(client.each("rates/")), client.get("project/")["repricing"]
    if as_json:
        output.emit({"rates": rates, "repricing": repricing})
        return
    if rates:
        output.table([[name.upper() for name in _COLUMNS], *([rate[name] for name in _COLUMNS] for rate in rates)])
    output.say(
        "Rates are dollars for a million tokens. A model with no line is estimated from its list price, if known."
    )
    if repricing:
        output.note(_REPRICING)


@app.command("set")
def set_rate(
    model: Model,
    input: Annotated[str, typer.Option(metavar="USD", help="The price of a million input tokens.")],
    answer: Annotated[str, typer.Option("--output", metavar="USD", help="The price of a million output tokens.")],
    cached_input: Annotated[
        str | None, typer.Option(metavar="USD", help="The price of a million tokens read from cache, if not --input.")
    ] = None,
    cache_write: Annotated[
        str | None, typer.Option(metavar="USD", help="The price of a million tokens written to cache, if not --input.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Add or replace a model's prices.

    Example: papayya rates set house-model --input 3 --output 15 --cached-input 0.30
    """
    prices = [price and price.strip().removeprefix("$") for price in (input, answer, cached_input, cache_write)]
    rate = Client().post("rates/", dict(zip(_COLUMNS, [model, *prices], strict=True)), resend=True)
    if as_json:
        output.emit(rate)
    else:
        output.say(f"Set the rate of {model}. {_REPRICING}")


@app.command()
def remove(model: Model, as_json: output.Json = False) -> None:
    """Remove a model's prices.

    Example: papayya rates remove house-model
    """
    Client().send("DELETE", f"rates/{in_path(model)}/")
    if as_json:
        output.emit({"removed": model})
    else:
        output.say(f"Removed the rate of {model}. {_REPRICING}")
