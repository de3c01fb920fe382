"""A digest of the objects that a call is given or reaches: a schema class, a tool function, a prompt, a chain.

A recorded input holds little more than their names, and `fingerprint` stops at a library's objects. This digest is kept
beside that one, so that recordings which lack it still match as they did.
"""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Iterator, Mapping, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args, get_origin

from papayya.core import values
from papayya.sdk.recording import fingerprint
from papayya.sdk.recording.fingerprint import Reach, attributes_of, file_of, is_setting, is_users

_MOST_PARTS, _DEEPEST = 5_000, 12
_PLAIN = (str, bytes, int, float, bool, type(None))
_DATA = frozenset((*_PLAIN, dict, list))
_remembered: dict[tuple[Any, ...], tuple[frozenset[str], Any, Any]] = {}
_OF_THE_CLIENT = ("max_retries", "http_client", "verbose", "callbacks")


def digest(
    fn: Any, args: tuple[Any, ...], named: Mapping[str, Any], inexact: bool, namespace: Mapping[str, Any]
) -> str:
    """Empty when there is no such object. `inexact` says that some `named` argument could not be recorded exactly."""
    package = _package(namespace)
    target, owner, _, _ = fingerprint.opened(fn, (), {})
    try:
        lines, near = frozenset[str](), {}
        if type(target) is FunctionType:
            code = target.__code__
            owner = args[0] if owner is None and args and code.co_varnames[:1] == ("self",) else owner
            lines = _reached(_Objects, target, package)
            for value in named.values():
                kind: type = type(value)
                lines = lines if kind in _DATA else lines | _members_used(kind, code, package)
            if target.__closure__:
                near = dict(zip(code.co_freevars, (cell.cell_contents for cell in target.__closure__), strict=True))
            if owner is not None:
                near |= {name: part for name, part in attributes_of(owner).items() if name in code.co_names}
        if inexact or near or owner is not None:
            objects = _Objects(package)
            given = {name: value for name, value in named.items() if inexact and values.encode(value)[1]}
            given |= {name: v for name, v in (near | {"self": owner}).items() if objects.is_a_librarys_model(v)}
            lines = lines.union(objects.held(given, "", _DEEPEST))
        return _digest_of(lines)
    except Exception:  # it then matches only another that could not be read
        return "unread"


@functools.lru_cache(maxsize=256)
def _digest_of(lines: frozenset[str]) -> str:
    return fingerprint.digest_of(sorted(lines)) if lines else ""


@functools.lru_cache(maxsize=_MOST_PARTS)
def _members_used(kind: type, code: CodeType, package: str) -> frozenset[str]:
    """What a function uses of its argument's class, such as a prompt's `render` method."""
    if not is_users(file_of(kind), kind.__module__, package):
        return frozenset()
    return frozenset(Reach(package).members(kind, fingerprint.names_in(code)))


def of_tool(fn: Any, namespace: Mapping[str, Any]) -> str:
    """A digest of a tool's code and prose, with any agent or chain that it runs. Empty for a library's own tool."""
    target = fingerprint.opened(fn, (), {})[0]
    try:
        return _digest_of(_reached(_Tool, target, _package(namespace))) if type(target) is FunctionType else ""
    except Exception:
        return "unread"


