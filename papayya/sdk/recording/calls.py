"""Watching one call to its end, whether it returns, is awaited, or yields, without changing what its caller sees."""

from __future__ import annotations

import time
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from papayya.core import limits, values
from papayya.core.facts import size_of
from papayya.core.record import Check, Step
from papayya.sdk.context import current
from papayya.sdk.notices import say_once
from papayya.sdk.options import contract_of, run_checks
from papayya.sdk.recording import failures, streams

if TYPE_CHECKING:
    from papayya.sdk.recording.trace import Trace

_MOST_CHUNKS = 100_000


class Call:
    """One call of a step's or an agent's function. Subclasses say where the finished step goes."""

    llm = False

    def __init__(
        self,
        trace: Trace,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        self.trace, self.fn, self.args, self.kwargs, self.options = trace, fn, args, kwargs, options
        self.contract = contract_of(options, args, kwargs) if options and trace.recording else {}
        self.attempt = 1
        self.notes: dict[str, Any] = {}  # how the answer was delivered, which replaying it must imitate
        self._reset()

    def _reset(self) -> None:
        self.ended = False
        self.notes.pop("grounding", None)
        self.marks: list[Check] = []
        self.chunks: list[Any] | None = None
        self.originals: list[Any] = []  # the chunks themselves, kept only for checks
        self.yielded = self.size = 0
        self.loss: str | None = None
        self.started, self.clock = time.time(), time.perf_counter()

    def invoke(self) -> Any:
        return self.inside(self.fn, *self.args, **self.kwargs)

    def inside(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        token = current.set(self)
        try:
            return fn(*args, **kwargs)
        finally:
            current.reset(token)

    async def awaiting(self, awaitable: Any) -> Any:
        token = current.set(self)
        try:
            return await awaitable
        finally:
            if current.get() is self:  # not when the collector closes this coroutine from somewhere else
                current.reset(token)

    def mark(self, reason: object) -> None:
        marks = self.trace.marks if self.ended else self.marks
        if len(marks) < 100:
            marks.append({"name": "mark_degraded", "reason": str(reason)[:1_000].strip() or "degraded"})

    def begin_stream(self) -> None:
        self.chunks = []
        self.trace.streaming[self] = None

    def abandon(self) -> None:
        self.end("abandoned")

    def chunk(self, value: Any) -> None:
        self.yielded += 1
        if self.ended or self.chunks is None or not self.trace.recording:
            return
        if self.yielded > _MOST_CHUNKS or self.size > limits.VALUE_BYTES:
            self.loss = "cut"
            return
        encoded, loss = values.encode(value)
        self.chunks.append(encoded)
        self.size += size_of(encoded)
        self.loss = self.loss or loss
        if "checks" in self.options:
            self.originals.append(value)

    def failed(self, error: BaseException, *, retry: bool = True) -> float | None:
        """Record the failure. Gives the seconds to wait if the call is to be made again."""
        self.end("failed", error=error)
        if not retry or self.yielded or self.attempt > self.options.get("retries", 0):
            return None
        if (wait := failures.delay(error, self.attempt)) is not None:
            self.attempt += 1
            self._reset()
            self.started, self.clock = self.started + wait, self.clock + wait
        return wait

    def end(self, state: str, value: Any = None, error: BaseException | None = None) -> None:
        if self.ended:
            return
        self.ended = True
        self.trace.streaming.pop(self, None)
        if self.trace.recording:
            try:
                self.keep(self._outcome(state, value, error), value)
            except Exception as fault:  # recording must never be what breaks the caller
                say_once(f"A call could not be recorded ({type(fault).__name__}). Your code was not affected.")

    def keep(self, step: Step, value: Any) -> None:
        raise NotImplementedError

    def _outcome(self, state: str, value: Any, error: BaseException | None) -> Step:
        step: Any = {
            "label": "",
            "duration_ms": round(max(time.perf_counter() - self.clock, 0) * 1000, 3),
            **self.notes,
        }
        if self.chunks is not None:
            step["output"], step["stream"], value = self.chunks, state, self.originals
        elif error is None:
            step["output"], self.loss = values.encode(value)
        if self.loss:
            step["output_loss"] = self.loss
        checks = self.marks
        if error is not None:
            step["error"] = failures.describe(error)
        elif state == "abandoned" or (self.chunks and self.loss == "cut"):
            step["contract"] = {"allow_empty": True}  # a part cannot be held to the terms of the whole
        else:
            if self.contract:
                step["contract"] = self.contract
            if "checks" in self.options:
                checks = self.inside(run_checks, self.options["checks"], value) + checks
        if checks:
            step["checks"] = checks
        return step


def called(call: Call) -> Any:
    """Make the call, and give back what it returns. What has yet to produce its answer is followed until it does."""
    while True:
        try:
            result = call.invoke()
        except BaseException as error:
            if (wait := call.failed(error)) is None:
                raise
        else:
            return awaited(call, result) if type(result) is CoroutineType else _adopted(call, result)
        time.sleep(wait)


async def awaited(call: Call, begun: Coroutine[Any, Any, Any] | None = None) -> Any:
    call.notes["awaited"] = True
    while True:
        try:
            result = await call.awaiting(begun or call.invoke())
        except BaseException as error:
            if (wait := call.failed(error)) is None:
                raise
        else:
            return _adopted(call, result)
        begun = None
        await _sleep(wait)


def iterated(call: Call, begun: Any = None) -> Generator[Any, Any, Any]:
    """`yield from`, with the call current only while the generator itself runs."""
    source, sent, thrown = begun, None, None
    while True:
        try:
            if source is None:
                source = call.invoke()
                call.begin_stream()
            value = call.inside(source.send, sent) if thrown is None else call.inside(source.throw, thrown)
        except StopIteration as stop:
            if call.trace.recording and stop.value is not None:
                call.notes["returned"] = values.encode(stop.value)[0]
            call.end("complete")
            return stop.value
        except BaseException as error:
            if (wait := call.failed(error, retry=begun is None)) is None:
                raise
            source = None
            time.sleep(wait)
            continue
        call.chunk(value)
        try:
            sent, thrown = (yield value), None
        except GeneratorExit:
            try:
                call.inside(source.close)
            finally:
                call.end("abandoned")
            raise
        except BaseException as error:
            thrown = error


def async_iterating(start: Callable[..., Call], begun: Any = None) -> Callable[..., AsyncGenerator[Any, Any]]:
    """An async generator function that follows the call which `start` makes of its arguments.

    Async generators have no `yield from`, so this is the wrapper itself rather than something a wrapper delegates to.
    """

    async def follow(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = start(*args, **kwargs)
        source, sent, thrown = begun, None, None
        while True:
            try:
                if source is None:
                    source = call.invoke()
                    call.begin_stream()
                value = await call.awaiting(
                    streams.owned(source.asend, sent) if thrown is None else source.athrow(thrown)
                )
            except StopAsyncIteration:
                call.end("complete")
                return
            except BaseException as error:
                if (wait := call.failed(error, retry=begun is None)) is None:
                    raise
                source = None
                await _sleep(wait)
                continue
            call.chunk(value)
            try:
                sent, thrown = (yield value), None
            except GeneratorExit:
                try:
                    await call.awaiting(source.aclose())
                finally:
                    call.end("abandoned")
                raise
            except BaseException as error:
                thrown = error

    return follow


def _adopted(call: Call, result: Any) -> Any:
    kind = type(result)
    follower: Any
    if not call.trace.recording and kind not in (GeneratorType, AsyncGeneratorType):
        call.end("complete")
        return result
    if kind is GeneratorType:
        result = follower = iterated(call, result)
    elif kind is AsyncGeneratorType:
        result = follower = async_iterating(lambda: call, result)()
    elif issubclass(kind, streams.Ours) or (call.llm and streams.is_stream(result)):
        result = follower = streams.watch(call, result)
    elif call.llm and kind is dict and streams.is_event_stream(result.get("stream")):  # Bedrock's converse_stream
        call.notes["stream_key"] = "stream"
        follower = streams.watch(call, result["stream"])
        result = result | {"stream": follower}
    else:
        call.end("complete", result)
        return result
    call.begin_stream()
    weakref.finalize(follower, call.abandon).atexit = False
    return result


async def _sleep(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)
