"""`@papayya.agent`: a function whose every execution is an item."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import os
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, Unpack, overload

from papayya.core import credentials, values
from papayya.core.errors import Refused
from papayya.core.record import Record, Step, error_of
from papayya.core.text import identifier, optional_identifier
from papayya.sdk import config, context, steps
from papayya.sdk.checks.running import run_named
from papayya.sdk.notices import say_once
from papayya.sdk.options import Expectations, settled
from papayya.sdk.recording import binding, grounding
from papayya.sdk.recording.calls import Call, current
from papayya.sdk.recording.finishing import finish
from papayya.sdk.recording.item_call import ItemCall
from papayya.sdk.recording.references import NO_LOADER, References
from papayya.sdk.recording.step_call import StepCall
from papayya.sdk.recording.trace import Trace, executing
from papayya.sdk.run import Run
from papayya.sdk.sending import sender
from papayya.sdk.work import Work

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT_DURATION_SECONDS = 300
MOST_CONCURRENCY = 1_000
declared: weakref.WeakValueDictionary[str, Agent[Any, Any]] = weakref.WeakValueDictionary()


class AgentOptions(Expectations, total=False):
    name: str
    version: str | None
    concurrency: int
    max_duration_seconds: float
    redact: Callable[[Any], Any]
    input_ref: Callable[..., Any]  # is given the arguments of the call; what it returns is recorded in their place
    load_input: Callable[[Any], Any]  # turns that back into the input
    allow_answers: Iterable[str]  # answers that are right, though `verify` and releases would doubt them
    steps: Iterable[str]  # the plan that a sealed run is held to
    min_supports: int  # for each `run.claim`; 1 by default


class Agent(Generic[P, R]):
    """Call it as you would the function. `run` names the item; `execute` is for executors and `verify`."""

    def __init__(self, fn: Callable[..., R], **options: Any) -> None:
        self._rebuild = _rebuilder(fn, options)
        self._method: Any = fn  # what binds to an instance or a class
        fn = getattr(fn, "__func__", fn) if isinstance(fn, staticmethod | classmethod) else fn
        options = settled(options, AgentOptions)
        functools.update_wrapper(self, fn, updated=())
        self.name = identifier(options.pop("name", getattr(fn, "__name__", "")), "The agent's name")
        self._version = optional_identifier(options.pop("version", None), "version")
        self.concurrency: int = options.pop("concurrency", 1)
        self.max_duration_seconds: float = options.pop("max_duration_seconds", DEFAULT_DURATION_SECONDS)
        self.redact: Callable[[Any], Any] | None = options.pop("redact", None)
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise Refused(f"concurrency must be a whole number from 1 to {MOST_CONCURRENCY:,}.")
        if type(self.max_duration_seconds) not in (int, float) or not 0 < self.max_duration_seconds < 1e9:
            raise Refused("max_duration_seconds must be a number above 0.")
        if self.redact is not None and not callable(self.redact):
            raise Refused("redact must be a function that takes a value and returns what may be recorded of it.")
        refer, load = options.pop("input_ref", None), options.pop("load_input", None)
        self.references = None if refer is None and load is None else References(self.name, refer, load)
        self.allow_answers: list[str] = []
        if (allowed := options.pop("allow_answers", None)) is not None:
            from papayya.core.doubts.allowing import checked  # most agents never need the expressions

            self.allow_answers = checked(allowed)
        self._plan = grounding.declared_plan(options)
        self._options = options
        self._namespace: dict[str, Any] = getattr(inspect.unwrap(fn), "__globals__", {})
        self._adopt(fn)
        declared[self.name] = self

    def _adopt(self, fn: Callable[..., R]) -> None:
        self._fn = fn
        signature = inspect.signature(fn)
        parameters = list(signature.parameters.values())
        self._takes_run = bool(parameters) and parameters[0].name == "run"
        self.__signature__ = signature.replace(parameters=parameters[self._takes_run :])
        self._follow = steps.like(fn, lambda start: start())
        # With these, `inspect.iscoroutinefunction` and its kin answer as they do for the function.
        self.__code__, self.__defaults__, self.__kwdefaults__ = self._follow.__code__, None, None
        self.__annotations__ = getattr(fn, "__annotations__", {})

    @property
    def version(self) -> str | None:
        return self._version or os.environ.get("PAPAYYA_AGENT_VERSION", "").strip() or None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        given = args[1:] if self._takes_run and args and type(args[0]) is Run else args
        return self._follow(lambda: self._start(given, kwargs, None))

    def run(
        self,
        input: Any = None,
        *,
        item_id: object = None,
        partition_key: object = None,
        input_ref: object = None,
        tags: Mapping[str, object] | None = None,
    ) -> R:
        """Call the agent on one input, here and now, as the item `item_id` of the tenant `partition_key`.

        `input_ref` is recorded in place of the input. Given alone, it is loaded with the agent's `load_input`.
        `tags` go on the item, and are not passed to the function.
        """
        if input_ref is not None:
            if self.references is None:
                raise Refused(NO_LOADER)
            input = self.references.load(input_ref) if input is None else input
        args, kwargs = binding.arguments(self.__signature__, input)
        names = {"input": input, "input_ref": input_ref, "item_id": _name(item_id)}
        if tags is not None:
            names["tags"] = tags
        return self._follow(lambda: self._start(args, kwargs, names | {"partition_key": _name(partition_key)}))

    def arguments(self, work: Work) -> binding.Arguments:
        """What the function is called with. Refused if the input cannot be rebuilt or loaded, or does not fit."""
        if "input_ref" not in work:
            value = values.decode(work.get("input"), self._namespace)
        elif self.references:
            value = self.references.load_again(values.decode(work["input_ref"], self._namespace))
        else:
            raise Refused("Only a reference to the input was recorded. Give the agent load_input= to load it.")
        args, kwargs = binding.arguments(self.__signature__, value)
        defaults = {name for name, p in self.__signature__.parameters.items() if p.default is not p.empty}
        return args, {k: v for k, v in kwargs.items() if not (v is credentials.LEFT_OUT and k in defaults)}

    def execute(self, work: Work, steps: list[Step] | None = None) -> Record:
        """Run one item to its end and return its record, whatever the agent raises. Nothing is sent.

        Each finished step is appended to `steps` at once, so that another thread can report a partial trace.
        """
        work = {**work, "agent": work.get("agent") or self.name}
        work["agent_version"] = work.get("agent_version") or self.version
        trace = self._trace(work, steps)
        records: list[Record] = []
        call = ItemCall(trace, self._fn, (), {}, {}, records.append)
        with context.verification(trace.answers) if trace.mode == "verify" else contextlib.nullcontext():
            executing.add(trace)
            try:
                began, (args, kwargs) = call.clock, self._runnable(work)
                call = ItemCall(trace, self._given(trace), args, kwargs, self._options, records.append)
                call.clock = began  # loading the input is part of the item's time
                finish(self._follow(lambda: call))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                call.failed(error)
            finally:
                executing.discard(trace)
        if not records:
            ItemCall(trace, self._fn, (), {}, {}, records.append).failed(RuntimeError("The result was not recordable."))
        record: Any = records[0]
        if self.allow_answers:
            record["allow_answers"] = self.allow_answers
        if work.get("checks") and not error_of(record):
            record["findings"] = run_named(work["checks"], record)
        return record

    def _runnable(self, work: Work) -> binding.Arguments:
        try:
            arguments = self.arguments(work)
        except Refused as refusal:
            raise UnrunnableInput(refusal.message) from refusal.__cause__
        if self.references and "input_ref" not in work:
            work["input_ref"] = self.references.recorded(None, arguments)
        return arguments

    def _start(self, args: tuple[Any, ...], kwargs: dict[str, Any], names: dict[str, Any] | None) -> Call:
        outer = current.get()
        if outer and not outer.trace.closed and (names is None or outer.trace in executing):
            fn = self._given(outer.trace)  # an agent that another one calls is a step of that one's item
            options = self._options | {"private": self.references is not None}
            return StepCall(outer.trace, fn, args, kwargs, options, self.name, False, outer)
        work: Any = {"id": str(uuid.uuid4()), "agent": self.name, "agent_version": self.version, **(names or {})}
        connection = None if context.verifying() else config.connection()
        if connection is None:
            if os.environ.get("PAPAYYA_API_KEY") and not context.verifying():
                say_once("PAPAYYA_API_KEY is set but PAPAYYA_BASE_URL is not, so nothing is recorded.")
            trace = steps.unrecorded()
            trace.work = work
            return ItemCall(trace, self._given(trace), args, kwargs, {}, lambda record: None)
        given, loss = work.pop("input_ref", None), None
        if self.references:
            work["input_ref"] = self.references.recorded(given, (args, kwargs))
        else:
            value, exact = (names["input"], True) if names else binding.input_of(self.__signature__, args, kwargs)
            work["input"], loss = values.encode(value)
            loss = loss if exact else "lossy"
        trace = self._trace(work)
        deliver = functools.partial(sender.send_record, connection)
        return ItemCall(trace, self._given(trace), args, kwargs, self._options, deliver, loss)

    def _trace(self, work: Work, steps: list[Step] | None = None) -> Trace:
        private = self.references is not None or "input_ref" in work
        return Trace(work, steps=steps, redact=self.redact, private=private, namespace=self._namespace, plan=self._plan)

    def _given(self, trace: Trace) -> Callable[..., R]:
        return functools.partial(self._fn, Run(trace)) if self._takes_run else self._fn

    def __get__(self, instance: object, owner: type | None = None) -> Agent[..., R]:
        if instance is None and not isinstance(self._method, classmethod):
            return self
        bound = copy.copy(self)
        bound._adopt(self._method.__get__(instance, owner))
        return bound

    def __copy__(self) -> Agent[P, R]:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> Any:
        """By name, as a function is. cloudpickle's workers cannot import a script, so there it goes by value."""
        if self.__module__ == "__main__" and "." not in self._rebuild.__qualname__.removesuffix("._rebuild"):
            return self._rebuild, (context.instrumented,)
        return self.__qualname__  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"<papayya agent {self.name}>"


