from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.cli.listing import list_items
from papayya.cli.selection import Selection, selecting
from papayya.core import money
from papayya.core.record import error_of, output_of
from papayya.core.text import clip

app = typer.Typer()
_VALUE_CHARS = 600


@app.callback()
def items() -> None:
    """Look at recorded items.

    Example: papayya items show 9c21e8b4
    """


@app.command("list")
@selecting
def list_selected(
    selection: Selection,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most items to show.")] = 100,
    as_json: output.Json = False,
) -> None:
    """Show the items that `pull` would take, newest first. Nothing is saved.

    Example: papayya items list --where 'output:~"as an ai" tag.env:prod'
    """
    list_items("items/", selection, limit, as_json=as_json, none="No item matches.")


@app.command()
def show(
    id: Annotated[str, typer.Argument(help="Papayya's id, a unique prefix of it, or your item_id.")],
    as_json: output.Json = False,
) -> None:
    """Show one item: its input, output and steps.

    Example: papayya items show co_41
    """
    item = Client().get(f"items/{in_path(id)}/")
    if as_json:
        output.emit(item)
        return
    keys = ("id", "item_id", "agent", "version", "tenant", "state", "outcome", "reason", "triage", "replayed_from")
    rows = [[key, item[key]] for key in (*keys, "created_at") if item[key]]
    output.table([*rows, ["estimated cost", money.shown(item["cost_usd"], item["unpriced"])]])
    if not (record := item["record"]):
        return
    output.say()
    output.say(f"input   {_value(record.get('input'))}  ({record['input_source']})")
    error = error_of(record)
    output.say(
        f"error   {error['type']}: {error.get('message', '')}" if error else f"output  {_value(output_of(record))}"
    )
    output.say()
    steps = [
        [facts["label"], facts["outcome"], facts["reason"], _milliseconds(step), facts["model"], facts["output_tokens"]]
        for step, facts in zip(record["steps"], item["steps"], strict=False)
    ]
    output.table([["STEP", "OUTCOME", "REASON", "MS", "MODEL", "TOKENS OUT"], *steps])


def _value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    rest = f" ({len(text):,} characters; --json has them all)" if len(text) > _VALUE_CHARS else ""
    return clip(text, _VALUE_CHARS) + rest


def _milliseconds(step: dict[str, Any]) -> str | None:
    return f"{step['duration_ms']:,.1f}" if "duration_ms" in step else None
