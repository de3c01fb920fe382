"""Exit 0: good. 1: it ran, and found something wrong. 2: refused or misused, and nothing changed."""

from __future__ import annotations

import importlib
import importlib.util
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

import typer

from papayya import __version__
from papayya.cli import commands, output
from papayya.core.errors import Refused

_SERVERS_OWN = ("demo", "manage", "up")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    as_json = "--json" in arguments
    try:
        if (code := _plainly(arguments)) is None:
            code = _build(arguments[0] if arguments else "")(arguments or ["--help"], "papayya", standalone_mode=False)
    except Refused as error:
        output.refusal(error, as_json)
        return 2
    except (KeyboardInterrupt, typer.Abort):
        output.note("Interrupted.")
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        output.refusal(Refused(f"{where}{error.strerror or error}. Check the path and try again.", code="io"), as_json)
        return 2
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer does not export the class of its usage errors
            raise
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        output.refusal(Refused(f"{error.format_message()}{hint}", code="usage"), as_json)
        return 2
    return code if isinstance(code, int) else 0


def _plainly(arguments: list[str]) -> int | None:
    """`audit` is run in loops and hooks, so its commonest form does not wait for typer's parser."""
    if arguments[:1] != ["audit"]:
        return None
    from papayya.cli.commands.audit.command import plainly

    return plainly(arguments[1:])


def _build(wanted: str) -> typer.core.TyperGroup:
    root = typer.Typer(add_completion=False, rich_markup_mode=None)
    root.callback()(_root)
    modules = {
        module.name.rstrip("_"): f"{module.name}.command" if module.ispkg else module.name
        for module in pkgutil.iter_modules(commands.__path__)
    }
    for name in [wanted] if wanted in modules else sorted(modules):
        if name in _SERVERS_OWN and importlib.util.find_spec("papayya.site") is None:
            _add_absent(root, name)
            continue
        app = importlib.import_module(f"{commands.__name__}.{modules[name]}").app
        if len(app.registered_commands) == 1 and app.registered_callback is None:
            app.registered_commands[0].name = name
            root.registered_commands += app.registered_commands
        else:
            root.add_typer(app, name=name)
    return typer.main.get_group(root)


def _add_absent(root: typer.Typer, name: str) -> None:
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}

    @root.command(name, help="Needs the full install.", add_help_option=False, context_settings=settings)
    def absent() -> None:
        raise Refused(
            f"`papayya {name}` needs the server, and this is papayya-sdk, which leaves it out. "
            "Install the whole of Papayya in an environment of its own: `pip install .` in its checkout.",
            code="sdk_only",
        )


def _show_version(asked: bool) -> None:
    if asked:
        output.say(f"papayya {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Print the version."),
) -> None:
    """Find the items that went wrong, prove a fix offline, and re-drive exactly those.

    Example: papayya demo
    """
