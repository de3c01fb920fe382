"""What makes two calls the same call: their named arguments, and a digest of the code that would make them.

The digest covers the function's source and what it reaches in the user's own code: helpers, classes and constants,
where prompts live. It ignores comments, layout and decorators, and values that describe a machine rather than a call.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Set
from string import Template
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from papayya import sdk
from papayya.core import credentials, values
from papayya.core.jsontext import TAG
from papayya.sdk.recording.recorded import input_digest

_LIBRARIES = (sysconfig.get_path("stdlib"), os.path.dirname(sdk.__file__) + os.sep, "<frozen")
_SETTING_NAME = re.compile(r"(^|_)(url|uri|host|port|endpoint|dsn|path|dir|file|log|timeout|region)$", re.I)
_CREDENTIAL = re.compile(
    r"(api_?key|password|secret|(access|auth|bearer)_token)(s|(access)?key|token|hash|string|value)?(?![a-z])"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SERVER = re.compile(r"base_url|api_base|endpoint", re.I)
_ADDRESS = re.compile(r"(\w+://|/|[A-Za-z]:\\)\S*\Z")
_DATA = (int, float, bool, tuple, list, dict, set, frozenset, MappingProxyType)
_OF_THE_PROCESS = {"dict", "list", "set", "time", "monotonic", "perf_counter", "getpid", "cpu_count"}
_MOST_REMEMBERED = 2_000
_remembered: dict[tuple[int, ...], tuple[str, Any]] = {}


def named_arguments(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments by parameter name, without `self`, `run` and credentials."""
    target, owner, args, kwargs = opened(fn, args, kwargs)
    code = getattr(target, "__code__", None)
    names = code.co_varnames[owner is not None : code.co_argcount] if type(code) is CodeType else ()
    named = dict(zip(names, args, strict=False))
    if len(args) > len(names):
        named["*args"] = list(args[len(names) :])
    if names and names[0] in ("self", "cls"):
        named.pop(names[0], None)
    named = {name: value for name, value in (named | kwargs).items() if type(value).__module__ != "papayya.sdk.run"}
    for name in [name for name, value in named.items() if _is_credential(name, value)]:
        credentials.remember(named[name])
        named[name] = credentials.LEFT_OUT
    return named


def _is_credential(name: str, value: Any) -> bool:
    return _are_http_headers(value) if name.lower() in ("headers", "extra_headers") else _names_a_credential(name)


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def _names_a_credential(name: str) -> bool:
    return _CREDENTIAL.search(_HUMP.sub("_", name).lower()) is not None


def _are_http_headers(value: Any) -> bool:
    """A mapping, or pairs or lines of which one holds a secret. Anything else may be the headers of a table."""
    if issubclass(type(value), Mapping):
        return True
    for entry in value if type(value) in (list, tuple) else _text(value).splitlines():
        parts = entry if type(entry) in (list, tuple) else _text(entry).split(":", 1)
        if len(parts) == 2 and values.SECRET_NAME.search(_text(parts[0]).replace("-", "_")):
            return True
    return False


def _text(value: Any) -> str:
    return value if type(value) is str else value.decode("latin-1") if type(value) is bytes else ""


def of(fn: Any, args: tuple[Any, ...], namespace: Mapping[str, Any], *, with_keys: bool = False) -> str:
    """The digest of `fn`. `namespace` is that of the agent, whose package is the user's wherever it is installed.

    `with_keys` counts the credentials inside captured values, as the digests in older records do.
    """
    target, owner, _, _ = opened(fn, (), {})
    if (
        type(target) is not FunctionType
        and type(call := inspect.getattr_static(target, "__call__", None)) is FunctionType
    ):
        target, owner = call, target
    package = str(namespace.get("__name__", "")).partition(".")[0]
    if type(target) is not FunctionType or not is_users(target.__code__.co_filename, target.__module__, package):
        return digest_of([getattr(target, "__qualname__", type(target).__qualname__)])
    if owner is None and args and target.__code__.co_varnames[:1] in (("self",), ("cls",)):
        owner = args[0]  # a method that was decorated in its class
    try:
        cls = owner if owner is None or isinstance(owner, type) else type(owner)
        key = (id(target.__code__), id(target.__globals__), id(cls))
        if key not in _remembered:
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            digest = digest_of(sorted(set(Reach(package).function(target, cls))))
            _remembered[key] = (digest, (target.__code__, target.__globals__, cls))  # held, so ids stay theirs
        captured = list(_captured(target, owner, package, with_keys))
        return digest_of([_remembered[key][0], *captured]) if captured else _remembered[key][0]
    except Exception:  # it then matches only another that could not be read
        return "unread"


