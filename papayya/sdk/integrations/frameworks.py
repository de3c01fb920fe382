"""Where each framework runs a tool. Their own hooks must be passed to each agent, so their methods are wrapped."""

from __future__ import annotations

import functools
from typing import Any

from papayya.core.facts import structure_of
from papayya.sdk.integrations import tools
from papayya.sdk.integrations.model_call import unseen


def langchain(module: Any) -> None:
    """Every tool of LangChain and LangGraph goes through `BaseTool.run` or `arun`."""

    def wrapped(run: Any, follow: Any) -> Any:
        @functools.wraps(run)
        def running(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
            chosen = tool_input
            if type(chosen) is dict:
                offered = tool.tool_call_schema  # without the arguments that LangGraph injects
                names = getattr(offered, "model_fields", chosen)
                chosen = {name: value for name, value in chosen.items() if name in names}
            return follow(tool.name, chosen, run, tool, tool_input, *args, **kwargs)

        return running

    run, run_later = wrapped(module.BaseTool.run, tools.called), wrapped(module.BaseTool.arun, tools.awaited)

    @functools.wraps(run)
    def answering(tool: Any, *args: Any, **kwargs: Any) -> Any:
        return _as_message(run(tool, *args, **kwargs), tool, kwargs.get("tool_call_id"), module)

    @functools.wraps(run_later)
    async def answering_later(tool: Any, *args: Any, **kwargs: Any) -> Any:
        return _as_message(await run_later(tool, *args, **kwargs), tool, kwargs.get("tool_call_id"), module)

    module.BaseTool.run, module.BaseTool.arun = answering, answering_later


def _as_message(result: Any, tool: Any, call: str | None, module: Any) -> Any:
    """A recorded message answers the id of the call that is made now. So does a deferred effect with no recording."""
    if call is not None and result is None:
        return module.ToolMessage("", tool_call_id=call, name=tool.name)
    if call is not None and isinstance(result, module.ToolMessage) and result.tool_call_id != call:
        return result.model_copy(update={"tool_call_id": call})
    return result


def pydantic_ai(module: Any) -> None:
    """For the module of function tools, and that of MCP servers."""
    toolset = getattr(module, "MCPToolset", None) or module.FunctionToolset
    call_tool = toolset.call_tool

    @functools.wraps(call_tool)
    async def calling(self: Any, name: str, tool_args: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return await tools.awaited(name, tool_args, call_tool, self, name, tool_args, *args, **kwargs)

    toolset.call_tool = calling


def openai_agents(module: Any) -> None:
    """A tool holds its own function, so the wrapper is put on as the runner collects an agent's tools for a turn."""
    collect = module.AgentBase.get_all_tools

    @functools.wraps(collect)
    async def collecting(agent: Any, *args: Any, **kwargs: Any) -> Any:
        found = await collect(agent, *args, **kwargs)
        for tool in found:
            if hasattr(tool, "on_invoke_tool") and not isinstance(tool.on_invoke_tool, _Invoker):
                tool.on_invoke_tool = _Invoker(tool.name, tool.on_invoke_tool)
            elif any(getattr(tool, part, None) for part in ("executor", "editor", "computer")):
                unseen(f"the Agents SDK's {type(tool).__name__}")
        return found

    module.AgentBase.get_all_tools = collecting


class _Invoker:
    def __init__(self, name: str, invoke: Any) -> None:
        self._name, self.__wrapped__ = name, invoke

    def __getattr__(self, name: str) -> Any:
        if name in ("__wrapped__", "_name"):  # while it is being copied
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    async def __call__(self, context: Any, arguments: str) -> Any:
        return await tools.awaited(self._name, structure_of(arguments), self.__wrapped__, context, arguments)


def google_genai(module: Any) -> None:
    """Gemini's client runs the Python functions that it is given as tools."""

    def wrapped(run: Any, follow: Any) -> Any:
        return lambda args, function: follow(function.__name__, args, run, args, function)

    module.invoke_function_from_dict_args = wrapped(module.invoke_function_from_dict_args, tools.called)
    module.invoke_function_from_dict_args_async = wrapped(module.invoke_function_from_dict_args_async, tools.awaited)
