"""The turns in one request or reply, in the forms of the providers, the frameworks and OpenTelemetry."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from papayya.core.facts import structure_of
from papayya.core.providers.common import Body, first, has, mapping, mappings

_ROLES = {
    "system": "system developer system-prompt",
    "user": "user human user-prompt request",
    "assistant": "assistant ai model response aimessagechunk",
    "result": "tool function",
}
_KIND_OF_ROLE = {role: kind for kind, roles in _ROLES.items() for role in roles.split()}
_CALLS = ("tool_use", "tool_call", "tool-call", "server_tool_use", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "tool-return", "retry-prompt")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_INSTRUCTIONS = ("system", "instructions", "systemInstruction", "system_instruction", "system_prompt")
_PROMPTS = ("prompt", "message", "user_message", "input", "contents", "question", "query")
_RESPONSES_ID = re.compile(r"(?:rs|ws|fs|ci|ig|mcp)_")  # of reasoning, or of a tool that OpenAI ran itself
_DEPTH = 3  # at which a request's messages are still looked for


@dataclass(eq=False)
class Turn:
    kind: str  # system, user, assistant, reasoning, call, result (of a call that is not shown), or step
    content: Any = None  # what was said; of a call or a step, its arguments
    name: str = ""
    id: str = ""
    results: list[Any] = field(default_factory=list)  # what a call or a step gave, if that is known
    error: str = ""
    steps: list[int] = field(default_factory=list)  # the positions of the steps that it comes from

    @cached_property
    def key(self) -> tuple[str, str, str]:
        """Equal for a turn and its copy in a later request. Frameworks rewrite ids, so those are left out."""
        said = self.content.strip() if isinstance(self.content, str) else json.dumps(self.content, sort_keys=True)
        return self.kind, self.name, said


def read_request(request: Any, *, to_a_model: bool = False, depth: int = 0) -> list[Turn]:
    """Empty unless it holds messages. What is sent to a model may also be a bare prompt."""
    if isinstance(request, list) and request and all(map(_is_message, request)):
        return _paired([turn for message in request for turn in _message(message)])
    if to_a_model and isinstance(request, str):
        return [Turn("user", request)] if request.strip() else []
    body = mapping(request)
    inside = body.values() if body else request[:3] if isinstance(request, list) else ()
    found = (
        read_request(each, depth=depth + 1) for each in inside if depth < _DEPTH and each is not body.get("system")
    )
    turns = next(filter(None, found), [])
    prompt = next((body[name] for name in _PROMPTS if isinstance(body.get(name), str)), None)
    if to_a_model and prompt is None and len(body) == 1 and isinstance(only := next(iter(body.values())), str):
        prompt = only
    if prompt and (turns or to_a_model):
        turns.append(Turn("user", prompt))
    if turns and (rules := first(mapping(body.get("config")) | body, *_INSTRUCTIONS)):
        turns[:0] = _parts("system", mapping(rules).get("parts", rules))
    return turns


def read_reply(reply: Any) -> list[Turn]:
    """Empty unless it is a provider's reply, or a message, that says something."""
    body = mapping(reply)
    choice = mapping(next(iter(mappings(first(body, "choices", "candidates"))), None))
    inner = mapping(body.get("output")).get("message")
    whole = None if isinstance(reply, list) and len(reply) > 1 else reply  # several are chunks of a stream, or choices
    for found in (first(choice, "message", "content"), inner, body.get("message"), body.get("output"), whole):
        messages = found if isinstance(found, list) else [found]
        if messages and all(map(_is_message, messages)):
            return _paired([turn for message in messages for turn in _message(message, "assistant")])
    return []


def read_answer(answer: Any) -> list[Turn]:
    """From a model call's `answer`: its text, or the tools that it asks for."""
    calls = mappings(answer)
    if calls and len(calls) == len(answer) and all(call.keys() == {"name", "arguments"} for call in calls):
        return [_call(call) for call in calls]
    return [Turn("assistant", answer)]


def parsed(value: Any) -> Any:
    """Tools are often given JSON as text, and return it so."""
    return structure_of(value) if isinstance(value, str) else value


