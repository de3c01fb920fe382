"""When two requests to a model provider are the same call."""

from typing import Any

_CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId")
_CALLS = ("tool_calls", "functionCall", "functionResponse", "tool_use", "function_call")
_USERS_DATA = ("args", "arguments", "response", "json", "output")


def comparable(api: str, body: dict[str, Any]) -> dict[str, Any]:
    """The request without what a framework makes up anew each time. The ids of tool calls are numbered in order."""
    numbers: dict[str, int] = {}

    def walk(value: Any, within: str) -> Any:
        if type(value) is list:
            return [walk(part, within) for part in value]
        if type(value) is not dict or within in (*_USERS_DATA, "call input"):
            return value
        is_call = within in _CALLS or value.get("type") in _CALLS or "toolUseId" in value
        return {
            key: numbers.setdefault(part, len(numbers))
            if type(part) is str and (key in _CALL_IDS or (key == "id" and is_call))
            else walk(part, "call input" if key == "input" else key)
            for key, part in sorted(value.items())
        }

    kept = {"api": api} | {key: part for key, part in body.items() if key != "prompt_cache_key"}
    return kept | {key: walk(kept[key], key) for key in ("messages", "contents", "input") if key in kept}
