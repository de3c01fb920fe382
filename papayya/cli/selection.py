"""The flags that select items, shared by every command that takes a SELECTION."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Selection = dict[str, Any]


def _text(flag: str, metavar: str, help: str) -> tuple[Any, Any]:
    return Annotated[str | None, typer.Option(flag, metavar=metavar, help=help)], None


def _switch(flag: str, help: str) -> tuple[Any, Any]:
    return Annotated[bool, typer.Option(flag, help=help)], False


_FLAGS = {
    "agent": _text("--agent", "NAME", "Only this agent's items."),
    "tenant": _text("--tenant", "NAME", "Only this tenant's items."),
    "run": _text("--run", "ID", "Only the items of this run."),
    "version": _text("--version", "NAME", "Only items that ran on this version."),
    "model": _text("--model", "NAME", "Only items that this model answered."),
    "reason": _text("--reason", "REASON", "Only items graded with this reason."),
    "ids_from": _text("--ids-from", "FILE", "Only the items in this file: our ids or yours, one a line."),
    "since": _text("--since", "TIME", "From this time on: 2026-08-01, 2026-08-01T14:30+02:00, 24h. No zone is UTC."),
    "until": _text("--until", "TIME", "Up to, and not including, this time."),
    "outcome": _text("--outcome", "WORD", "not_ok (the default), any, ok, degraded or failed."),
    "include_triaged": _switch("--include-triaged", "Admit acknowledged, dismissed and replayed items."),
    "flagged": _switch("--flagged", "Only items that someone called bad or corrected."),
    "probe": _text("--probe", "ID", "The items of a proposal that `pull --like` made."),
    "drift_episode": _text("--drift-episode", "ID", "The items that moved in an episode of `drift list`."),
    "preview": _text("--preview", "ID", "The members of a preview that `pull` saved."),
}


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the selection flags in place of its first parameter, which receives them as the API's terms."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        terms = {name: value for name in _FLAGS if (value := arguments.pop(name)) not in (None, False)}
        if "ids_from" in terms:
            from papayya.cli.files.ids import read_ids  # the file readers are slow to load

            terms["ids"] = read_ids(Path(terms.pop("ids_from")))
        command(terms, **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    parameters = [inspect.Parameter(n, keyword, annotation=kind, default=unset) for n, (kind, unset) in _FLAGS.items()]
    parameters += [parameter.replace(kind=keyword) for parameter in own]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
