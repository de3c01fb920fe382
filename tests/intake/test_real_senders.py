"""OpenTelemetry's own exporter and an instrumentation of the `openai` package, against a real server."""

import json
import textwrap

import httpx
import pytest

from tests.intake.support import PROTOBUF, as_protobuf, call, export, new_trace, span
from tests.sdk.support import Provider, chat, chat_chunks, events
from tests.server import run

TRACING = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

tracing = TracerProvider()
tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=7))
tracer = tracing.get_tracer("app")
"""


def run_traced(server, script, *arguments):
    """Set up as docs/opentelemetry.md says. Small batches split traces between requests."""
    variables = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{server.url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"x-api-key={server.key}",
        "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
        "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "100",
        "OTEL_SERVICE_NAME": "helpdesk",
    }
    source = f"{TRACING}{textwrap.dedent(script)}\nassert tracing.force_flush(100_000)"
    done = server.python("-c", source, *arguments, env=server.env | variables)
    assert (done.code, done.err) == (0, "")


def listed(server, path="items/", **terms):
    return {item["item_id"]: item for item in server.http.get(path, params={"limit": 1000} | terms).json()["results"]}


@pytest.fixture
def provider():
    yield (provider := Provider())
    provider.close()


def test_an_instrumented_openai_client_is_recorded_graded_and_priced(server, provider):
    tool = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    cases = {
        "good": (chat("Hello"), None),
        "empty": (chat(""), "empty_string"),
        "cut": (chat("It was a", "length"), "llm_stop_reason:length"),
        "refused": (chat(None, refusal="No."), "llm_stop_reason:refusal"),
        "tool": (chat(None, "tool_calls", tool_calls=[tool]), None),
        "stream": (events(chat_chunks("Hel", "lo")), None),
        "limited": ((429, {"error": {"message": "Slow down."}}), "error:RateLimitError"),
        "hidden": (chat(""), None),
    }
    provider.replies = [reply for reply, _ in cases.values()]
    script = """
        import contextlib, sys
        import openai
        from openinference.instrumentation import TraceConfig, using_attributes
        from openinference.instrumentation.openai import OpenAIInstrumentor

        client = openai.OpenAI(base_url=sys.argv[1], api_key="none", max_retries=0)
        for name in sys.argv[2:]:
            config = TraceConfig(hide_inputs=name == "hidden", hide_outputs=name == "hidden")
            OpenAIInstrumentor().instrument(tracer_provider=tracing, config=config)
            with contextlib.suppress(openai.RateLimitError), using_attributes(session_id=name, user_id="acme"):
                messages = [{"role": "user", "content": "Greet."}]
                list(client.chat.completions.create(model="gpt-4o", messages=messages, stream=name == "stream"))
            OpenAIInstrumentor().uninstrument()
    """
    run_traced(server, script, provider.url, *cases)

    items = listed(server, agent="helpdesk", tenant="acme", outcome="any")
    assert {name: item["reason"] for name, item in items.items()} == {name: case[1] for name, case in cases.items()}
    assert {item["cost_usd"] for name, item in items.items() if name != "limited"} == {"0.00045"}
    good, hidden = (server.http.get(f"items/{name}/").json()["record"] for name in ("good", "hidden"))
    assert (good["input"]["messages"][0]["content"], good["steps"][0]["llm"]["answer"]) == ("Greet.", "Hello")
    assert (good["input_source"], hidden["input_source"]) == ("first_checkpoint_snapshot", "none")


def test_a_chunked_body_is_read(server):
    body = as_protobuf(export(span(new_trace(), 1, attributes=call() | {"papayya.item_id": "chunked"})))
    chunks = iter([body[:50], body[50:]])
    response = server.http.post(
        httpx.URL(f"{server.url}/v1/traces"), content=chunks, headers={"Content-Type": PROTOBUF}
    )

    assert (response.request.headers["Transfer-Encoding"], response.status_code) == ("chunked", 200)
    assert list(listed(server, outcome="any")) == ["chunked"]


def test_a_body_streamed_over_http2_with_no_length_is_read(server):
    body = json.dumps(export(span(new_trace(), 1, attributes=call() | {"papayya.item_id": "streamed"})))
    headers = ["-H", f"X-Api-Key: {server.key}", "-H", "Content-Type: application/json"]
    curl = ["curl", "-sS", "--http2-prior-knowledge", "-X", "POST", "-T", "-", "-w", " %{http_version}", *headers]

    done = run([*curl, f"{server.url}/v1/traces"], cwd=server.folder, env=server.env, input=body)

    assert (done.out, list(listed(server, outcome="any"))) == ("{} 2", ["streamed"])


def runs():
    """Two hundred executions of fetch, then a model call, with every kind of outcome among them."""
    for n in range(200):
        text = "" if n % 7 == 3 else f"Page {n}."
        answer = "" if n % 11 == 5 else json.dumps({"summary": "" if n % 5 == 1 else f"Summary {n}."})
        reply = chat(answer, "length" if n % 13 == 4 else "stop")
        reply["usage"] = {"prompt_tokens": 100 + n, "completion_tokens": n % 9}
        error = {"type": "TimeoutError", "message": "slow", "category": "timeout"} if n % 17 == 6 else None
        yield {
            "id": f"{n:04}",
            "tenant": ("acme", "globex", "initech")[n % 3],
            "input": {"n": n},
            "steps": [
                {"label": "fetch", "output": text},
                {"label": "ask", "output": reply, "model": reply["model"], "usage": reply["usage"]},
            ],
            **({"error": error} if error else {"output": json.loads(answer or "null")}),
        }


SDK_AND_OTLP = """
    import contextlib, json
    import papayya

    rows = [json.loads(line) for line in open("runs.jsonl")]

    def ending(row):
        if "error" in row:
            raise TimeoutError("slow")
        return row["output"]

    @papayya.agent(name="sdk")
    def recorded(run, n):
        fetched, asked = rows[n]["steps"]
        run.step("fetch", lambda: fetched["output"])()
        run.llm_step("ask", lambda: asked["output"])()
        return ending(rows[n])

    def traced(row):
        names = {"papayya.agent": "otlp", "papayya.item_id": row["id"], "papayya.tenant": row["tenant"]}
        with tracer.start_as_current_span("job", attributes=names) as root:
            root.set_attribute("papayya.input", json.dumps(row["input"]))
            fetched, asked = rows[row["input"]["n"]]["steps"]
            tracer.start_span("fetch", attributes={"output.value": fetched["output"]}).end()
            [choice] = asked["output"]["choices"]
            parts = [{"type": "text", "content": choice["message"]["content"]}]
            tracer.start_span("ask", attributes={
                "gen_ai.operation.name": "chat",
                "gen_ai.response.model": asked["model"],
                "gen_ai.usage.input_tokens": asked["usage"]["prompt_tokens"],
                "gen_ai.usage.output_tokens": asked["usage"]["completion_tokens"],
                "gen_ai.response.finish_reasons": [choice["finish_reason"]],
                "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
            }).end()
            root.set_attribute("papayya.output", json.dumps(ending(row)))

    for row in rows:
        with contextlib.suppress(TimeoutError):
            recorded.run(row["input"], item_id=row["id"], partition_key=row["tenant"])
        with contextlib.suppress(TimeoutError):
            traced(row)
    assert papayya.flush(100)