def _is_message(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and value[0] in ("system", "user", "human", "ai", "assistant")
    message = _unwrapped(value)
    if str(message.get("type")).endswith(("_call", "_call_output")) or message.get("type") == "reasoning":
        return "call_id" in message or bool(_RESPONSES_ID.match(str(message.get("id"))))
    spoken = has(message, "content", "parts", "contents", "tool_calls", "function_call")
    return spoken and (bool(_kind(message)) or (message.keys() == {"parts"} and bool(mappings(message["parts"]))))


def _unwrapped(value: Any) -> Body:
    """LangChain serializes a message as its class and arguments, or as its type and data."""
    message = mapping(value)
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        return {"type": str(path[-1]).removesuffix("Message")} | mapping(message.get("kwargs"))
    return mapping(message["data"]) | {"type": message["type"]} if message.keys() == {"type", "data"} else message


def _kind(message: Body) -> str:
    return _KIND_OF_ROLE.get(str(first(message, "role", "kind", "type")).lower(), "")


def _message(value: Any, default: str = "user") -> list[Turn]:
    message = {"role": value[0], "content": value[1]} if isinstance(value, list) else _unwrapped(value)
    form, kind = str(message.get("type")), _kind(message) or default
    content = first(message, "content", "parts", "contents", "refusal")
    if form == "reasoning":
        return list(_parts("reasoning", message.get("summary") or content))
    if form.endswith("_call"):
        return [_call({"name": form} | message)]
    if form.endswith("_call_output") or (kind == "result" and "parts" not in message):
        return [_result(message)]
    turns = list(_parts(kind, content))
    known = {turn.id for turn in turns if turn.id}  # LangChain lists a call beside the block that holds it
    calls = map(_call, [*mappings(message.get("tool_calls")), *mappings([message.get("function_call")])])
    return turns + [call for call in calls if call.id not in known]


def _parts(kind: str, content: Any) -> Iterator[Turn]:
    """Pieces of text that follow each other are one turn."""
    held: Turn | None = None
    for part in content if isinstance(content, list) else [content]:
        turn = _part(kind, part)
        if turn is None or turn.content == "":
            continue
        if held and held.kind == turn.kind and turn.kind not in ("call", "result"):
            held.content += f"\n{turn.content}"
            continue
        if held:
            yield held
        held = turn
    if held:
        yield held


def _part(kind: str, value: Any) -> Turn | None:
    if not isinstance(value, dict):
        return None if value is None else Turn(kind, str(value))
    part = mapping(value.get("message_content")) or value
    form = str(first(part, "type", "part_kind") or "")
    if call := mapping(first(part, "toolUse", "functionCall", "function_call")) or (form in _CALLS and part):
        return _call(call)
    is_result = form in _RESULTS or form.endswith("_tool_result")
    if result := mapping(first(part, "toolResult", "functionResponse", "function_response")) or (is_result and part):
        return _result(result)
    thought = mapping(mapping(part.get("reasoningContent")).get("reasoningText"))
    if thought or part.get("thought") or form in ("thinking", "reasoning"):
        kind = "reasoning"
    if isinstance(text := first(part | thought, "text", "content", "thinking", "refusal"), str):
        return Turn(_KIND_OF_ROLE.get(form, kind), text)
    what = form or next((name for name in part if part[name] is not None), "")
    return None if what in ("", "cachePoint") else Turn(kind, f"[{what}]")  # an image or a file is only named


def _call(call: Body) -> Turn:
    call = mapping(call.get("tool_call")) or call
    function = mapping(first(call, "function", "custom")) or call
    arguments = parsed(first(function, "arguments", "input", "args", "action"))
    name = str(first(function, "name", "tool_name") or "")
    return Turn("call", {} if arguments in (None, "") else arguments, name, str(first(call, *_IDS) or ""))


def _result(result: Body) -> Turn:
    given = first(result, "content", "output", "response", "result")
    blocks = mappings(given)
    if blocks and all(block.keys() <= {"type", "text", "json"} and has(block, "text", "json") for block in blocks):
        pieces = [first(block, "text", "json") for block in blocks]
        given = pieces[0] if len(pieces) == 1 else pieces
    name = str(first(result, "name", "tool_name") or "")
    return Turn("result", parsed(given), name, str(first(result, *_IDS) or ""))


def _paired(turns: list[Turn]) -> list[Turn]:
    """Each result is put with its call."""
    kept: list[Turn] = []
    waiting: list[Turn] = []
    for turn in turns:
        if turn.kind == "result" and (call := call_of(turn, waiting)):
            call.results = [turn.content]
            waiting.remove(call)
            continue
        kept.append(turn)
        waiting += [turn] if turn.kind == "call" else []
    return kept


def call_of(result: Turn, calls: list[Turn]) -> Turn | None:
    """By its id; where either has none, the first of that name."""
    by_id = (call for call in calls if call.id and call.id == result.id)
    by_name = (call for call in calls if not (call.id and result.id) and result.name in ("", call.name))
    return next(by_id, None) or next(by_name, None)