def opened(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, tuple[Any, ...], dict[str, Any]]:
    owner = None
    for _ in range(20):
        if type(fn) is functools.partial:
            fn, args, kwargs = fn.func, fn.args + args, fn.keywords | kwargs
        elif type(fn) is MethodType:
            fn, owner = fn.__func__, fn.__self__
        elif (inner := attributes_of(fn).get("__wrapped__")) is not None:
            fn = inner
        else:
            break
    return fn, owner, args, kwargs


def attributes_of(value: Any) -> Mapping[str, Any]:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _captured(fn: FunctionType, owner: Any, package: str, with_keys: bool) -> Iterator[str]:
    """What a closure or an instance holds is as much the call's input as its arguments are."""
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            value = cell.cell_contents
            if type(value) is FunctionType:
                if is_users((inner := opened(value, (), {})[0]).__code__.co_filename, inner.__module__, package):
                    yield digest_of([_source(inner.__code__)])
            elif not _is_credential(name, value) and not _SERVER.search(name):
                yield f"{name}={input_digest(values.encode(value, with_keys=with_keys)[0], with_keys=with_keys)}"
    if owner is not None:
        yield from _texts(owner, names_in(fn.__code__))


def _texts(instance: Any, names: Set[str]) -> Iterator[str]:
    held = attributes_of(instance)
    for name in sorted(names & held.keys()):
        if type(held[name]) is str and not is_setting(name, held[name]):
            yield f"{name}={held[name]}"


def file_of(cls: type) -> str:
    return getattr(sys.modules.get(cls.__module__), "__file__", None) or "<frozen>"


