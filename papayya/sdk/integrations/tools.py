"""A framework's tool calls, as steps. Under `verify` they are answered from the fixture, unless they are safe."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from papayya.core import values
from papayya.core.text import clip
from papayya.sdk.recording import following
from papayya.sdk.recording.recorded import Answer
from papayya.sdk.recording.step_call import StepCall
from papayya.sdk.recording.trace import Trace
from papayya.sdk.steps import owner_of

safe: set[str] = set()
effects: set[str] = set()


class ToolCall(StepCall):
    """`arguments` are those that the model chose, without the framework's own state."""

    def __init__(self, name: str, arguments: Any, run: Callable[[], Any]) -> None:
        self.arguments = arguments if type(arguments) is dict else {"input": arguments}
        trace, parent = owner_of(f'The tool "{name}"')
        # A tool that finds nothing, or that only writes, has not failed.
        options = {"allow_empty": True, "external": True, "effect": name in effects}
        super().__init__(trace, run, (), {}, options, clip(name), False, parent)
        self.notes["tool"] = True
        self.may_run = name in safe or trace.mode != "verify"

    def identify(self, trace: Trace, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.inputs, self.input_loss = values.encode(self.arguments)

    def invoke(self) -> Any:
        if self.may_run:
            return super().invoke() if self.options["effect"] else self.inside(self.fn)
        found = self.recording(required=True)
        assert found is not None
        return self.played(found)

    def look_up(self, or_raised: bool) -> Answer | str:
        found = super().look_up(or_raised)
        advice = f'. If the tool is safe to run, say so with papayya.instrument(safe_tools=["{self.label}"])'
        return found + advice if isinstance(found, str) else found

    def _is_awaited(self, answer: Answer | None) -> bool:
        return bool(self.notes.get("awaited"))


def called(name: str, arguments: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return following.called(ToolCall(name, arguments, functools.partial(fn, *args, **kwargs)))


async def awaited(name: str, arguments: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    async def run() -> Any:
        result = fn(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return await following.awaited(ToolCall(name, arguments, run))
