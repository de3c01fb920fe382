"""One call of a step: made, answered from a recording or left out, and then kept on its item."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

from papayya.core import providers, values
from papayya.core.record import TOKEN_KINDS, Llm, Step
from papayya.core.text import clip
from papayya.sdk import context
from papayya.sdk.notices import say_once
from papayya.sdk.recording import fingerprint, objects
from papayya.sdk.recording.calls import Call
from papayya.sdk.recording.recorded import CODE_CHANGED, Answer, NoRecording, input_digest, raised_as
from papayya.sdk.recording.streams import Played
from papayya.sdk.recording.trace import Trace, executing, moment

_MODEL_ARGUMENTS = ("model", "modelId", "model_id", "model_name")


class StepCall(Call):
    sample: Any = None  # the latest chunk of a stream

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
        self.private: bool = trace.private or bool(options.get("private") or (self.parent and self.parent.private))
        self.number = 0  # given once a step runs inside this one
        self.asked_inside = False  # an LLM step began inside this one
        self.paid_inside: set[int] = set()  # the input tokens that each of those reported
        self.answer: Answer | None = None
        self.raised: dict[str, Any] | None = None
        self.skipped = False
        self.inputs: dict[str, Any] = {}
        self.input_loss: str | None = None
        self.code: str | None = None
        self.objects = ""
        if self.parent and not self.parent.number:
            self.parent.number = next(trace.numbers)
        if llm:
            for outer in self._outer():
                outer.asked_inside = True
        self.matched = self.replayable or bool(options.get("effect"))  # by its input, when the item runs again
        if trace.recording and (self.matched or not self.private):
            self.identify(trace, fn, args, kwargs)
        super().__init__(trace, fn, args, kwargs, options)

    def identify(self, trace: Trace, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Take what makes this call the same as a recorded one."""
        named = fingerprint.named_arguments(fn, args, kwargs)
        self.inputs, self.input_loss = values.encode(named)
        if self.replayable:
            self.code = fingerprint.of(fn, args, trace.namespace)
            self.objects = objects.digest(fn, args, named, bool(self.input_loss), trace.namespace)

    def invoke(self) -> Any:
        trace = self.trace
        if self.options.get("effect"):
            return self._skip() if trace.skips_effects else super().invoke()
        if not self.replayable or trace.answers == "live":
            return super().invoke()
        if self.llm and context.instrumented and trace.recordings.was_on_the_wire(self.label):
            return super().invoke()  # the calls inside are matched by their requests, which hold the whole prompt
        found = self.recording(required=trace.answers == "recorded")
        return super().invoke() if found is None else self.played(found)

    def look_up(self, or_raised: bool) -> Answer | str:
        take = partial(self.trace.recordings.take, self.label, self.inputs, objects=self.objects, or_raised=or_raised)
        if (found := take(self.code)) == CODE_CHANGED:
            return take(fingerprint.of(self.fn, self.args, self.trace.namespace, with_keys=True))
        return found

    def recording(self, *, required: bool) -> Answer | None:
        """None if the call has to be made. Where a recording is `required`, the item is stopped instead."""
        found = self.look_up(required)
        if isinstance(found, Answer):
            self._reuse(found)
            return found
        if required:
            self.stop(found)
        if self.attempt == 1:
            self.trace.miss(self.label, found)
        return None

    def played(self, found: Answer) -> Any:
        if found.error is not None:
            if self._is_awaited(found):
                return _raising(found.error)
            raise found.error
        value = _delivered(found, lambda: self.stop("the code now reads more of the stream than was recorded"))
        return self._as_called(value, found)

    def _reuse(self, answer: Answer) -> None:
        self.answer = answer
        if "grounding" in answer.step:
            self.notes["grounding"] = answer.step["grounding"]
        self.marks += [check for check in answer.step.get("checks", ()) if check.get("name") == "mark_degraded"]
        self.number = self._carry_over(answer.step)

    def stop(self, reason: str) -> NoReturn:
        if self.trace.recording:
            self.trace.miss(self.label, reason, stopped=True)
        else:
            for trace in list(executing):
                trace.miss(
                    self.label, "it ran in another thread without run.step(...), so it was not recorded", stopped=True
                )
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
            value = _delivered(answer, lambda: None)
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
        return _ready(value) if self._is_awaited(answer) else value

    def _is_awaited(self, answer: Answer | None) -> bool:
        if answer and answer.step.keys() & {"code", "effect"}:  # recorded by this SDK, which saw how it was delivered
            later = answer.step.get("awaited")
        else:
            later = inspect.iscoroutinefunction(inspect.unwrap(self.fn))
        return bool(later or self.notes.get("awaited"))

    def failed(self, error: BaseException, *, retry: bool = True) -> float | None:
        self.raised = raised_as(error) if self.replayable and self.trace.recording else None
        wait = super().failed(error, retry=retry)
        replayed, self.answer = self.answer, None
        return 0 if replayed and wait is not None else wait  # a recording needs no time to recover

    def keep(self, step: Any, value: Any) -> None:
        step.update(label=self.label, input=self.inputs, started_at=moment(self.started))
        if self.private:
            del step["input"]
            step["input_loss"] = "redacted"
            if self.matched:
                step.setdefault("input_digest", input_digest(self.inputs))
        elif self.input_loss:
            step["input_loss"] = self.input_loss
        if self.raised and "error" in step:
            step["raised"] = self.raised
        if self.code:
            step["code"] = self.code
        if self.code or self.objects:
            step["objects"] = self.objects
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
            self._warn_if_unread(step, self.sample if "stream" in step else value)
        if "error" in step:
            self.trace.marks += self.marks  # a step that raised has no grade to carry them
        self.trace.add(step)

    def chunk(self, value: Any) -> None:
        self.sample = value
        super().chunk(value)

    def _warn_if_unread(self, step: Step, value: Any) -> None:
        llm = step["llm"]
        if not llm.keys() & {"answer", "provider", "wrapper"} and _is_a_librarys(value):
            llm["unread"] = True
        if providers.is_unread(step):
            say_once(
                f'The "{self.label}" step returned a {type(value).__name__} that Papayya cannot read as a model\'s '
                "reply, so an empty or cut-off answer may pass as ok. Return the provider's own reply, or call "
                "papayya.instrument()."
            )

    def readable(self, output: Any) -> Any:
        return values.plain(output)

    def _reply(self, step: Step) -> Llm:
        output = self.readable(step["output"])
        if "stream" in step:
            found = providers.read_stream(output, ended=step.get("stream") == "complete" and self.loss != "cut") or {}
        else:
            found = providers.read_reply(output) or {}
        if self.answer and not found:  # an imported step holds the answer, with its facts beside it
            found = self.answer.step.get("llm", {}).copy()
        if "stream" in step and step["stream"] != "complete" and "stop_reason" not in found:  # type: ignore[typeddict-item]
            found.pop("output_tokens", None)  # a running count, not the total
        if self._only_wraps(found):  # the call itself is a step inside this one, and must be counted once
            found.update({kind: 0 for kind in TOKEN_KINDS if kind in found})  # type: ignore[typeddict-item]
            found["wrapper"] = True
        elif "input_tokens" in found:
            for outer in self._outer():
                outer.paid_inside.add(found["input_tokens"])
        if "model" not in found:
            asked = (self.options.get("model"), *(self.inputs.get(name) for name in _MODEL_ARGUMENTS))
            if model := next((name for name in asked if type(name) is str and name.strip()), None):
                found["model"] = clip(model)
        return found

    def _only_wraps(self, found: Llm) -> bool:
        """A provider's reply that no inner step gave is a call of its own, such as a chat after an embedding."""
        if self.answer:
            return bool(self.answer.step.get("llm", {}).get("wrapper"))
        if "input_tokens" not in found:
            return self.asked_inside
        return bool(self.paid_inside) and ("provider" not in found or found["input_tokens"] in self.paid_inside)

    def _outer(self) -> Iterator[StepCall]:
        outer = self.parent
        while outer:
            yield outer
            outer = outer.parent


def _is_a_librarys(value: Any) -> bool:
    kind = type(value)
    return not issubclass(kind, str) and "-packages" in fingerprint.file_of(kind) and kind.__module__ != "numpy"


def _delivered(answer: Answer, exhausted: Callable[[], Any]) -> Any:
    """The value in the form that the original call gave it. `exhausted` is called past the end of a part."""
    if "stream" not in answer.step:
        return answer.value
    played = Played(answer.value, exhausted if answer.step["stream"] != "complete" else lambda: answer.returned)
    return {answer.step["stream_key"]: played} if "stream_key" in answer.step else played


async def _ready(value: Any) -> Any:
    return value


async def _raising(error: Exception) -> NoReturn:
    raise error