"""


def test_the_same_200_runs_by_sdk_otlp_and_file_give_the_same_outcomes_and_cohorts(server):
    (server.folder / "runs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in runs()))
    run_traced(server, SDK_AND_OTLP)
    assert server.cli("import", "runs.jsonl", "--agent", "file").code == 0

    def seen(agent):
        items = listed(server, agent=agent, outcome="any")
        found = {id: [item[key] for key in ("tenant", "outcome", "reason", "cost_usd")] for id, item in items.items()}
        written = [{}, {"tenant": "globex"}, {"outcome": "failed"}, {"reason": "llm_stop_reason:length"}]
        cohorts = {str(terms): set(listed(server, agent=agent, **terms)) for terms in written}
        for example in ("0001", "0003", "0004", "0006"):
            search = server.http.post("probes/", json={"like": items[example]["id"], "all_tenants": True}).json()
            for each in search["proposals"]:
                cohorts[each["label"], each["condition"], each["field_key"]] = set(listed(server, probe=each["probe"]))
        return found, cohorts

    outcomes, cohorts = seen("sdk")

    assert len(outcomes) == 200
    reasons = {None, "empty_string", "llm_stop_reason:length", "error:TimeoutError"}
    assert {reason for _, _, reason, _ in outcomes.values()} == reasons
    assert cohorts["ask", "field_blank", "summary"] >= {f"{n:04}" for n in range(1, 200, 5)}
    assert seen("otlp") == (outcomes, cohorts)
    assert seen("file") == (outcomes, cohorts)