def _package(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__", "")).partition(".")[0]


def _reached(reader: type[_Objects], fn: FunctionType, package: str) -> frozenset[str]:
    key = (reader, id(fn.__code__), id(fn.__globals__))
    if (found := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_PARTS:
            _remembered.clear()
        lines = frozenset(reader(package).function(fn))
        if reader is _Objects:
            lines -= set(Reach(package).function(fn))  # those are in the step's fingerprint
        found = _remembered[key] = (lines, fn.__code__, fn.__globals__)  # held, so that their ids stay their own
    return found[0]


class _Objects(Reach):
    parts = 0

    def value(self, name: str, value: Any, scope: Mapping[str, Any], names: Set[str], cls: Any = None) -> Iterator[str]:
        yield from super().value(name, value, scope, names, cls)
        if self._is_a_librarys(value) and not is_setting(name, value):
            yield from self._assigned(name, scope)
            if self.is_a_librarys_model(value):
                yield from self.held(value, name, _DEEPEST)

    def _assigned(self, name: str, scope: Mapping[str, Any]) -> Iterator[str]:
        """The statements that made the object, and what they name, without addresses and keys."""
        for statement in fingerprint.assignments(scope.get("__file__") or "", name):
            if id(statement) not in self.seen:
                self.seen.add(id(statement))
                kept = _WithoutSettings().visit(copy.deepcopy(statement))
                yield fingerprint.spelt(kept)
                yield from self.scope(scope, {node.id for node in ast.walk(kept) if isinstance(node, ast.Name)})

    def held(self, value: Any, path: str, levels: int) -> Iterator[str]:
        """The prose, and the user's own classes and functions, inside a value."""
        kind = type(value)
        self.parts += 1
        if kind is str and (" " in value or "{" in value):
            yield f"{path}={value}"
        if kind in _PLAIN or kind is ModuleType or not levels or self.parts > _MOST_PARTS:
            return
        if get_origin(value) is not None:  # such as `list[Invoice]`
            yield from self.held([get_origin(value), *get_args(value)], path, levels - 1)
        elif issubclass(kind, type):
            yield f"{path}={value.__name__}"
            yield from self.cls(value)
            for name, field in getattr(value, "__pydantic_fields__", {}).items():  # `create_model` has no source
                yield f"{value.__name__}.{name}={getattr(field.annotation, '__name__', '')} {field.description}"
        elif type(target := fingerprint.opened(value, (), {})[0]) is FunctionType:
            yield from self.function(target)
            yield from self.held(target.__annotations__, path, levels - 1)  # a tool's schema is made of them
        elif kind in (list, tuple):
            for at, part in enumerate(value):
                yield from self.held(part, f"{path}[{at}]", levels - 1)
        elif id(value) not in self.seen:
            self.seen.add(id(value))
            own = kind is dict or not self._is_a_librarys(value)
            below = levels - 1 if own or hasattr(kind, "__pydantic_fields__") else min(levels - 1, 1)
            yield from self.cls(kind)
            for name, part in list((value if kind is dict else attributes_of(value)).items()):
                if type(name) is str and (own or name[:1] != "_") and not is_setting(name, part):
                    yield from self.held(part, f"{path}.{name}", below)

    def _is_a_librarys(self, value: Any) -> bool:
        kind = type(value)
        plain = kind.__module__ in ("builtins", "logging", "threading", "_thread") or issubclass(kind, type)
        return not plain and not is_users(file_of(kind), kind.__module__, self.package)

    def is_a_librarys_model(self, value: Any) -> bool:
        return hasattr(type(value), "__pydantic_fields__") and self._is_a_librarys(value)


class _Tool(_Objects):
    """A docstring is for the model, and a single word is more often a setting than a prompt. Neither is the tool."""

    def source(self, code: CodeType) -> str:
        nodes = [node for node in fingerprint.definitions(code) if not isinstance(node, ast.Lambda)]
        parts = (fingerprint.spelt([node.args, node.body[ast.get_docstring(node) is not None :]]) for node in nodes)
        return "".join(parts) or super().source(code)

    def value(self, name: str, value: Any, scope: Mapping[str, Any], names: Set[str], cls: Any = None) -> Iterator[str]:
        if type(value) is not str or " " in value:
            yield from super().value(name, value, scope, names, cls)


class _WithoutSettings(ast.NodeTransformer):
    def visit_keyword(self, node: ast.keyword) -> Any:
        return None if node.arg in _OF_THE_CLIENT or is_setting(node.arg or "", None) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return ast.Constant(None) if is_setting("", node.value) else node
