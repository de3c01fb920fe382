"""A span's input and output, by the GenAI, OpenInference and OpenLLMetry conventions.

Each reader gives keys of a step. What a span did not capture gives none, which is how a record says so.
"""

from __future__ import annotations

from typing import Any

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.facts import structure_of
from papayya.core.providers import read_reply
from papayya.intake.otlp.wire import Attributes

_HIDDEN = "__REDACTED__"  # what OpenInference writes in place of content that it was told to hide
_MOST_PARTS = 12  # in a flattened attribute's name


def read_input(attributes: Attributes) -> dict[str, Any]:
    if found := _plain(attributes, "input"):
        return _arguments(found) if "traceloop.entity.input" in attributes and len(found) == 1 else found
    if "gen_ai.input.messages" in attributes:
        found = _json("input", attributes["gen_ai.input.messages"])
        if "gen_ai.system_instructions" in attributes and type(found["input"]) is list:
            parts = _lenient(attributes["gen_ai.system_instructions"])
            found["input"] = [{"role": "system", "parts": parts}, *found["input"]]
        return found
    if "gen_ai.tool.call.arguments" in attributes:
        return {"input": _lenient(attributes["gen_ai.tool.call.arguments"])}
    messages = _flattened(attributes, "llm.input_messages.") or _flattened(attributes, "gen_ai.prompt.")
    if not messages or not any(message.keys() - {"role"} for message in messages):
        return {}
    return {"input": messages, "input_loss": "redacted"} if _hides(messages) else {"input": messages}


def read_output(attributes: Attributes, *, call: bool, captured: bool) -> dict[str, Any]:
    """For a model `call`, `llm` holds what its output says of it. `captured` is whether the span has its input."""
    found = _plain(attributes, "output")
    if found and not call:
        return found
    if found and "answer" in (reply := read_reply(found["output"]) or {}):
        return found | {"llm": reply}
    if "gen_ai.output.messages" in attributes:
        return _from_parts(_json("output", attributes["gen_ai.output.messages"]), call)
    if "gen_ai.tool.call.result" in attributes:
        return {"output": _lenient(attributes["gen_ai.tool.call.result"])}
    if not call:
        return {"output": documents} if (documents := _flattened(attributes, "retrieval.documents.")) else {}
    messages = _flattened(attributes, "llm.output_messages.") or _flattened(attributes, "gen_ai.completion.")
    # These instrumentations leave out empty text. A bare role is an empty answer only where content is captured.
    spoken = any(message.keys() - {"role", "finish_reason"} for message in messages)
    if _hides(messages) or not (spoken or (captured and any("role" in message for message in messages))):
        return found
    return _from_fields(messages)


def _plain(attributes: Attributes, side: str) -> dict[str, Any]:
    if (value := attributes.get(f"papayya.{side}")) is not None:
        return {side: _lenient(value)}
    if (value := attributes.get(f"traceloop.entity.{side}")) is not None:
        return _json(side, value)
    if (value := attributes.get(f"{side}.value")) is None or value == _HIDDEN:
        return {}
    form = attributes.get(f"{side}.mime_type")
    if form == "application/json":
        return _json(side, value)
    return {side: structure_of(value) if form is None and type(value) is str else value}


def _json(side: str, value: Any) -> dict[str, Any]:
    """JSON text that stops short was cut by the sender's limit on the length of an attribute."""
    if type(value) is not str:
        return {side: value}
    try:
        return {side: jsontext.loads_shallow(value)}
    except Refused:
        return {side: value, f"{side}_loss": "cut"} if value.startswith(("{", "[", '"')) else {side: value}


def _lenient(value: Any) -> Any:
    try:
        return jsontext.loads_shallow(value) if type(value) is str else value
    except Refused:
        return value


def _arguments(found: dict[str, Any]) -> dict[str, Any]:
    """OpenLLMetry records a call's arguments. An agent takes one value, or keywords."""
    call = found["input"]
    if type(call) is not dict or call.keys() != {"args", "kwargs"} or type(call["args"]) is not list:
        return found
    if not call["args"]:
        return {"input": call["kwargs"]}
    if len(call["args"]) == 1 and not call["kwargs"]:
        return {"input": call["args"][0]}
    return found | {"input_loss": "lossy"}  # the names of positional arguments are unknown