class Reach:
    """Yields a line for each piece of the user's code and data that a function can reach by name."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.seen: set[int] = set()

    def function(self, fn: FunctionType, cls: Any = None) -> Iterator[str]:
        code = fn.__code__
        if id(code) in self.seen or not is_users(code.co_filename, fn.__module__, self.package):
            return
        self.seen.add(id(code))
        yield self.source(code)
        names = names_in(code)
        for node in definitions(code):  # defaults, such as `system=PROMPT`, are evaluated outside the function
            for default in (*node.args.defaults, *filter(None, node.args.kw_defaults)):
                names |= {part.id for part in ast.walk(default) if isinstance(part, ast.Name)}
        yield from self.scope(fn.__globals__, names)
        yield from self.members(cls, names)

    def source(self, code: CodeType) -> str:
        return _source(code)

    def members(self, cls: Any, names: Set[str]) -> Iterator[str]:
        for base in getattr(cls, "__mro__", ())[:-1]:
            for name in sorted(names & vars(base).keys()):
                yield from self.value(name, vars(base)[name], {}, names, cls)

    def scope(self, scope: Mapping[str, Any], names: Set[str]) -> Iterator[str]:
        for name in sorted(names & scope.keys()):
            yield from self.value(name, scope[name], scope, names)

    def value(self, name: str, value: Any, scope: Mapping[str, Any], names: Set[str], cls: Any = None) -> Iterator[str]:
        kind = type(value)
        if kind is ModuleType:
            file = vars(value).get("__file__")
            if file and id(value) not in self.seen and is_users(file, value.__name__, self.package):
                self.seen.add(id(value))
                yield from self.scope(vars(value), names)
                self.seen.discard(id(value))
        elif issubclass(kind, type):
            yield from self.cls(value)
        elif callable(value) or kind in (staticmethod, classmethod):
            target = opened(value.__func__ if kind in (staticmethod, classmethod) else value, (), {})[0]
            if type(target) is FunctionType:
                yield from self.function(target, cls)
        elif name.startswith("__") or is_setting(name, value):
            return
        elif kind is str or kind is Template:
            yield f"{name}={value if kind is str else value.template}"
        elif kind in _DATA:
            # As written, where it is: a counter or a cache has a different value every time.
            statements = assignments(scope.get("__file__") or "", name)
            if statements and id(statements[0]) not in self.seen:
                self.seen.add(id(statements[0]))
                yield from map(spelt, statements)
                yield from self.scope(scope, {n.id for s in statements for n in ast.walk(s) if isinstance(n, ast.Name)})
            if name.isupper() and (not statements or any(map(_is_computed, statements))):
                yield f"{name}={input_digest(_portable(values.encode(value, with_keys=True)[0]), with_keys=True)}"
        elif scope and is_users(file_of(kind), kind.__module__, self.package):  # such as `settings.PROMPT`
            yield from _texts(value, names)
            yield from self.members(kind, names)

    def cls(self, cls: type) -> Iterator[str]:
        module = inspect.getmodule(cls)
        file = getattr(module, "__file__", None)
        if not module or not file or id(cls) in self.seen or not is_users(file, cls.__module__, self.package):
            return
        self.seen.add(id(cls))
        for node in _nodes(file):
            if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
                yield spelt(node)
                yield from self.scope(vars(module), {part.id for part in ast.walk(node) if isinstance(part, ast.Name)})


def is_users(file: str, module: str | None, package: str) -> bool:
    if package and (module or "").partition(".")[0] == package:
        return True
    return not (file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file)


def is_setting(name: str, value: Any) -> bool:
    if _SETTING_NAME.search(name) or (values.SECRET_NAME.search(name) and not (type(value) is str and " " in value)):
        return True
    return type(value) is str and _ADDRESS.match(value) is not None


def _is_computed(statement: Any) -> bool:
    """Whether the source hides the value, as when a file is read. An empty cache or a clock is no such value."""
    match statement.value:
        case None:
            return False
        case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [], []) if called in _OF_THE_PROCESS:
            return False
    return any(
        isinstance(node, ast.Call | ast.Attribute) or (isinstance(node, ast.Name) and not node.id.isupper())
        for node in ast.walk(statement.value)
    )


def _portable(encoded: Any, name: str = "") -> Any:
    """Without what differs between machines: settings, and objects such as a client or a logger."""
    if type(encoded) is list:
        return [_portable(child, name) for child in encoded]
    if type(encoded) is dict:
        if encoded.get(TAG) == "lossy" or _is_credential(name, encoded):
            return None
        return {key: _portable(child, key) for key, child in encoded.items()}
    is_prose = type(encoded) is str and " " in encoded  # a prompt, even under a key such as "summarize_file"
    return None if not is_prose and is_setting(name, encoded) else encoded


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def names_in(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(names_in(c) for c in code.co_consts if type(c) is CodeType))


def _source(code: CodeType) -> str:
    if nodes := definitions(code):
        return "".join(spelt([node.args, node.body]) for node in nodes)
    constants = [_source(c) if type(c) is CodeType else values.encode(c)[0] for c in code.co_consts]
    return repr((code.co_names, constants))  # there is no file: a notebook, or bytecode alone


def definitions(code: CodeType) -> list[Any]:
    return _functions(code.co_filename, _stamp(code.co_filename)).get((code.co_name, code.co_firstlineno), [])


@functools.lru_cache(maxsize=32)
def _functions(file: str, stamp: Any) -> dict[tuple[str, int], list[Any]]:
    found: dict[tuple[str, int], list[Any]] = {}
    for node in _nodes(file):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[node.name, min(part.lineno for part in (node, *node.decorator_list))] = [node]
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def assignments(file: str, name: str) -> list[ast.stmt]:
    return [
        node
        for node in _parsed(file, _stamp(file)).body
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(target))
    ]


def _nodes(file: str) -> Iterator[ast.AST]:
    return ast.walk(_parsed(file, _stamp(file)))


def _stamp(file: str) -> Any:
    try:
        found = os.stat(file)
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_size


@functools.lru_cache(maxsize=32)
def _parsed(file: str, stamp: Any) -> ast.Module:
    try:
        with open(file, "rb") as source:
            return ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def spelt(node: Any) -> str:
    """As `ast.dump`, but the same on every version of Python: parts that are empty are left out."""
    if isinstance(node, list):
        return f"[{','.join(filter(None, map(spelt, node)))}]"
    if isinstance(node, ast.Constant):
        return "" if node.value == "" else ascii(node.value)
    if not isinstance(node, ast.AST):
        return str(node)
    hints = ("annotation",) if isinstance(node, ast.arg) else ()  # those of a class are its schema
    parts = (f"{name}={spelt(part)}" for name, part in ast.iter_fields(node) if part and name not in hints)
    return f"{type(node).__name__}({','.join(parts)})"


def digest_of(parts: list[str]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
