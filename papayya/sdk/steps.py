"""Steps: `@papayya.step`, `@papayya.llm`, and the wrappers behind `run.step` and `run.llm_step`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NoReturn, TypeVar, Unpack, overload
from weakref import WeakKeyDictionary

from papayya.core import providers, values
from papayya.core.record import TOKEN_KINDS, Llm, Step
from papayya.core.text import clip
from papayya.sdk import calls, context, fingerprint
from papayya.sdk.calls import Call
from papayya.sdk.options import LlmOptions, StepOptions, settled
from papayya.sdk.recorded import Answer, NoRecording
from papayya.sdk.streams import Played
from papayya.sdk.trace import Trace, moment

F = TypeVar("F", bound=Callable[..., Any])

_MODEL_ARGUMENTS = ("model", "modelId", "model_id", "model_name")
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


def _decorate(fn: Any, label: str | None, options: dict[str, Any], *, llm: bool) -> Any:
    if callable(fn):
        return wrap(fn, label or getattr(fn, "__name__", type(fn).__name__), options, llm=llm)
    return lambda target: _decorate(target, fn or label, options, llm=llm)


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

    def start(*args: Any, **kwargs: Any) -> Call:
        parent = context.current.get()
        owner = trace or (parent.trace if parent else _no_item(name))
        return StepCall(
            owner, fn, args, kwargs, options, name, llm, parent if parent and parent.trace is owner else None
        )

    wrapper = functools.wraps(fn, updated=() if isinstance(fn, type) else ("__dict__",))(like(fn, start))
    if trace is None:
        _declared[wrapper] = (fn, options, llm)
    return wrapper


def like(fn: Any, start: Callable[..., Call]) -> Any:
    """A plain, async, generator or async generator function, as `fn` is, that follows the call which `start` makes."""
    if inspect.iscoroutinefunction(fn):

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await calls.awaited(start(*args, **kwargs))

        return awaiting
    if inspect.isgeneratorfunction(fn):

        def yielding(*args: Any, **kwargs: Any) -> Any:
            return (yield from calls.iterated(start(*args, **kwargs)))

        return yielding
    if inspect.isasyncgenfunction(fn):
        return calls.async_iterating(start)
    return lambda *args, **kwargs: calls.called(start(*args, **kwargs))


def _no_item(label: str) -> Trace:
    context.warn_of_no_item(f'The step "{label}"')
    return unrecorded()


def unrecorded() -> Trace:
    """The trace of calls that are not recorded. They may belong to any item being executed, so all its limits hold."""
    trace = Trace({"id": "", "mode": "verify" if context.verifying() else "live"}, recording=False)
    others = list(context.executing)
    trace.skips_effects |= any(other.skips_effects for other in others)
    if "recorded" in (context.verifying(), *(other.answers for other in others)):
        trace.answers = "recorded"
    return trace


class StepCall(Call):
    def __init__(
        self,
        trace: Trace,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        options: dict[str, Any],
        label: str,
        llm: bool,
        parent: Call | None,
    ) -> None:
        self.label, self.llm = label, llm
        self.parent = parent if isinstance(parent, StepCall) else None
        self.replayable = llm or bool(options.get("external"))
        self.number = 0  # given once a step runs inside this one
        self.paid_inside = False
        self.answer: Answer | None = None
        self.skipped = False
        self.inputs: dict[str, Any] = {}
        self.input_loss = self.code = None
        if self.parent and not self.parent.number:
            self.parent.number = next(trace.numbers)
        if trace.recording:
            self.inputs, self.input_loss = values.encode(fingerprint.named_arguments(fn, args, kwargs))
            if self.replayable:
                self.code = fingerprint.of(fn, args, trace.namespace)
        super().__init__(trace, fn, args, kwargs, options)

    def invoke(self) -> Any:
        trace = self.trace
        if self.options.get("effect"):
            return self._skip() if trace.skips_effects else super().invoke()
        if not self.replayable or trace.answers == "live":
            return super().invoke()
        found = trace.recordings.take(self.label, self.inputs, self.code)
        if isinstance(found, str):
            if trace.answers == "recorded":
                self._stop(found)
            if self.attempt == 1:
                trace.miss(self.label, found)
            return super().invoke()
        self._reuse(found)
        return self._as_called(found.delivered(lambda: self._stop("the recorded stream was not read this far")), found)

    def _reuse(self, answer: Answer) -> None:
        self.answer = answer
        if "grounding" in answer.step:
            self.notes["grounding"] = answer.step["grounding"]
        self.marks += [check for check in answer.step.get("checks", ()) if check.get("name") == "mark_degraded"]
        self.number = self._carry_over(answer.step)

    def _stop(self, reason: str) -> NoReturn:
        if self.trace.recording:
            self.trace.miss(self.label, reason)
        else:
            for trace in list(context.executing):
                trace.miss(self.label, "it ran in a thread that has no item, where nothing is recorded")
        raise NoRecording(f'The "{self.label}" step has no recording: {reason}.')

    def _carry_over(self, outer: dict[str, Any]) -> int:
        """The steps inside a reused one do not run again, but what was wrong with them is wrong still."""
        inside = self.trace.recordings.inside(outer)
        number = next(self.trace.numbers) if inside else 0
        for inner in inside:
            copy: Any = inner | {"parent": number, "reused": True}
            if own := self._carry_over(inner) if inner.get("number", 0) > outer["number"] else 0:
                copy["number"] = own
            self.trace.add(copy)
        return number

    def _skip(self) -> Any:
        """An effect that may not run returns what it returned before, so that the code after it can go on."""
        self.skipped = True
        found = self.trace.recordings.take(self.label, self.inputs, None)
        answer = found if isinstance(found, Answer) else self.trace.recordings.nearest(self.label)
        target = inspect.unwrap(self.fn)
        if answer:
            value = answer.delivered(lambda: None)
        else:
            value = Played(()) if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target) else None
        if answer is found:
            self._reuse(found)
        elif answer is None or value is not None:
            self.trace.stand_ins.append(value)
        return self._as_called(value, answer)

    def _as_called(self, value: Any, answer: Answer | None) -> Any:
        if (inspect.isgeneratorfunction(self.fn) or inspect.isasyncgenfunction(self.fn)) and type(value) is not Played:
            return Played(value if type(value) is list else [value])
        if answer and answer.step.keys() & {"code", "effect"}:  # recorded by this SDK, which saw how it was delivered
            later = answer.step.get("awaited")
        else:
            later = inspect.iscoroutinefunction(inspect.unwrap(self.fn))
        return _ready(value) if later or self.notes.get("awaited") else value

    def keep(self, step: Any, value: Any) -> None:
        step.update(label=self.label, input=self.inputs, started_at=moment(self.started))
        if self.input_loss:
            step["input_loss"] = self.input_loss
        if self.code:
            step["code"] = self.code
        if self.number:
            step["number"] = self.number
        if self.parent:
            step["parent"] = self.parent.number
        for flag in ("external", "effect"):
            if self.options.get(flag):
                step[flag] = True
        if self.answer:
            step["reused"] = True
        if self.skipped:
            step["skipped"] = True
        if self.skipped and not self.answer:  # what it returned only stood in for an answer
            step = {key: part for key, part in step.items() if key not in ("output", "output_loss", "checks", "stream")}
        elif self.llm and "output" in step:
            step["llm"] = self._reply(step)
        if "error" in step:
            self.trace.marks += self.marks  # a step that raised has no grade to carry them
        self.trace.add(step)

    def _reply(self, step: Step) -> Llm:
        output = values.plain(step["output"])
        found = (providers.read_stream(output) if "stream" in step else providers.read_reply(output)) or {}
        if self.answer and not found:  # an imported step holds the answer, with its facts beside it
            found = self.answer.step.get("llm", {}).copy()
        if "stream" in step and step["stream"] != "complete" and "stop_reason" not in found:  # type: ignore[typeddict-item]
            found.pop("output_tokens", None)  # a running count, not the total
        if self.paid_inside:  # the call itself is a step inside this one, and must be priced once
            found.update({kind: 0 for kind in TOKEN_KINDS if kind in found})  # type: ignore[typeddict-item]
        if "model" not in found:
            asked = (self.options.get("model"), *(self.inputs.get(name) for name in _MODEL_ARGUMENTS))
            if model := next((name for name in asked if type(name) is str and name.strip()), None):
                found["model"] = clip(model)
        outer = self.parent
        while outer and "input_tokens" in found:
            outer.paid_inside, outer = True, outer.parent
        return found


async def _ready(value: Any) -> Any:
    return value
