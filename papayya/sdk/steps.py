"""Steps: `@papayya.step`, `@papayya.llm`, `mark_degraded`, and the wrappers behind `run.step` and `run.llm_step`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, Unpack, overload
from weakref import WeakKeyDictionary

from papayya.core.text import clip
from papayya.sdk import config, context
from papayya.sdk.notices import say_once
from papayya.sdk.options import LlmOptions, StepOptions, settled
from papayya.sdk.recording import following
from papayya.sdk.recording.calls import Call, current
from papayya.sdk.recording.step_call import StepCall
from papayya.sdk.recording.trace import Trace, executing

F = TypeVar("F", bound=Callable[..., Any])

_declared: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # wrapper: (function, options, is it a model call)


@overload
def step(fn: F, /, *, label: str | None = None, **options: Unpack[StepOptions]) -> F: ...
@overload
def step(fn: str | None = None, /, *, label: str | None = None, **options: Unpack[StepOptions]) -> Callable[[F], F]: ...
def step(fn: Any = None, /, *, label: str | None = None, **options: Any) -> Any:
    """Record each call of the function as a step of the item that is running. Its label is the function's name."""
    return _decorate(fn, label, settled(options, StepOptions), llm=False)


@overload
def llm(fn: F, /, *, label: str | None = None, **options: Unpack[LlmOptions]) -> F: ...
@overload
def llm(fn: str | None = None, /, *, label: str | None = None, **options: Unpack[LlmOptions]) -> Callable[[F], F]: ...
def llm(fn: Any = None, /, *, label: str | None = None, **options: Any) -> Any:
    """As `step`, for a function that calls a model: model, tokens and stop reason are read from what it returns."""
    return _decorate(fn, label, settled(options, LlmOptions), llm=True)


def mark_degraded(reason: str) -> None:
    """Grade the current step, or else the item, as degraded with the reason `user:<reason>`."""
    if call := current.get():
        call.mark(reason)
    else:
        _warn_of_no_item("mark_degraded")


def _decorate(fn: Any, label: str | None, options: dict[str, Any], *, llm: bool) -> Any:
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(_decorate(fn.__func__, label, options, llm=llm))
    refuse_descriptor(fn)
    if callable(fn):
        return wrap(fn, label or getattr(fn, "__name__", type(fn).__name__), options, llm=llm)
    return lambda target: _decorate(target, fn or label, options, llm=llm)


def refuse_descriptor(fn: Any) -> None:
    if not callable(fn) and hasattr(fn, "__get__"):
        name = type(fn).__name__
        raise TypeError(f"Papayya's decorators take a function, not a {name}. Put @{name} above Papayya's decorator.")


def wrap(fn: Any, label: object, options: dict[str, Any], *, llm: bool, trace: Trace | None = None) -> Any:
    """A function of the same kind as `fn` that records its calls: on `trace`, or else on whichever item is running."""
    if not callable(fn):
        raise TypeError('A step takes the function itself, then its arguments: run.step("label", function)(argument).')
    inner = fn.__func__ if type(fn) is MethodType else fn
    if type(inner) is FunctionType and (declared := _declared.get(inner)):
        # Already a step: this names it and adds to its options, rather than recording it twice.
        fn = declared[0] if inner is fn else declared[0].__get__(fn.__self__)
        both = declared[1].get("checks", []) + options.get("checks", [])
        options, llm = declared[1] | options | ({"checks": both} if both else {}), llm or declared[2]
    name = clip(str(label)) if str(label).strip() else "step"

    start = functools.partial(_start, fn, name, options, llm, trace)  # not a closure, so that cloudpickle can send it
    wrapper = functools.wraps(fn, updated=() if isinstance(fn, type) else ("__dict__",))(like(fn, start))
    if trace is None:
        _declared[wrapper] = (fn, options, llm)
    return wrapper


def _start(
    fn: Any, name: str, options: dict[str, Any], llm: bool, trace: Trace | None, /, *args: Any, **kwargs: Any
) -> Call:
    owner, parent = owner_of(f'The step "{name}"', trace)
    return StepCall(owner, fn, args, kwargs, options, name, llm, parent)


def owner_of(what: str, trace: Trace | None = None) -> tuple[Trace, Call | None]:
    """The item that a call made now belongs to, and the call of that item which it is inside."""
    parent = current.get()
    if not (trace or parent):
        _warn_of_no_item(what)
    owner = trace or (parent.trace if parent else unrecorded())
    return owner, parent if parent and parent.trace is owner else None


def like(fn: Any, start: Callable[..., Call]) -> Any:
    """A plain, async, generator or async generator function, as `fn` is, that follows the call which `start` makes."""
    if inspect.iscoroutinefunction(fn):

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await following.awaited(start(*args, **kwargs))

        return awaiting
    if inspect.isgeneratorfunction(fn):

        def yielding(*args: Any, **kwargs: Any) -> Any:
            return (yield from following.iterated(start(*args, **kwargs)))

        return yielding
    if inspect.isasyncgenfunction(fn):
        return following.async_iterating(start)
    return lambda *args, **kwargs: following.called(start(*args, **kwargs))


def _warn_of_no_item(what: str) -> None:
    if executing or config.connection():
        say_once(
            f"{what} ran outside any item, so it was not recorded. Call it inside a @papayya.agent function. "
            "In a thread that the agent starts, wrap the call in run.step(...) or contextvars.copy_context().run."
        )


def unrecorded() -> Trace:
    """The trace of calls that are not recorded. They may belong to any item being executed, so all its limits hold."""
    trace = Trace({"id": "", "mode": "verify" if context.verifying() else "live"}, recording=False)
    others = list(executing)
    trace.skips_effects |= any(other.skips_effects for other in others)
    if "recorded" in (context.verifying(), *(other.answers for other in others)):
        trace.answers = "recorded"
    return trace
