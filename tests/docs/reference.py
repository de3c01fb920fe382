"""Writes docs/cli.md from the commands and docs/api.md from the OpenAPI schema: `make docs`."""

import inspect
import os
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
GENERATED = "<!-- `make docs` writes everything below this line. -->\n"


def commands(group=None, name="papayya"):
    """Every command that does something, by its whole name."""
    from papayya.cli.main import _build

    for word, command in sorted((group or _build("")).commands.items()):
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        elif not command.hidden:
            yield f"{name} {word}", command


def cli():
    parts = []
    for name, command in commands():
        words = re.sub(r"(?m)^([^`\n]*?: )(papayya .*)$", r"\1`\2`", inspect.cleandoc(command.help).replace("\b\n", ""))
        rows = [f"| `{_cell(flag)}` | {_cell(text)} |" for flag, text in _options(name, command) if flag != "--json"]
        table = "\n".join(["\n| Argument | Meaning |", "|---|---|", *rows, ""]) if rows else ""
        parts.append(f"\n## {name}\n\n{words}\n{table}")
    return "".join(parts)


def api():
    from drf_spectacular.generators import SchemaGenerator

    paths = SchemaGenerator().get_schema(public=True)["paths"]
    rows = [
        f"| `{method.upper()} {path}` | `{operation['x-key-scope']}` | {_summary(operation)} |"
        for path, operations in sorted(paths.items())
        for method, operation in operations.items()
    ]
    return "\n".join(["\n| Route | Scope | Does |", "|---|---|---|", *rows, ""])


def pages():
    """Each page's path, and what it should hold."""
    for name, write in (("cli.md", cli), ("api.md", api)):
        yield DOCS / name, (DOCS / name).read_text().partition(GENERATED)[0] + GENERATED + write()


def _options(name, command):
    context = command.context_class(command, info_name=name)
    return [record for parameter in command.params if (record := parameter.get_help_record(context))]


def _summary(operation):
    return _cell(operation["description"].partition("Key scope:")[0].partition("\n\n")[0])


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    for page, text in pages():
        page.write_text(text)
