"""How an item's one input becomes an agent's arguments, and how the arguments of a direct call become an input."""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import Any

from papayya.core.errors import Refused
from papayya.core.text import clip

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def arguments(signature: Signature, value: Any) -> Arguments:
    """A dict binds as keyword arguments where it fits the signature; anything else is one argument."""
    if isinstance(value, dict) and _fits(signature, (), value):
        return (), dict(value)
    if _fits(signature, (value,), {}):
        return (value,), {}
    if len(signature.parameters) == 1 and _fits(signature, (), named := dict.fromkeys(signature.parameters, value)):
        return (), named
    if value is None and _fits(signature, (), {}):
        return (), {}
    given = f"has the keys {clip(', '.join(map(str, value)))}" if isinstance(value, dict) else "is a single value"
    raise Refused(f"The input {given}, but the agent takes ({', '.join(signature.parameters)}).", code="unrunnable")


def input_of(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, bool]:
    """The input that `arguments` turns back into this call, and whether there is one."""
    if len(args) == 1 and not kwargs and not (isinstance(args[0], dict) and _fits(signature, (), args[0])):
        return args[0], True
    names = [name for name, p in signature.parameters.items() if p.kind is Parameter.POSITIONAL_OR_KEYWORD]
    if len(args) > len(names) or any(p.kind is Parameter.POSITIONAL_ONLY for p in signature.parameters.values()):
        return {"args": list(args), **kwargs}, False
    return dict(zip(names, args, strict=False)) | kwargs, True


def _fits(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if len(kwargs) > len(signature.parameters) and all(
        p.kind is not Parameter.VAR_KEYWORD for p in signature.parameters.values()
    ):
        return False
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True
