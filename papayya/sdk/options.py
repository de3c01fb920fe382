"""What can be declared on a step or an agent: its contract, its checks, and how it is treated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict

from papayya.core import values
from papayya.core.record import Contract
from papayya.core.text import identifier, suggestion
from papayya.sdk.notices import say_once


class Expectations(TypedDict, total=False):
    expect_fields: Iterable[str]
    expect_count: int | Callable[..., int]  # a function is given the arguments of the call
    expect_coverage: Iterable[Any] | Callable[..., Iterable[Any]]
    allow_empty: bool
    checks: Iterable[Callable[[Any], object]]


class StepOptions(Expectations, total=False):
    retries: int
    external: bool
    effect: bool


class LlmOptions(StepOptions, total=False):
    model: str  # for replies that do not name it


def settled(options: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    """`options`, checked. A mistake in the declaration raises, whether or not anything is recorded."""
    found = {}
    for name, value in options.items():
        if name not in allowed.__optional_keys__:
            raise TypeError(f'"{name}" is not an option here.{suggestion(name, allowed.__optional_keys__)}')
        if value is None:
            continue
        if name == "expect_fields":
            value = [identifier(path, name) for path in ([value] if isinstance(value, str) else value)]
        elif name == "checks":
            value = [value] if callable(value) else list(value)
            if not all(map(callable, value)):
                raise TypeError("checks must be functions that take the output and return None, or a reason.")
        elif name == "expect_coverage" and not callable(value):
            value = [value] if isinstance(value, str) else list(value)
        elif name == "retries" or (name == "expect_count" and not callable(value)):
            value = _count(value, name)
        found[name] = value
    return found


def contract_of(options: Mapping[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Contract:
    contract: Contract = {}
    if "expect_fields" in options:
        contract["expect_fields"] = options["expect_fields"]
    if options.get("allow_empty", options.get("effect")):  # a write that returns nothing is not a failure
        contract["allow_empty"] = True
    try:
        if (count := options.get("expect_count")) is not None:
            contract["expect_count"] = _count(count(*args, **kwargs), "expect_count") if callable(count) else count
        if (ids := options.get("expect_coverage")) is not None:
            contract["expect_coverage"] = [
                values.encode(v)[0] for v in (ids(*args, **kwargs) if callable(ids) else ids)
            ]
    except Exception as error:
        say_once(
            f"An expect_count or expect_coverage function raised {type(error).__name__}, so its check was skipped."
        )
    return contract


def _count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < 2**31:
        raise TypeError(f"{name} must be a whole number, 0 or more.")
    return int(value)
