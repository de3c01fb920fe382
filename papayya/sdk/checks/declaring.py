"""`@papayya.check`: a function that takes an item's input and output, and returns nothing or a reason."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, overload

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.sdk.recording import fingerprint

DEFAULT_TIMEOUT_SECONDS = 60
EXTRAS = ("steps", "tags")

_declared: dict[str, Check] = {}


class Check:
    """Call it as you would the function."""

    question = ""  # a judge's

    def __init__(
        self,
        fn: Callable[..., Any],
        name: str | None,
        timeout_seconds: float,
        namespace: Mapping[str, Any] | None = None,
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.name = identifier(getattr(fn, "__name__", "") if name is None else name, "The check's name")
        if type(timeout_seconds) not in (int, float) or not 0 < timeout_seconds < 1e9:
            raise Refused("timeout_seconds must be a number above 0.")
        self.fn, self.timeout_seconds = fn, timeout_seconds
        self.namespace: Mapping[str, Any] = namespace or getattr(inspect.unwrap(fn), "__globals__", {})
        signature = inspect.signature(fn)
        self.extras = [name for name in EXTRAS if name in signature.parameters]
        try:
            signature.bind(None, None, **dict.fromkeys(self.extras))
        except TypeError:
            raise TypeError(f'The check "{self.name}" must take (input, output), and may add steps and tags.') from None
        _declared[self.name] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    @functools.cached_property
    def version(self) -> str:
        """A digest of its code, with the helpers and constants that the code reaches."""
        return jsontext.digest(self.code())[:12]

    def code(self) -> Any:
        return fingerprint.of(self.fn, (), self.namespace)


def declared() -> dict[str, Check]:
    """Without those of a module that has been loaded again since, and no longer declares them."""

    def is_current(namespace: Mapping[str, Any]) -> bool:
        module = sys.modules.get(namespace.get("__name__", ""))
        return module is None or vars(module) is namespace

    return {name: check for name, check in _declared.items() if is_current(check.namespace)}


@overload
def check(fn: Callable[..., Any], /, *, name: str | None = None, timeout_seconds: float = ...) -> Check: ...
@overload
def check(
    fn: str | None = None, /, *, name: str | None = None, timeout_seconds: float = ...
) -> Callable[[Any], Check]: ...
def check(fn: Any = None, /, *, name: str | None = None, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS) -> Any:
    """Declare a check, for `papayya check run` and `--where check:NAME`. It may be async.

    Parameters named `steps` and `tags` are supplied by Papayya.
    """
    if callable(fn):
        return Check(fn, name, timeout_seconds)
    return lambda target: Check(target, fn or name, timeout_seconds)
