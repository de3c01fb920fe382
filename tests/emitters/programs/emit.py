"""`emit.py EMITTER PROVIDER [bare]` holds the conversations, and sends their spans where OTEL_* says.

With `bare`, the program opens no span of its own. With SPANS_FILE, it writes each request there as a line of JSON.
"""

import asyncio
import contextlib
import json
import os
import sys

import talking
from google.protobuf.json_format import MessageToJson
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult


class FileExporter(SpanExporter):
    def export(self, spans):
        with open(os.environ["SPANS_FILE"], "a") as file:
            print(MessageToJson(encode_spans(spans), indent=None), file=file)
        return SpanExportResult.SUCCESS


exporter = FileExporter() if "SPANS_FILE" in os.environ else OTLPSpanExporter()
emitter, provider, *bare = sys.argv[1:]
tracing = TracerProvider()
tracing.add_span_processor(BatchSpanProcessor(exporter, max_export_batch_size=37))
trace.set_tracer_provider(tracing)


def openinference():
    if provider == "openai":
        from openinference.instrumentation.openai import OpenAIInstrumentor as Instrumentor
    else:
        from openinference.instrumentation.anthropic import AnthropicInstrumentor as Instrumentor
    Instrumentor().instrument()
    return getattr(talking, f"with_{provider}")()


def openllmetry():
    if provider == "openai":
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor as Instrumentor
    else:
        from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor as Instrumentor
    Instrumentor().instrument()
    return getattr(talking, f"with_{provider}")()


def anthropic():
    os.environ["ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"] = "content"
    return talking.with_anthropic()


def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.exceptions import AgentRunError
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=talking.URL, api_key="none"))
    agent = Agent(model, name="parcels", tools=[talking.track], retries=0)
    loop = asyncio.new_event_loop()

    async def ignore(context, events):
        async for _ in events:
            pass

    def answer(question, stream):
        with contextlib.suppress(AgentRunError):
            loop.run_until_complete(agent.run(question, event_stream_handler=ignore if stream else None))

    return answer


def langfuse():
    import langfuse.openai

    keys = {"public_key": "pk-none", "secret_key": "sk-none", "base_url": talking.URL}
    # The program's own processor exports every span, so Langfuse's has nothing to send.
    langfuse.Langfuse(**keys, tracer_provider=tracing, should_export_span=lambda span: False)
    return langfuse.observe(talking.with_openai())


answer = globals()[emitter]()
for conversation in talking.conversations():
    if bare:
        answer(conversation["question"], conversation["stream"])
        continue
    names = {"papayya.item_id": conversation["id"], "papayya.tenant": conversation["tenant"]}
    with tracing.get_tracer("app").start_as_current_span("request", attributes=names) as root:
        if (text := answer(conversation["question"], conversation["stream"])) is not None:
            root.set_attribute("papayya.input", json.dumps(conversation["question"]))
            root.set_attribute("papayya.output", json.dumps(text))
assert tracing.force_flush(100_000)
