"""CPU for recording a step beside one OpenTelemetry span, and the time that importing takes.

Each side counts all its threads, from the call to the bytes of the request: JSON and gzip for ours, and OTLP protobuf
for the span. Neither opens a socket. Each carries the same input and output.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from openai.types.chat import ChatCompletion
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import papayya

ITEMS, STEPS, ROUNDS = 400, 5, 7
DOC = {"id": "co_41", "url": "https://example.com/41", "text": "A sentence of an ordinary document. " * 25}
SUMMARY = {"summary": "What the document says, in brief. " * 5, "topics": ["one", "two", "three"]}
REPLY = ChatCompletion(
    id="chatcmpl-1",
    object="chat.completion",
    created=1,
    model="gpt-4o-2024-08-06",
    choices=[{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": SUMMARY["summary"]}}],
    usage={"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
)


class Encoder(SpanExporter):
    def export(self, spans):
        encode_spans(spans).SerializeToString()
        return SpanExportResult.SUCCESS


spans = TracerProvider()
spans.add_span_processor(BatchSpanProcessor(Encoder(), max_queue_size=100_000))
tracer = spans.get_tracer("benchmark")


@papayya.step(expect_fields=["summary"])
def summarize(doc):
    return SUMMARY


@papayya.llm
def ask(doc):
    return REPLY


def recorded(step):
    @papayya.agent
    def agent(doc):
        return [step(doc) for _ in range(STEPS)][-1]

    for _ in range(ITEMS):
        agent(DOC)
    assert papayya.flush(60)


def traced(attributes):
    for _ in range(ITEMS * STEPS):
        with tracer.start_as_current_span("step") as span:
            span.set_attributes({"input.value": json.dumps(DOC), **attributes()})
    assert spans.force_flush()


def of_a_reply():
    return {
        "output.value": REPLY.model_dump_json(),
        "gen_ai.response.model": REPLY.model,
        "gen_ai.response.finish_reasons": [REPLY.choices[0].finish_reason],
        "gen_ai.usage.input_tokens": REPLY.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": REPLY.usage.completion_tokens,
    }


CASES = {
    "step": lambda: recorded(summarize),
    "span with the same content": lambda: traced(lambda: {"output.value": json.dumps(SUMMARY)}),
    "LLM step (an openai reply)": lambda: recorded(ask),
    "span with the same reply": lambda: traced(of_a_reply),
}


def import_ms(statement):
    timed = f"import time; t = time.process_time(); {statement}; print((time.process_time() - t) * 1000)"
    with tempfile.TemporaryDirectory() as cache:  # with bytecode, as an installed package has
        command = [sys.executable, "-X", f"pycache_prefix={cache}", "-c", timed]
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        return statistics.median([float(subprocess.check_output(command, env=env)) for _ in range(ROUNDS + 1)][1:])


def main():
    answer = mock.MagicMock()
    answer.__enter__.return_value.configure_mock(status=200, headers={}, read=lambda: b'{"stored": 0}')
    seen = {name: [] for name in CASES}
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch("papayya.sdk.sending.transport.Transport._open", return_value=answer),
    ):
        os.environ.update(PAPAYYA_HOME=home, PAPAYYA_BASE_URL="http://127.0.0.1", PAPAYYA_API_KEY="cpk_benchmark")
        for _ in range(ROUNDS):
            for name, case in CASES.items():
                started = time.process_time()
                case()
                seen[name].append((time.process_time() - started) / (ITEMS * STEPS) * 1e6)
    for name, times in seen.items():
        print(f"{name:<34}{statistics.median(times):6.0f} µs of CPU  ({min(times):.0f} to {max(times):.0f})")
    for statement in ("import papayya", "from papayya import agent"):
        print(f"{statement:<34}{import_ms(statement):6.1f} ms of CPU")


if __name__ == "__main__":
    main()
