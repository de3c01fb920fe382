"""The flags that select items, shared by every command that takes a SELECTION."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.core.errors import Refused
from papayya.core.terms import TERMS, Term
from papayya.core.text import flag_of

Selection = dict[str, Any]
AllowedAnswers = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="An answer that is right, though unlike the healthy ones: N/A, output.total:0."),
]


def _option(name: str, term: Term) -> inspect.Parameter:
    metavar, help = term.kind.upper(), term.help
    if term.kind == "ids":
        metavar, help = "FILE", "Only the items in this file: our ids or yours, one a line."
    annotation: Any = Annotated[str | None, typer.Option(flag_of(name), metavar=metavar, help=help)]
    if term.kind == "switch":
        annotation = Annotated[bool, typer.Option(flag_of(name), help=help)]
    default = False if term.kind == "switch" else None
    return inspect.Parameter(f"term_{name}", inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the selection flags in place of its first parameter, which receives them as the API's terms."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        terms = {name: value for name in TERMS if (value := arguments.pop(f"term_{name}")) not in (None, False)}
        if "ids" in terms:
            from papayya.cli.files.ids import read_ids  # the file readers are slow to load

            terms["ids"] = read_ids(Path(terms["ids"]))
        command(terms, **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    parameters = [_option(name, term) for name, term in TERMS.items()]
    parameters += [parameter.replace(kind=keyword) for parameter in own]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def share_of(text: str, flag: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise Refused(f"{flag} takes a share from 0% to 100%, such as 80% or 0.8.")
    return number / 100 if "%" in text or number > 1 else number
