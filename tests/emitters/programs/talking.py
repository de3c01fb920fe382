"""An assistant with one tool, written against each provider's own client."""

import json
import os

URL = os.environ["PROVIDER_URL"]
SCHEMA = {"type": "object", "properties": {"parcel": {"type": "integer"}}}


def conversations():
    with open("conversations.json") as file:
        return json.load(file)


def track(parcel: int) -> str:
    """Say where a parcel is."""
    return f"{parcel} is in transit"


def with_openai(client=None):
    import openai

    client = client or openai.OpenAI(base_url=URL, api_key="none", max_retries=0)
    tools = [{"type": "function", "function": {"name": "track", "parameters": SCHEMA}}]

    def ask(messages, stream):
        request = {"model": "gpt-4o", "messages": messages, "tools": tools}
        if not stream:
            return client.chat.completions.create(**request).choices[0].message
        chunks = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
        return [chunk.choices[0].delta for chunk in chunks if chunk.choices][0]  # noqa: RUF015 (it reads them all)

    def answer(question, stream):
        messages = [{"role": "user", "content": question}]
        while (message := ask(messages, stream)).tool_calls:
            [call] = message.tool_calls
            function = {"name": call.function.name, "arguments": call.function.arguments}
            result = track(**json.loads(call.function.arguments))
            messages = [
                *messages,
                {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]
        return message.content or ""

    return answer


def with_anthropic():
    import anthropic

    client = anthropic.Anthropic(base_url=URL, api_key="none", max_retries=0)
    request = {"model": "claude-haiku-4-5", "max_tokens": 100, "tools": [{"name": "track", "input_schema": SCHEMA}]}

    def ask(messages, stream):
        if not stream:
            return client.messages.create(**request, messages=messages)
        with client.messages.stream(**request, messages=messages) as events:
            list(events)
            return events.get_final_message()

    def answer(question, stream):
        messages = [{"role": "user", "content": question}]
        while (message := ask(messages, stream)).stop_reason == "tool_use":
            [call] = message.content
            used = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
            result = {"type": "tool_result", "tool_use_id": call.id, "content": track(**call.input)}
            messages = [*messages, {"role": "assistant", "content": [used]}, {"role": "user", "content": [result]}]
        return "".join(block.text for block in message.content)

    return answer
