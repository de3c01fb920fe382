"""Where each framework runs a tool. Their own hooks must be passed to each agent, so their methods are wrapped."""

from __future__ import annotations

import contextvars
import functools
from typing import Any

from papayya.core.facts import structure_of
from papayya.sdk.integrations import tools
from papayya.sdk.integrations.model_call import harmless, unseen
from papayya.sdk.integrations.tools import Tool


def langchain(module: Any) -> None:
    """Every tool of LangChain and LangGraph goes through `BaseTool.run` or `arun`."""
    run, run_later = module.BaseTool.run, module.BaseTool.arun

    def described(tool: Any, given: Any, options: dict[str, Any]) -> tuple[Tool, Any]:
        with harmless():
            if type(given) is dict:
                names = getattr(tool.tool_call_schema, "model_fields", given)  # without those that LangGraph injects
                given = {name: value for name, value in given.items() if name in names}
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)._run
        return Tool(
            tool.name, function, refit=functools.partial(answering, tool.name, options.get("tool_call_id"))
        ), given

    def answering(name: str, call: str | None, result: Any) -> Any:
        """A recorded result answers the call that is made now, whose id is new. So does an effect with no result."""
        if call is None:
            return result
        if result is None:
            return module.ToolMessage("", tool_call_id=call, name=name)
        update = getattr(result, "update", None)  # of LangGraph's `Command`
        messages = update.get("messages", ()) if type(update) is dict else [result]
        for message in [each for each in messages if isinstance(each, module.ToolMessage)][-1:]:
            message.tool_call_id = call
        return result

    @functools.wraps(run)
    def running(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return tools.called(*described(tool, tool_input, kwargs), run, tool, tool_input, *args, **kwargs)

    @functools.wraps(run_later)
    async def running_later(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await tools.awaited(*described(tool, tool_input, kwargs), run_later, tool, tool_input, *args, **kwargs)

    module.BaseTool.run, module.BaseTool.arun = running, running_later


def pydantic_ai(module: Any) -> None:
    """For the module of function tools, and that of MCP servers."""
    toolset = getattr(module, "MCPToolset", None) or module.FunctionToolset
    call_tool = toolset.call_tool

    @functools.wraps(call_tool)
    async def calling(self: Any, name: str, tool_args: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        tool = Tool(name, getattr(getattr(self, "tools", {}).get(name), "function", None))
        return await tools.awaited(tool, tool_args, call_tool, self, name, tool_args, *args, **kwargs)

    toolset.call_tool = calling


def openai_agents(module: Any) -> None:
    """A tool holds its own function, so the wrapper is put on as the runner collects an agent's tools for a turn."""
    collect = module.AgentBase.get_all_tools

    @functools.wraps(collect)
    async def collecting(agent: Any, *args: Any, **kwargs: Any) -> Any:
        found = await collect(agent, *args, **kwargs)
        for tool in found:
            if hasattr(tool, "on_invoke_tool") and not isinstance(tool.on_invoke_tool, _Invoker):
                known = Tool(tool.name, getattr(tool, "__wrapped__", None), getattr(tool, "_is_agent_tool", False))
                tool.on_invoke_tool = _Invoker(known, tool.on_invoke_tool)
            elif any(getattr(tool, part, None) for part in ("executor", "editor", "computer")):
                unseen(f"the Agents SDK's {type(tool).__name__}", is_a_tool=True)
        return found

    module.AgentBase.get_all_tools = collecting


class _Invoker:
    """It passes for what it wraps, by whose class the SDK decides how to approve a call and to report its failure."""

    def __init__(self, tool: Tool, invoke: Any) -> None:
        self._papayya_tool, self.__wrapped__ = tool, invoke

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind = type(self.__wrapped__)
        return kind if hasattr(kind, "__agents_bind_function_tool__") else _Invoker

    def __getattr__(self, name: str) -> Any:
        if name in ("__wrapped__", "_papayya_tool"):  # while it is being copied
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    async def __call__(self, context: Any, arguments: str) -> Any:
        return await tools.awaited(self._papayya_tool, structure_of(arguments), self.__wrapped__, context, arguments)


def google_genai(module: Any) -> None:
    """Gemini's client runs the Python functions that it is given as tools."""

    def wrapped(run: Any, follow: Any) -> Any:
        return lambda args, function: follow(
            Tool(getattr(function, "__name__", "tool"), function), args, run, args, function
        )

    module.invoke_function_from_dict_args = wrapped(module.invoke_function_from_dict_args, tools.called)
    module.invoke_function_from_dict_args_async = wrapped(module.invoke_function_from_dict_args_async, tools.awaited)


def google_genai_mcp(module: Any) -> None:
    """It also calls the tools of an MCP session."""
    call_tool = module.McpToGenAiToolAdapter.call_tool

    @functools.wraps(call_tool)
    async def calling(adapter: Any, function_call: Any) -> Any:
        return await tools.awaited(Tool(function_call.name), function_call.args, call_tool, adapter, function_call)

    module.McpToGenAiToolAdapter.call_tool = calling


def litellm_batches(module: Any) -> None:
    """`batch_completion` makes its calls on threads of its own, which would have no item."""

    def submit(pool: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        return plain.submit(pool, contextvars.copy_context().run, call, *args, **kwargs)

    plain = module.ThreadPoolExecutor
    module.ThreadPoolExecutor = type(plain.__name__, (plain,), {"submit": submit})
