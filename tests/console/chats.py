"""One support chat, as each provider's client would record it."""

import json

RULES, ASKED, ORDER = "Be brief.", "Where is ORD-1?", {"order": "ORD-1"}
STATUS, ANSWER, THANKS, BYE = {"status": "late"}, "It is late.", "Thanks", "Any time."
TOLD = [
    ("system", RULES, []),
    ("user", ASKED, []),
    ("call", ORDER, [STATUS]),
    ("assistant", ANSWER, []),
    ("user", THANKS, []),
    ("assistant", BYE, []),
]


def _said(role, text):
    return {"role": role, "content": text}


def _openai(bye):
    call = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": json.dumps(ORDER)}}
    messages = [
        _said("user", ASKED),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": json.dumps(STATUS)},
        *(_said("assistant", ANSWER), _said("user", THANKS), _said("assistant", bye)),
    ]
    return (
        messages,
        lambda history: {"model": "gpt-4o", "messages": [_said("system", RULES), *history]},
        lambda message: {"model": "gpt-4o", "choices": [{"message": message, "finish_reason": "stop"}]},
    )


def _responses(bye):
    def reply(text):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}

    messages = [
        _said("user", [{"type": "input_text", "text": ASKED}]),
        {"type": "function_call", "id": "fc1", "call_id": "c1", "name": "look_up", "arguments": json.dumps(ORDER)},
        {"type": "function_call_output", "call_id": "c1", "output": json.dumps(STATUS)},
        *(reply(ANSWER), _said("user", THANKS), reply(bye)),
    ]
    return (
        messages,
        lambda history: {"instructions": RULES, "input": history},
        lambda message: {"object": "response", "status": "completed", "output": [message]},
    )


def _anthropic(bye):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": json.dumps(STATUS)}]}
    messages = [
        _said("user", ASKED),
        _said("assistant", [{"type": "tool_use", "id": "c1", "name": "look_up", "input": ORDER}]),
        _said("user", [result]),
        _said("assistant", [{"type": "text", "text": ANSWER}]),
        _said("user", THANKS),
        _said("assistant", [{"type": "text", "text": bye}]),
    ]
    return (
        messages,
        lambda history: {"system": [{"type": "text", "text": RULES}], "messages": history},
        lambda message: message | {"type": "message", "stop_reason": "end_turn"},
    )


def _alternating(holder, roles, parts):
    return [{"role": roles[n % 2], holder: [part]} for n, part in enumerate(parts)]


def _texts(bye):
    return [{"text": text} for text in (ANSWER, THANKS, bye)]


def _gemini(bye):
    call, result = {"name": "look_up", "args": ORDER}, {"name": "look_up", "response": STATUS}
    parts = [{"text": ASKED}, {"functionCall": call}, {"functionResponse": result}, *_texts(bye)]
    return (
        _alternating("parts", ("user", "model"), parts),
        lambda history: {"systemInstruction": {"parts": [{"text": RULES}]}, "contents": history},
        lambda message: {"candidates": [{"content": message, "finishReason": "STOP"}]},
    )


def _bedrock(bye):
    call = {"toolUseId": "c1", "name": "look_up", "input": ORDER}
    result = {"toolUseId": "c1", "content": [{"json": STATUS}]}
    parts = [{"text": ASKED}, {"toolUse": call}, {"toolResult": result}, *_texts(bye)]
    return (
        _alternating("content", ("user", "assistant"), parts),
        lambda history: {"system": [{"text": RULES}], "messages": history},
        lambda message: {"output": {"message": message}, "stopReason": "end_turn"},
    )


def _langchain(bye):
    messages = [
        {"type": "human", "content": ASKED},
        {"type": "ai", "content": "", "tool_calls": [{"id": "c1", "name": "look_up", "args": ORDER}]},
        {"type": "tool", "tool_call_id": "c1", "name": "look_up", "content": json.dumps(STATUS)},
        *({"type": kind, "content": text} for kind, text in (("ai", ANSWER), ("human", THANKS), ("ai", bye))),
    ]
    return messages, lambda history: {"input": [["system", RULES], *history]}, lambda message: message


def _opentelemetry(bye):
    def text(content):
        return {"type": "text", "content": content}

    call = {"type": "tool_call", "id": "c1", "name": "look_up", "arguments": ORDER}
    result = {"type": "tool_call_response", "id": "c1", "response": STATUS}
    messages = _alternating(
        "parts", ("user", "assistant"), [text(ASKED), call, result, *map(text, (ANSWER, THANKS, bye))]
    )
    messages[2]["role"] = "tool"
    return messages, lambda history: [{"role": "system", "parts": [text(RULES)]}, *history], lambda message: [message]


FORMS = {
    form.__name__[1:]: form for form in (_openai, _responses, _anthropic, _gemini, _bedrock, _langchain, _opentelemetry)
}


def chat(form="openai", *, bye=BYE, tool_step=True):
    """The fields of a record with three model calls, each of which is sent all that came before."""
    messages, request, reply = FORMS[form](bye)
    steps = [
        {"label": "respond", "input": request(messages[:n]), "output": reply(messages[n]), "llm": {"answer": answer}}
        for n, answer in ((1, [{"name": "look_up", "arguments": ORDER}]), (3, ANSWER), (5, bye))
    ]
    steps[1:1] = [{"label": "look_up", "input": ORDER, "output": STATUS}] if tool_step else []
    return {"input": ASKED, "steps": steps, "output": bye}
