"""One call in progress, and the step that it becomes when it ends."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from papayya.core import limits, values
from papayya.core.facts import size_of
from papayya.core.record import Check, Step
from papayya.core.text import clip
from papayya.sdk.notices import say_once
from papayya.sdk.options import contract_of
from papayya.sdk.recording import failures
from papayya.sdk.recording.trace import Trace

_MOST_CHUNKS = 100_000
current: ContextVar[Call | None] = ContextVar("papayya_call", default=None)  # the call that the running code is inside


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
        self.trace.streaming[self.abandon] = None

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
        self.trace.streaming.pop(self.abandon, None)
        if self.trace.recording:
            try:
                self.keep(self._outcome(state, value, error), value)
            except Exception as fault:  # recording must never be what breaks the caller
                say_once(f"A call could not be recorded ({type(fault).__name__}). Your code was not affected.")

    def keep(self, step: Step, value: Any) -> None:
        raise NotImplementedError

    def _outcome(self, state: str, value: Any, error: BaseException | None) -> Step:
        seconds = max(time.perf_counter() - self.clock, 0)
        step: Any = {"label": "", "duration_ms": round(seconds * 1000, 3), **self.notes}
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
                checks = self.inside(_run_checks, self.options["checks"], value) + checks
        if checks:
            step["checks"] = checks
        return step


def _run_checks(checks: Iterable[Callable[[Any], object]], output: Any) -> list[Check]:
    results = []
    for check in checks:
        result: Check = {"name": clip(str(getattr(check, "__name__", type(check).__name__)))}
        try:
            answer = check(output)
            if inspect.iscoroutine(answer):
                answer.close()
                raise TypeError("a check cannot be async")
            if answer is False:
                result["reason"] = result["name"]
            elif answer is not True and answer:
                result["reason"] = str(answer)[:1_000]
        except Exception as error:
            described = failures.describe(error)
            result["error"] = f"{described['type']}: {described['message']}"
        results.append(result)
    return results
