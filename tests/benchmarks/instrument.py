"""The CPU that `papayya.instrument()` adds to a call of OpenAI's client, beside OpenInference's instrumentation of it.

Each side counts all its threads, from the call to the bytes that would be sent: compressed JSON for ours, and OTLP
protobuf for theirs. No socket is opened. The sides take turns in short rounds, so a busy machine slows them alike.
"""

import gc
import json
import os
import tempfile
import time
from unittest import mock

import httpx2
import openai
from openinference.instrumentation.openai import OpenAIInstrumentor

import papayya
from tests.benchmarks.common import finish, show, target, value
from tests.benchmarks.recording import spans
from tests.sdk.support import chat, chat_chunks, events

ITEMS, CALLS, ROUNDS = 4, 5, 25
ANSWER = "What the document says, in brief. " * 10
WHOLE = {"headers": {"content-type": "application/json"}, "content": json.dumps(chat(ANSWER))}
STREAM = {"headers": {"content-type": "text/event-stream"}, "content": events(chat_chunks(*["word "] * 100)).encode()}
SCHEMA = {"type": "object", "properties": {name: {"type": "string", "description": ANSWER[:60]} for name in "abcd"}}
TOOLS = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": SCHEMA}} for n in range(5)]


def turns(count):
    return [{"role": ("user", "assistant")[n % 2], "content": value(n, "turn", 900)["text"]} for n in range(count)]


CASES = {
    "one message": {"messages": turns(1)},
    "21 messages and 5 tools": {"messages": turns(21), "tools": TOOLS},
    "a stream of 100 chunks": {"messages": turns(1), "stream": True},
}


def answer(request):
    if b'"stream":true' in request.content:
        return httpx2.Response(200, headers=STREAM["headers"], content=iter(STREAM["content"].splitlines(True)))
    return httpx2.Response(200, **WHOLE)


http = httpx2.Client(transport=httpx2.MockTransport(answer))
client = openai.OpenAI(api_key="made-up-0123456789", base_url="http://127.0.0.1/v1", http_client=http)


def item(case):
    for _ in range(CALLS):
        reply = client.chat.completions.create(model="gpt-4o", **CASES[case])
        assert len(list(reply)) > 100 if "stream" in CASES[case] else reply.choices
    return "Done."


def cost(work, case, flush=lambda: True):
    gc.collect()
    started = time.process_time()
    for _ in range(ITEMS):
        work(case)
    assert flush()
    return (time.process_time() - started) / (ITEMS * CALLS) * 1e6


def main():
    plain = httpx2.Client.send
    papayya.instrument()
    recorded, theirs = papayya.agent(item), OpenAIInstrumentor()
    gc.freeze()
    for case in CASES:
        bare, ours, traced = [], [], []
        for _ in range(ROUNDS):
            ours.append(cost(recorded, case, lambda: papayya.flush(60)))
            with mock.patch.object(httpx2.Client, "send", plain):
                bare.append(cost(item, case))
                theirs.instrument(tracer_provider=spans)
                traced.append(cost(item, case, spans.force_flush))
                theirs.uninstrument()
        show(f"{case}: the call itself", bare, "µs")
        added = [
            show(f"{case}: added by {name}", [one - other for one, other in zip(side, bare, strict=True)], "µs")
            for name, side in (("Papayya", ours), ("OpenInference", traced))
        ]
        target(f"{case}: our share of OpenInference's CPU", added[0] / added[1], most=1)


if __name__ == "__main__":
    taken = mock.MagicMock()
    taken.__enter__.return_value.configure_mock(status=200, headers={}, read=lambda: b'{"stored": 0}')
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch("papayya.sdk.sending.transport.Transport._open", return_value=taken),
    ):
        os.environ.update(PAPAYYA_HOME=home, PAPAYYA_BASE_URL="http://127.0.0.1", PAPAYYA_API_KEY="cpk_benchmark")
        try:
            main()
        finally:
            papayya.flush(60)
    finish()