def _rebuilder(fn: Any, options: dict[str, Any]) -> Callable[..., Any]:
    """A function that pickle finds by the agent's name, and that cloudpickle sends with its closure."""
    options = dict(options)

    def rebuild(instrument: Callable[[], None] | None) -> Any:
        if instrument:
            instrument()
        return _restored(fn, options)

    rebuild.__module__, rebuild.__qualname__ = "__main__", f"{getattr(fn, '__qualname__', '')}._rebuild"
    return rebuild


def _restored(fn: Any, options: dict[str, Any]) -> Agent[Any, Any]:
    return next((known for known in declared.values() if known._method is fn), None) or Agent(fn, **options)


class UnrunnableInput(Exception):
    """The recorded input cannot be rebuilt or loaded, or does not fit the agent's parameters."""


def _name(value: object) -> str | None:
    return None if value is None else str(value)


class _Decorator(Protocol):
    @overload
    def __call__(self, fn: Callable[Concatenate[Run, P], R], /) -> Agent[P, R]: ...
    @overload
    def __call__(self, fn: Callable[P, R], /) -> Agent[P, R]: ...


@overload
def agent(fn: Callable[Concatenate[Run, P], R], /, **options: Unpack[AgentOptions]) -> Agent[P, R]: ...
@overload
def agent(fn: Callable[P, R], /, **options: Unpack[AgentOptions]) -> Agent[P, R]: ...
@overload
def agent(fn: str | None = None, /, **options: Unpack[AgentOptions]) -> _Decorator: ...
def agent(fn: Any = None, /, **options: Any) -> Any:
    """Declare an agent. A first parameter named `run` is supplied by Papayya."""
    if not isinstance(fn, classmethod):
        steps.refuse_descriptor(fn)
    if callable(fn) or isinstance(fn, classmethod):
        return Agent(fn, **options)
    return lambda target: agent(target, **({"name": fn} | options))
