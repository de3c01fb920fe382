"""A framework's tool calls, as steps. Under `verify` they are answered from the fixture, unless they are safe."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from papayya.core import values
from papayya.core.text import clip
from papayya.sdk.recording import following, objects
from papayya.sdk.recording.recorded import OBJECTS_CHANGED, Answer
from papayya.sdk.recording.step_call import StepCall
from papayya.sdk.recording.trace import Trace
from papayya.sdk.steps import owner_of

_PAUSES = ("GraphInterrupt", "ParentCommand", "CallDeferred", "ApprovalRequired")  # exceptions that carry state
safe: set[str] = set()
effects: set[str] = set()


class Tool(NamedTuple):
    name: str
    function: Any = None  # the user's own, where it is known
    is_an_agent: bool = False  # it only makes model calls and runs tools, each of which is seen
    refit: Callable[[Any], Any] = lambda result: result  # makes a recorded result fit the call that is made now


class ToolCall(StepCall):
    """`arguments` are those that the model chose, without the framework's own state."""

    def __init__(self, tool: Tool, arguments: Any, run: Callable[[], Any]) -> None:
        self.tool = tool
        self.arguments = arguments if type(arguments) is dict else {"input": arguments}
        trace, parent = owner_of(f'The tool "{tool.name}"')
        # A tool that finds nothing, or that only writes, has not failed.
        options = {"allow_empty": True, "external": True, "effect": tool.name in effects}
        super().__init__(trace, run, (), {}, options, clip(tool.name), False, parent)
        self.notes["tool"] = True
        self.may_run = trace.mode != "verify" or tool.name in safe or (tool.is_an_agent and tool.name not in effects)

    def identify(self, trace: Trace, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.inputs, self.input_loss = values.encode(self.arguments)
        self.objects = objects.of_tool(self.tool.function, trace.namespace)

    def invoke(self) -> Any:
        if self.may_run:
            return super().invoke() if self.options["effect"] else self.inside(self.fn)
        found = self.recording(required=True)
        assert found is not None
        return self.played(found)

    def look_up(self, or_raised: bool) -> Answer | str:
        found = super().look_up(or_raised)
        if isinstance(found, Answer):
            if type(found.error).__name__ not in _PAUSES:
                return found
            found = "it paused the run, which cannot be replayed"
        reason = "its code changed" if found == OBJECTS_CHANGED else found
        if self.options["effect"]:
            return f"{reason}, and verify never runs an effect"
        return f'{reason}. If the tool is safe to run, say so with papayya.instrument(safe_tools=["{self.label}"])'

    def _as_called(self, value: Any, answer: Answer | None) -> Any:
        return super()._as_called(self.tool.refit(value), answer)

    def _is_awaited(self, answer: Answer | None) -> bool:
        return bool(self.notes.get("awaited"))


def called(tool: Tool, arguments: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return following.called(ToolCall(tool, arguments, functools.partial(fn, *args, **kwargs)))


async def awaited(tool: Tool, arguments: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    async def run() -> Any:
        result = fn(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return await following.awaited(ToolCall(tool, arguments, run))
