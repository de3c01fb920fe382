"""Python values as JSON and back: exactly, or marked lossy.

Encoding only reads: it never iterates an iterator, and never calls `repr`, which can run a query or print a secret.
Decoding calls no constructor of the user's, and imports nothing but the model providers' own packages.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import enum
import importlib
import math
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from pathlib import Path, PurePath
from types import MappingProxyType, SimpleNamespace
from typing import Any
from uuid import UUID

from papayya.core import credentials, limits
from papayya.core.errors import Refused
from papayya.core.jsontext import TAG, dumps, tag_float, view

SECRET_NAME = re.compile(r"(^|_)(key|token)$|apikey|secret|passw|auth(?!or)|authori[sz]|credential|cookie|header", re.I)

_MOST_PARTS = limits.VALUE_BYTES // 2  # more could not fit the limit, and shared parts can multiply without end
_LONG_INT = 10**4000  # Python refuses to print an integer of over 4,300 digits
_NESTED = (dict, list)
_KEY_STARTS, _names_a_key = credentials.STARTS, credentials.names_one
_SECRET_STR = "pydantic.types:SecretStr"
_IMPORTABLE = ("openai.types.", "anthropic.types.", "google.genai.types.", "litellm.types.")

# kind: (class, to JSON, from JSON)
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, Fraction),
    "complex": (complex, str, complex),
    "uuid": (UUID, str, UUID),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda v: v // timedelta(microseconds=1), lambda v: timedelta(microseconds=v)),
    "bytes": (bytes, lambda v: base64.b64encode(v).decode(), base64.b64decode),
    "bytearray": (bytearray, lambda v: base64.b64encode(v).decode(), lambda v: bytearray(base64.b64decode(v))),
    "path": (type(Path()), str, Path),
}
_SCALAR_KINDS = {cls: kind for kind, (cls, _, _) in _SCALARS.items()}
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "OrderedDict": OrderedDict,
    "Counter": Counter,
    "mappingproxy": MappingProxyType,
}
_FACTORIES: dict[str, Any] = {cls.__name__: cls for cls in (list, dict, set, int, float, str)}


def encode(value: Any, *, with_keys: bool = False) -> tuple[Any, str | None]:
    """A JSON copy of `value` as it is now, and `"lossy"` or `"cut"` if `decode` could not give it back.

    Credentials are left out, which is no loss. `with_keys` keeps them, for a copy that is only hashed.
    """
    if type(value) is str or value is None:
        return value, None
    encoder = _Encoder(with_keys)
    try:
        return encoder.walk(value, 0), encoder.loss
    except Exception:  # changed by another thread meanwhile, or not what its class promises
        return encoder.lossy(value, f"<{type(value).__name__}>"), "lossy"


def decode(value: Any, namespace: Mapping[str, Any] | None = None) -> Any:
    """The value that `encode` was given. A class whose module is not loaded is looked for in `namespace`."""
    try:
        return _decode(value, namespace or {})
    except Refused:
        raise
    except Exception as error:
        raise Refused(f"A recorded value cannot be rebuilt: {type(error).__name__}: {error}.", code="lossy") from None


def plain(value: Any) -> Any:
    """An encoded value with every tag taken off, for reading."""
    value = view(value)
    if type(value) is dict:
        return {key: plain(v) if type(v) in _NESTED else v for key, v in value.items()}
    return [plain(v) if type(v) in _NESTED else v for v in value] if type(value) is list else value


def lossy_part(value: Any, path: str = "") -> str:
    """Which part of an encoded value was not recorded exactly, as `client (httpx:Client)`; empty if none says so."""
    if type(value) is dict and (value.get(TAG) == "lossy" or "<locals>" in str(TAG in value and value.get("class"))):
        return f"{path.lstrip('.') or 'the whole value'} ({value.get('class')})"
    if type(value) is dict and TAG in value and "value" in value:
        return lossy_part(value["value"], path) or lossy_part(value.get("private"), path)
    if type(value) is dict:
        return next(filter(None, (lossy_part(child, f"{path}.{key}") for key, child in value.items())), "")
    children = enumerate(value) if type(value) is list else ()
    return next(filter(None, (lossy_part(child, f"{path}[{at}]") for at, child in children)), "")


class _Encoder:
    __slots__ = ("inside", "loss", "parts", "with_keys")

    def __init__(self, with_keys: bool) -> None:
        self.with_keys = with_keys
        self.loss: str | None = None
        self.inside: set[int] = set()
        self.parts = 0

    def walk(self, value: Any, depth: int) -> Any:
        cls: Any = type(value)
        if cls is str or cls is bool or value is None:
            return value
        if cls is int:
            return value if -_LONG_INT < value < _LONG_INT else {TAG: "int", "value": hex(value)}
        if cls is float:
            return value if math.isfinite(value) else tag_float(value)
        if id(value) in self.inside:
            return self.lossy(value, "<cycle>")
        if depth >= limits.VALUE_DEPTH - 4 or self.parts > _MOST_PARTS:
            self.loss = "cut"
            return {TAG: "cut", "value": f"<{cls.__name__}>"}
        self.inside.add(id(value))
        try:
            if cls is list:
                return self.elements(value, depth + 1)
            if cls is dict and TAG not in value and all(type(key) is str for key in value):
                return self.fields(value, depth + 1)
            return (self.model if _is_model(cls) else self.tagged)(value, cls, depth + 2)
        finally:
            self.inside.discard(id(value))

    def elements(self, values: Any, depth: int) -> list[Any]:
        self.parts += len(values) + 8
        return [v if type(v) is str and not v.startswith(_KEY_STARTS) else self.part("", v, depth) for v in values]

    def fields(self, values: Mapping[str, Any], depth: int) -> dict[str, Any]:
        self.parts += len(values) + 8
        return {
            key: v
            if type(v) is str and not (v.startswith(_KEY_STARTS) or _names_a_key(key))
            else self.part(key, v, depth)
            for key, v in values.items()
        }

    def part(self, name: str, value: Any, depth: int) -> Any:
        if type(value) is str:
            return (
                value
                if self.with_keys or not credentials.is_credential(name, value)
                else credentials.marker(name, value)
            )
        held = self.walk(value, depth)
        return held | {"name": name} if type(held) is dict and held.get(TAG) == "secret" else held

    def tagged(self, value: Any, cls: Any, depth: int) -> Any:
        if kind := _SCALAR_KINDS.get(cls):
            return {TAG: kind, "value": _SCALARS[kind][1](value)}
        if cls is datetime:
            zone = getattr(value.tzinfo, "key", None)
            return {TAG: "datetime", "value": value.isoformat(), **({"zone": zone} if zone else {})}
        if cls in _SEQUENCES.values():
            elements = self.elements(value, depth)
            bound = {"maxlen": value.maxlen} if cls is deque and value.maxlen is not None else {}
            return {
                TAG: cls.__name__,
                "value": sorted(elements, key=dumps) if cls in (set, frozenset) else elements,
                **bound,
            }
        if cls in _MAPPINGS.values():
            return {TAG: cls.__name__, **self.entries(value.items(), depth)}
        if cls is defaultdict and (factory := value.default_factory) in _FACTORIES.values():
            return {TAG: "defaultdict", **self.entries(value.items(), depth), "factory": factory.__name__}
        if cls is SimpleNamespace:
            return {TAG: "namespace", **self.entries(vars(value).items(), depth)}
        if class_name(cls) == "langchain_core.messages.base:TextAccessor":  # what a message's `.text` is
            return str.__str__(value)
        if class_name(cls) == _SECRET_STR and not self.with_keys:
            return credentials.marker("", value.get_secret_value()) | {"class": _SECRET_STR}
        if issubclass(cls, enum.Enum):
            return self.instance("enum", cls, self.walk(value.value, depth))
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return self.instance("namedtuple", cls, self.fields(dict(zip(cls._fields, value, strict=True)), depth))
        if dataclasses.is_dataclass(cls):
            held = {f.name: getattr(value, f.name) for f in dataclasses.fields(cls)}
            return self.instance("dataclass", type(value), self.fields(held | getattr(value, "__dict__", {}), depth))
        if cls.__module__ == "numpy" and hasattr(cls, "dtype") and value.dtype.kind in "biufU":
            shape = list(value.shape) if cls.__name__ == "ndarray" else None
            return {TAG: "numpy", "value": self.walk(value.tolist(), depth), "dtype": value.dtype.str, "shape": shape}
        return self.lossy(value, self.likeness(value, cls, depth))

    def entries(self, items: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
        """Any keys: each entry goes under a readable name, and `keys` holds the key where the name is not it."""
        pairs = list(items)
        taken = {key for key, _ in pairs if type(key) is str} | {TAG}
        named, keys = {}, {}
        for key, child in pairs:
            name = key
            if type(key) is not str or key == TAG:
                encoded = self.walk(key, depth)
                name = shown if type(shown := plain(encoded)) is str else dumps(shown)
                while name in taken:
                    name += "'"
                taken.add(name)
                keys[name] = encoded
            named[name] = child
        return {"value": self.fields(named, depth), **({"keys": keys} if keys else {})}

    def model(self, value: Any, cls: type, depth: int) -> Any:
        given, held, defaulted = value.__pydantic_fields_set__, {}, []
        for name, child in value.__dict__.items():
            if name in given:
                held[name] = child
            elif child is not None and name[:1] != "_":
                held[name] = child
                defaulted.append(name)
        if extra := value.__pydantic_extra__:
            encoded = self.instance("model", cls, self.walk(held | extra, depth - 1))
        else:
            encoded = self.instance("model", cls, self.fields(held, depth))
        if "root" in held and getattr(cls, "__pydantic_root_model__", False):
            encoded["value"] = encoded["value"]["root"]
        if defaulted:
            encoded["unset"] = defaulted
        # LiteLLM keeps the response's headers and its own timings there, which are no part of the reply.
        if (private := getattr(value, "__pydantic_private__", None)) and not cls.__module__.startswith("litellm."):
            encoded["private"] = self.fields({k: v for k, v in private.items() if not SECRET_NAME.search(k)}, depth)
            if len(encoded["private"]) < len(private):
                self.loss = self.loss or "lossy"
        return encoded

    def instance(self, kind: str, cls: type, held: Any) -> dict[str, Any]:
        name = class_name(cls)
        if "<locals>" in name:
            self.loss = self.loss or "lossy"
        return {TAG: kind, "class": name, "value": held}

    def likeness(self, value: Any, cls: type, depth: int) -> Any:
        """What can be read of an object that cannot be rebuilt, so that it can still be graded and shown."""
        for base, copy in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
            if issubclass(cls, base):
                return self.walk(copy(value), depth)
        if issubclass(cls, dict):
            return self.entries(dict.items(value), depth)["value"]
        for sequence in (list, tuple, set, frozenset):
            if issubclass(cls, sequence):
                return self.elements(list(sequence.__iter__(value)), depth)
        if issubclass(cls, (date, Decimal, UUID, PurePath, range)):
            return str(value)
        attributes: dict[str, Any] = {}
        if not callable(value) and cls.__name__ != "module":
            with contextlib.suppress(AttributeError):
                attributes = object.__getattribute__(value, "__dict__")
        shown = {
            name: child
            for name, child in attributes.items()
            if (type(child) in _SHOWN or type(child) in _SCALAR_KINDS) and name[:1] not in "_$"
            if not SECRET_NAME.search(name)
        }
        return self.fields(shown, depth) or f"<{cls.__name__}>"

    def lossy(self, value: Any, likeness: Any) -> dict[str, Any]:
        self.loss = self.loss or "lossy"
        cls: type = type(value)
        return {TAG: "lossy", "class": class_name(cls), "value": likeness}


_SHOWN = {str, int, float, bool, type(None), list, tuple, dict, datetime}


@lru_cache(maxsize=1024)
def _is_model(cls: type) -> bool:
    return hasattr(cls, "__pydantic_validator__") and hasattr(cls, "model_construct")


@lru_cache(maxsize=1024)
def class_name(cls: type) -> str:
    """A class of the running script is named by its file, which is how it is found when that file is imported."""
    module = cls.__module__
    return f"{_script_name() if module in ('__main__', '__mp_main__') else module}:{cls.__qualname__}"


def _script_name() -> str:
    main = sys.modules.get("__main__")
    return getattr(getattr(main, "__spec__", None), "name", "") or Path(getattr(main, "__file__", "__main__")).stem


def find_class(name: str, namespace: Mapping[str, Any]) -> Any:
    module, _, qualified = name.partition(":")
    first, *rest = qualified.partition("[")[0].split(".")  # `Page[int]` is rebuilt as `Page`
    if f"{module}.".startswith(_IMPORTABLE):
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    loaded = sys.modules.get(module) or (sys.modules["__main__"] if module == _script_name() else None)
    found = (vars(loaded).get(first) if loaded else None) or namespace.get(first)
    for part in rest:
        found = getattr(found, part, None)
    if not isinstance(found, type):
        raise Refused(
            f"The class {qualified} is not loaded. Import it from {module} in the agent's file.", code="lossy"
        )
    return found


def _decode(value: Any, namespace: Mapping[str, Any]) -> Any:
    if type(value) is list:
        return [_decode(child, namespace) for child in value]
    if type(value) is not dict:
        return value
    kind = value.get(TAG)
    if type(kind) is not str or "value" not in value:
        return {key: _decode(child, namespace) for key, child in value.items()}
    if kind in ("lossy", "cut"):
        raise Refused("The value was not recorded whole, so it cannot stand for the original.", code="lossy")
    held = _decode(value["value"], namespace)
    if "keys" in value:
        keys = _decode(value["keys"], namespace)
        held = {keys.get(name, name): child for name, child in held.items()}
    if kind in _SCALARS:
        return _SCALARS[kind][2](held)
    if kind == "deque":
        return deque(held, value.get("maxlen"))
    if kind in _SEQUENCES or kind in _MAPPINGS:
        return (_SEQUENCES.get(kind) or _MAPPINGS[kind])(held)
    match kind:
        case "secret":
            key = credentials.stand_in(value["name"])
            return find_class(_SECRET_STR, {})(key) if "class" in value else key
        case "float":
            return float(held)
        case "int":
            return int(held, 16)
        case "datetime" if "zone" in value:
            from zoneinfo import ZoneInfo

            return datetime.fromisoformat(held).astimezone(ZoneInfo(value["zone"]))
        case "datetime":
            return datetime.fromisoformat(held)
        case "defaultdict":
            return defaultdict(_FACTORIES[value["factory"]], held)
        case "namespace":
            return SimpleNamespace(**held)
        case "numpy":
            array = importlib.import_module("numpy").array(held, dtype=value["dtype"])
            return array[()] if value["shape"] is None else array.reshape(value["shape"])
        case "enum" | "namedtuple" | "dataclass" | "model":
            return _instance(kind, find_class(value["class"], namespace), held, value, namespace)
    return value | {"value": held}  # not one of our tags: somebody's own data, sent as plain JSON


def _instance(kind: str, cls: Any, held: Any, value: dict[str, Any], namespace: Mapping[str, Any]) -> Any:
    """A field that the class has gained since the recording gets its default."""
    if kind == "enum" and issubclass(cls, enum.Enum):
        return cls(held)
    if kind == "namedtuple" and issubclass(cls, tuple):
        return tuple.__new__(cls, [(cls._field_defaults | held)[name] for name in cls._fields])
    built: Any = object.__new__(cls)
    if kind == "dataclass" and dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.name not in held and field.default_factory is not dataclasses.MISSING:
                held[field.name] = field.default_factory()
            elif field.name not in held and field.default is not dataclasses.MISSING:
                held[field.name] = field.default
        for name, child in held.items():
            object.__setattr__(built, name, child)
        return built
    if kind == "model" and hasattr(cls, "model_construct"):
        held = {"root": held} if cls.__pydantic_root_model__ else held
        own = {name: held[name] if name in held else _default(field) for name, field in cls.model_fields.items()}
        extra = {name: child for name, child in held.items() if name not in own}
        state = {
            "__dict__": own,
            "__pydantic_fields_set__": set(held) - set(value.get("unset", ())),
            "__pydantic_extra__": extra if extra or cls.model_config.get("extra") == "allow" else None,
            "__pydantic_private__": _decode(value["private"], namespace) if "private" in value else _unset(cls),
        }
        built.__setstate__(state)
        return built
    raise Refused(f"{cls.__name__} is no longer the kind of class that was recorded ({kind}).", code="lossy")


def _unset(cls: Any) -> dict[str, Any] | None:
    """A model's private attributes, at their defaults."""
    defaults = {
        name: attribute.default_factory() if attribute.default_factory else attribute.get_default()
        for name, attribute in cls.__private_attributes__.items()
    }
    return (
        {name: v for name, v in defaults.items() if type(v).__name__ != "PydanticUndefinedType"} if defaults else None
    )


def _default(field: Any) -> Any:
    return None if field.is_required() else field.get_default(call_default_factory=True)