def _from_parts(found: dict[str, Any], call: bool) -> dict[str, Any]:
    """GenAI messages. Each of a call's is one choice; of an agent's, the last is its answer."""
    messages = found["output"]
    if "output_loss" in found or type(messages) is not list or messages != _objects(messages):
        return found
    message = messages[0 if call else -1] if messages else {}
    if messages and "parts" not in message:
        return _from_fields([message]) if call else found
    parts = [part for part in _objects(message.get("parts")) if part.get("type") != "reasoning"]
    calls = [_tool_call(part) for part in parts if part.get("type") == "tool_call"]
    text = _text(part.get("content") for part in parts if part.get("type") == "text")
    other = [part for part in parts if part.get("type") not in ("text", "refusal")]
    answer = calls or text or other or ""
    if not call:
        return {"output": answer}
    refused = any(part.get("type") == "refusal" for part in parts)
    return _answered(messages, answer, "refusal" if refused else message.get("finish_reason"))


def _from_fields(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """OpenInference's and OpenLLMetry's messages. The Responses API gives reasoning a message of its own."""
    calls: list[Any] = []
    pieces: list[Any] = []
    for message in messages:
        calls += [
            _tool_call(_inner(_inner(call, "tool_call"), "function")) for call in _objects(message.get("tool_calls"))
        ]
        if "function_call_name" in message:
            calls.append(
                {"name": message["function_call_name"], "arguments": message.get("function_call_arguments_json")}
            )
        contents = [_inner(part, "message_content") for part in _objects(message.get("contents"))]
        spoken = _text(part.get("text") for part in contents if part.get("type") != "reasoning")
        if message.get("role") not in ("thinking", "reasoning"):
            pieces.append(message.get("content") or spoken or [part for part in contents if "image" in part])
    said: Any = next((piece for piece in pieces if piece), "")
    answer = calls or said
    return _answered(messages, answer, "refusal" if messages[0].get("refusal") else messages[0].get("finish_reason"))


def _answered(messages: list[dict[str, Any]], answer: Any, stop: Any) -> dict[str, Any]:
    """One plain message is stored as its text."""
    llm = {"provider_stop_reason": stop} if stop and type(stop) is str else {}
    if len(messages) == 1 and type(answer) is str and stop != "refusal" and len(_objects(messages[0].get("parts"))) < 2:
        return {"output": answer, "llm": llm}
    return {"output": messages, "llm": llm | {"answer": answer}}


def _flattened(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """The list that attributes such as `prefix.0.message.role` spell out."""
    if not (names := [name for name in attributes if name.startswith(prefix)]):
        return []
    tree: dict[str, Any] = {}
    for name in sorted(names):
        *path, leaf = name[len(prefix) :].split(".", _MOST_PARTS)
        if path and path[0].isdecimal():
            node = tree
            for part in path:
                if type(node.get(part)) is not dict:
                    node[part] = {}
                node = node[part]
            node[leaf] = attributes[name]
    return [_inner(_inner(entry, "message"), "document") for entry in _objects(_listed(tree))]


def _listed(node: Any) -> Any:
    if type(node) is not dict:
        return node
    if all(key.isdecimal() for key in node):
        return [_listed(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _listed(child) for key, child in node.items()}


def _hides(messages: list[dict[str, Any]]) -> bool:
    return bool(messages) and f'"{_HIDDEN}"' in jsontext.dumps(messages)


def _tool_call(function: dict[str, Any]) -> dict[str, Any]:
    arguments = function.get("arguments")
    return {"name": function.get("name"), "arguments": structure_of(arguments) if type(arguments) is str else arguments}


def _inner(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return holder[key] if type(holder.get(key)) is dict else holder


def _objects(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if type(entry) is dict] if type(value) is list else []


def _text(pieces: Any) -> str:
    return "".join(piece for piece in pieces if type(piece) is str)
