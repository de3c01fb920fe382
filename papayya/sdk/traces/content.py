"""A span's input and output, by the GenAI, OpenInference and OpenLLMetry conventions.

Each reader gives keys of a step. What a span did not capture gives none, which is how a record says so.
"""

from __future__ import annotations

from typing import Any

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.facts import structure_of
from papayya.core.providers import normal_stop_reason, read_reply
from papayya.core.providers.common import mapping
from papayya.core.record import Llm
from papayya.sdk.traces.spans import Attributes

_HIDDEN = "__REDACTED__"  # what OpenInference writes in place of content that it was told to hide
_TRUNCATED = "anthropic.content.truncated"
_CUT = {"input_loss": "cut"}
_WITH_ARGUMENTS = ("traceloop.entity.input", "langfuse.observation.input")
_WHOLE = {"input": "gen_ai.prompt", "output": "gen_ai.completion"}  # the first GenAI convention's names
_TOOL_PARTS = ("tool_call", "tool_call_response")
_MOST_PARTS = 12  # in a flattened attribute's name


def read_input(attributes: Attributes, *, dropped: bool) -> dict[str, Any]:
    """`dropped` says that the span lost attributes. Messages that take several are then no longer the whole input."""
    if found := _plain(attributes, "input"):
        return _arguments(found) if len(found) == 1 and not attributes.keys().isdisjoint(_WITH_ARGUMENTS) else found
    if "gen_ai.tool.call.arguments" in attributes:
        return {"input": _lenient(attributes["gen_ai.tool.call.arguments"])}
    if "gen_ai.input.messages" in attributes:
        found = _json("input", attributes["gen_ai.input.messages"])
        if "gen_ai.system_instructions" in attributes and type(found["input"]) is list:
            parts = _lenient(attributes["gen_ai.system_instructions"])
            found["input"] = [{"role": "system", "parts": parts}, *found["input"]]
        return found | _CUT if dropped or attributes.get(_TRUNCATED) else found
    prefix = "llm.input_messages."
    if not (messages := _flattened(attributes, prefix)):
        messages = _flattened(attributes, prefix := "gen_ai.prompt.")
    if not any(message.keys() - {"role"} for message in messages):
        return {}
    if _hides(messages):
        return {"input": messages, "input_loss": "redacted"}
    # An export may have lost the count of what was dropped. Messages that are not numbered from 0 still show it.
    numbers = {name[len(prefix) :].partition(".")[0] for name in attributes if name.startswith(prefix)}
    whole = not dropped and numbers.issuperset(map(str, range(len(messages))))
    return {"input": messages} | ({} if whole else _CUT)


def read_output(attributes: Attributes, *, call: bool, captured: bool) -> dict[str, Any]:
    """For a model `call`, `llm` holds what its output says of it. `captured` is whether the span has its input."""
    found = _plain(attributes, "output")
    if found and not call:
        return found
    if found and "answer" in (reply := read_reply(found["output"]) or {}):
        if reply["answer"] is None and mapping(found["output"]).get("object") == "chat.completion.chunk":
            reply["answer"] = ""  # a stream that was joined, and had no text
        return found | {"llm": reply}
    if "gen_ai.output.messages" in attributes:
        spoken = _from_parts(_json("output", attributes["gen_ai.output.messages"]), call)
        return {} if attributes.get(_TRUNCATED) and not spoken["output"] else spoken  # emptied by the limit
    if "gen_ai.tool.call.result" in attributes:
        return {"output": _lenient(attributes["gen_ai.tool.call.result"])}
    if not call:
        return {"output": documents} if (documents := _flattened(attributes, "retrieval.documents.")) else {}
    whole = _from_message(found["output"]) if found else None
    if whole and whole.get("stop_reason") == "refusal":  # which the flattened messages leave out
        return found | {"llm": whole}
    messages = _flattened(attributes, "llm.output_messages.") or _flattened(attributes, "gen_ai.completion.")
    # These instrumentations leave out empty text. A bare role is an empty answer only where content is captured.
    has_content = any(message.keys() - {"role", "finish_reason"} for message in messages)
    if not _hides(messages) and (has_content or (captured and any("role" in message for message in messages))):
        return _from_fields(messages)
    return found | {"llm": whole} if whole else found


def _plain(attributes: Attributes, side: str) -> dict[str, Any]:
    if (value := attributes.get(f"papayya.{side}")) is not None:
        return {side: _lenient(value)}
    if (value := attributes.get(f"traceloop.entity.{side}")) is not None:
        return _of_a_chain(side, _json(side, value))
    if (value := attributes.get(f"{side}.value", attributes.get(_WHOLE[side]))) is None or value == _HIDDEN:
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


def _of_a_chain(side: str, found: dict[str, Any]) -> dict[str, Any]:
    """OpenLLMetry wraps what a LangChain step took or gave with the other arguments of the callback."""
    key, held = f"{side}s", mapping(found[side])
    is_wrapped = {key, "kwargs"} <= held.keys() <= {key, "kwargs", "tags", "metadata"}
    return {side: held[key]} if is_wrapped else found


def _lenient(value: Any) -> Any:
    try:
        return jsontext.loads_shallow(value) if type(value) is str else value
    except Refused:
        return value


def _arguments(found: dict[str, Any]) -> dict[str, Any]:
    """OpenLLMetry and Langfuse record a call's arguments. An agent takes one value, or keywords."""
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
    answer = _final_answer(parts, normal_stop_reason(message.get("finish_reason")) == "tool_call")
    if not call:
        return {"output": answer}
    refused = any(part.get("type") == "refusal" for part in parts)
    return _answered(messages, answer, "refusal" if refused else message.get("finish_reason"))


def _final_answer(parts: list[dict[str, Any]], ends_in_tools: bool) -> Any:
    """One message may hold a whole tool loop. A call that has its result is only the way to the answer."""
    results = [at for at, part in enumerate(parts) if part.get("type") == "tool_call_response"]
    for some in (parts[results[-1] + 1 :], parts) if results else (parts,):
        pending = ends_in_tools or some is not parts or not results
        calls = [_tool_call(part) for part in some if pending and part.get("type") == "tool_call"]
        if answer := calls or _text(part.get("content") for part in some if part.get("type") == "text"):
            return answer
    return [part for part in parts if part.get("type") not in ("text", "refusal", *_TOOL_PARTS)] or ""


def _from_message(output: Any) -> Llm | None:
    """The reply in what a tracing tool keeps of one: LangChain's generations, or the assistant's message alone."""
    if type(generations := mapping(output).get("generations")) is list:
        choices = generations[0] if generations and type(generations[0]) is list else generations
        choice = mapping(choices[0]) if choices else {}
        facts = mapping(choice.get("generation_info"))
        message = mapping(choice.get("message")) or {"content": choice.get("text", "")}
        output = {"role": "assistant", "response_metadata": facts} | _inner(message, "kwargs")
    elif type(output) is list and len(output) == 1:
        [output] = output
    if type(output) is not dict or output.get("role") != "assistant" or not output.keys() & {"content", "tool_calls"}:
        return None
    if "response_metadata" in output or any("args" in call for call in _objects(output.get("tool_calls"))):
        body = {"content": ""} | output | {"type": "ai"}
    elif any(block.get("type") == "tool_use" for block in _objects(output.get("content"))):
        body = output | {"type": "message"}
    else:
        body = {"choices": [{"message": output | {"content": output.get("content") or ""}}]}
    reply = read_reply(body) or {}
    reply.pop("provider", None)  # the form of the message says nothing of who answered
    return reply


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
