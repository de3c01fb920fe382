"""What a user's program can name, read from the running code. At a release, `make surface` writes it to released.txt.

A line of that file is a thing, a colon, and what the thing takes or has. `!` marks what a caller must give, and `1=` an
argument that may be given by position.
"""

import ast
import dataclasses
import inspect
import os
import re
import textwrap
import typing
from importlib.util import find_spec
from pathlib import Path

RELEASED = Path(__file__).with_name("released.txt")
MODULES = [f"papayya.{name}" for name in ("cli.main", "sdk.pytest_plugin", "site.celery", "site.settings", "site.wsgi")]
# What may stand for an id in a URL, the least restricted first.
IDS = ["a/b.c", "a.b", "00000000-0000-4000-8000-000000000000", "1"]


def released():
    lines = (line.rpartition(":") for line in RELEASED.read_text().splitlines())
    return {thing: set(parts.split()) for thing, _, parts in lines}


def current():
    found = [*_python(), *_commands(), *_api(), *_urls(), *_server(), *_pytest()]
    return {thing: set(parts) for thing, parts in found}


def breaks(old, new):
    """Each way in which a program written against `old` would fail against `new`."""
    for thing, had in old.items():
        has = _url_methods(thing.removeprefix("url ")) if thing.startswith("url ") else new.get(thing)
        if has is None:
            yield f"{thing} is gone"
            continue
        kept = {name for part in has for name in (part.rstrip("!"), re.sub(r"^\d+=|!$", "", part))}
        yield from (f"{thing} lost {part}" for part in sorted(had) if part.rstrip("!") not in kept)
        required = {re.sub(r"^\d+=", "", part) for part in had}
        for part in sorted(has):
            if part.endswith("!") and re.sub(r"^\d+=", "", part) not in required:
                yield f"{thing} now requires {part[:-1]}"


def _python():
    import papayya

    yield "modules", [name for name in MODULES if find_spec(name)]
    for name in papayya.__all__:
        value = getattr(papayya, name)
        yield f"python {name}()", _arguments(value)
        if inspect.isclass(value):
            members = {member for member in _members(value) if not member.startswith("_")}
            yield f"python {name}", members
            for member in members:
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield f"python {name}.{member}()", _arguments(method)


def _members(cls):
    yield from dir(cls)
    if dataclasses.is_dataclass(cls):
        yield from (field.name for field in dataclasses.fields(cls))
    for base in cls.__mro__:
        if base.__module__.startswith("papayya"):
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    yield from [node.attr] if ast.unparse(node.value) == "self" else []


def _arguments(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, 1):
        names = {
            each.POSITIONAL_ONLY: f"{position}=",
            each.POSITIONAL_OR_KEYWORD: f"{position}={each.name}",
            each.KEYWORD_ONLY: each.name,
        }
        if each.kind in names:
            yield names[each.kind] + "!" * (each.default is each.empty)
        elif each.kind is each.VAR_POSITIONAL:
            yield "*"
        else:
            yield from _options(function)


def _options(function):
    """The keys of `**options: Unpack[SomeTypedDict]`, which may be declared on an overload."""
    for form in [function, *typing.get_overloads(function)]:
        if named := re.search(r"Unpack\[(\w+)]", str(inspect.signature(form))):
            options = inspect.unwrap(form).__globals__[named[1]]
            yield from (key + "!" * (key in options.__required_keys__) for key in options.__annotations__)


def _commands(command=None, name="papayya"):
    from papayya.cli.main import _build

    command = command or _build("")
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    parts = []
    for each in command.params:
        names = [f"argument{arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        parts += [names[0] + "!" * each.required, *names[1:]]
        usage = (each.get_help_record(command.context_class(command)) or [""])[0]
        if choices := re.search(r"(?<=[<\[])[\w-]+(\|[\w-]+)+", usage):
            parts += [f"{names[0]}={choice}" for choice in choices[0].split("|")]
        parts += [f"{names[0]}..."] if each.multiple or each.nargs == -1 else []
    yield f"command {name}", parts
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")


def _api():
    from drf_spectacular.generators import SchemaGenerator

    schema = SchemaGenerator().get_schema(public=True)

    def fields(shape):
        if "$ref" in shape:
            return fields(schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]])
        if "items" in shape or "allOf" in shape:
            return fields(shape.get("items") or shape["allOf"][0])
        return [(key, inner, key in shape.get("required", ())) for key, inner in shape.get("properties", {}).items()]

    def keys(bodies, mark):
        for media in (media for body in bodies for media in body.get("content", {}).values()):
            for key, inner, required in fields(media.get("schema", {})):
                yield key + mark * required
                yield from (f"{key}.{name}" for name, _, _ in fields(inner))

    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            name = f"api {method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            parts = [f"?{each['name']}" + "!" * each.get("required", False) for each in query]
            yield name, [*parts, *keys([operation.get("requestBody", {})], "!")]
            if answer := [*keys((body for code, body in operation["responses"].items() if code < "300"), "")]:
                yield f"{name} answers", answer


def _urls(patterns=None, prefix=""):
    """A sample URL for each route, so that it does not matter how the route is declared."""
    from django.contrib.admindocs.views import simplify_regex
    from django.urls import get_resolver

    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern).removeprefix("^")
        if hasattr(each, "url_patterns"):
            yield from _urls(each.url_patterns, route)
            continue
        in_admin = route.startswith("admin/")
        if in_admin and (not each.name or each.name.endswith("_add") or each.name in ("view_on_site", "app_list")):
            continue  # Django's own redirects and fallbacks, and forms that refuse everyone
        for sample in IDS[in_admin:]:
            url = re.sub(r"<[^>]*>(?=.*<)", IDS[2], simplify_regex(route))
            url = re.sub(r"<[^>]*>", sample, url)
            if (methods := _url_methods(url)) is not None:
                yield f"url {url}", methods
                break


def _url_methods(url):
    """None unless a route of its own serves the URL: a catch-all that swallows part of it does not count."""
    from django.urls import Resolver404, resolve

    try:
        match = resolve(url)
    except Resolver404:
        return None
    if any(str(value) not in IDS for value in [*match.args, *match.captured_kwargs.values()]):
        return None
    view = getattr(match.func, "cls", None)
    methods = getattr(match.func, "actions", None) or dir(view)
    return {method.upper() for method in ("get", "post", "put", "patch", "delete") if method in methods}


def _server():
    from django.conf import settings
    from django.core.management import get_commands, load_command_class

    from papayya.site.celery import app

    app.loader.import_default_modules()
    yield from ((f"task {name}", _arguments(task.run)) for name, task in app.tasks.items() if name[:7] != "celery.")
    yield "queues", [queue.name for queue in app.conf.task_queues]
    for name, home in get_commands().items():
        if home in settings.OUR_APPS:
            usage = load_command_class(home, name).create_parser("manage.py", name).format_usage()
            yield f"manage {name}", re.findall(r"(?<![\w-])--[\w-]+", usage)


def _pytest():
    from papayya.sdk.pytest_plugin import pytest_addoption

    names = []

    class Parser:
        def getgroup(self, *args, **kwargs):
            return self

        def addoption(self, name, *args, **kwargs):
            names.append(name)

        addini = addoption

    pytest_addoption(Parser())
    yield "pytest", names


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    RELEASED.write_text(
        "".join(" ".join([f"{thing}:", *sorted(has)]) + "\n" for thing, has in sorted(current().items()))
    )
