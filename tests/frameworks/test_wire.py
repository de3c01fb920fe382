"""What happens around a call: retries, errors, streams, other traffic, and other instrumentation."""

import asyncio
import contextlib
import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import httpx
import litellm
import openai
import pytest
import requests
from botocore.config import Config
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import papayya
from papayya.core.providers import is_unread
from papayya.core.record import error_of, output_of
from papayya.ledger.costs.prices import Pricer
from papayya.sdk.integrations import bodies, endpoints, model_call
from tests.frameworks.provider import FRAMES, events, frame, whole
from tests.frameworks.support import ASKED, KEY, calls, holds, reason, verified
from tests.frameworks.test_clients import ON_BEDROCK, WAYS, agent_of, bedrock, gemini, gpt
from tests.sdk.support import chat, chat_chunks, execute, labels, python, save_fixture, write

BUSY = whole({"error": {"message": "Try later.", "code": 503, "status": "UNAVAILABLE"}}, 503)


def ask(**options):
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=ASKED, **options)


def retrying_gemini(url):
    with gemini(url, retry_options={"attempts": 3, "initial_delay": 0.001, "jitter": 0.001}) as client:
        return client.models.generate_content(model="gemini-2.5-flash", contents="Hi").text


@pytest.mark.parametrize(
    "call", [lambda url: WAYS["openai_chat"](url, "Hi"), retrying_gemini], ids=["openai", "gemini"]
)
def test_a_clients_own_retries_are_one_step_whether_or_not_they_succeed(call, provider):
    agent = papayya.agent(lambda: call(provider.url), name="a")
    provider.script = [BUSY, BUSY]
    record = execute(agent)
    assert (reason(record), labels(record), record["steps"][0]["wire"]["attempts"]) == ("ok", ["llm", "output"], 3)

    provider.script = [BUSY] * 3
    failed = execute(agent)
    assert (labels(failed), failed["steps"][0]["error"]["category"]) == (["llm", "output"], "provider")
    again = verified(agent, failed)
    assert (again.verdict, error_of(again.record)["type"]) == ("still_not_ok", error_of(failed)["type"])
    assert len(provider.requests) == 6


def test_a_fix_to_the_handling_of_a_providers_error_is_proved_offline(provider):
    provider.script = [whole({"error": {"message": f"Bad URL /v1?key={KEY}", "code": "context_length_exceeded"}}, 400)]
    record = execute(papayya.agent(lambda: ask(), name="a"))

    def careful():
        try:
            return ask()
        except openai.BadRequestError as error:
            return error.code

    result = verified(papayya.agent(careful), record)
    assert (result.verdict, output_of(result.record), holds(record, KEY)) == ("fixed", "context_length_exceeded", False)


QUOTA = {"message": "You exceeded your current quota, please check your plan.", "code": "insufficient_quota"}
BAD_KEY = {
    "code": 400,
    "message": "API key not valid.",
    "status": "INVALID_ARGUMENT",
    "details": [{"reason": "API_KEY_INVALID"}],
}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
SERVER_ERROR = {"error": {"message": "Sorry about that.", "type": "server_error"}}
THROTTLED = (
    200,
    FRAMES,
    [frame("messageStart", {"role": "assistant"}), frame("throttlingException", {"message": "Slow."}, "exception")],
)


@pytest.mark.parametrize(
    ("name", "reply", "category"),
    [
        ("openai_chat", whole({"error": QUOTA}, 429), "credit"),
        ("gemini_content", whole({"error": BAD_KEY}, 400), "auth"),
        ("anthropic_async_stream", events([OVERLOADED]), "provider"),
        ("openai_chat_stream", events([chat_chunks("It left")[0], SERVER_ERROR]), "provider"),
        ("bedrock_converse_stream", THROTTLED, "rate_limit"),
    ],
)
def test_an_error_gets_its_category_from_the_providers_code(name, reply, category, provider):
    provider.script = [reply] * 3
    assert error_of(execute(agent_of(name, provider), "A-1"))["category"] == category


def test_bedrocks_error_is_raised_again_as_the_client_raises_it(provider):
    def careful():
        client = bedrock(provider.url, config=Config(retries={"total_max_attempts": 1}))
        try:
            return client.converse(modelId=ON_BEDROCK, messages=[])
        except client.exceptions.ValidationException as error:
            return error.response["Error"]["Code"]

    provider.script = [whole({"__type": "ValidationException", "message": "Too long."}, 400)]
    agent = papayya.agent(careful)
    assert output_of(verified(agent, execute(agent)).record) == "ValidationException"
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        whole({"error": {"code": 502, "message": "Upstream failed."}}),
        whole(chat("") | {"choices": None, "error": {"code": 502, "message": "Upstream failed."}}),
        (200, "text/html", [b"<html>Sign in to the proxy</html>"]),
        whole(chat(None, "tool_calls", tool_calls=[{"id": "1", "function": {"name": "made_up", "arguments": "{}"}}])),
    ],
    ids=["an error", "null choices", "a web page", "a tool that was not offered"],
)
def test_a_200_that_is_no_answer_is_degraded(reply, provider):
    provider.script = [reply]
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    assert reason(execute(papayya.agent(lambda: ask(tools=tools) and "done", name="a"))) == "llm_stop_reason:error"


def test_an_answer_that_geminis_client_continues_by_itself_is_not_cut_off(provider):
    part = {"content": {"role": "model", "parts": [{"text": "Well. "}]}, "finishReason": "CONTINUATION"}
    provider.script = [whole({"candidates": [part | {"continuationToken": "bmV4dA=="}]})]
    agent = agent_of("gemini_content", provider)
    record = execute(agent, "A-1")
    assert (reason(record), output_of(record), len(calls(record))) == ("ok", f"Well. {provider.text}", 2)
    assert verified(agent, record).verdict == "still_ok"
    provider.script = [whole({"candidates": [part]})]
    assert reason(execute(agent, "A-1")) == "llm_stop_reason:length"


def test_a_stream_that_closes_early_is_degraded_and_not_priced(provider, project):
    provider.script = [events(chat_chunks("It left on")[:1]), events(provider.message_events()[:3])]
    for name in ("openai_chat_stream", "anthropic_async_stream"):
        record = execute(agent_of(name, provider), "A-1")
        assert (reason(record), Pricer(project).cost(*calls(record))) == ("llm_stop_reason:error", None)


def test_a_stream_that_loses_its_connection_keeps_what_arrived(provider):
    status, kind, pieces = events(chat_chunks("It left on"))
    provider.script = [(status, kind, [pieces[0], None])]
    step = execute(agent_of("openai_chat_stream", provider), "A-1")["steps"][0]
    assert (step["llm"]["answer"], step["error"]["category"]) == ("It left on", "provider")


@pytest.mark.parametrize("gzip", [False, True])
def test_a_stream_that_the_agent_stops_reading_is_ok(provider, gzip):
    provider.gzip = gzip
    agent = papayya.agent(lambda: next(ask(stream=True)).choices[0].delta.content, name="a")
    record = execute(agent)
    assert (reason(record), labels(record)) == ("ok", ["llm", "output"])
    assert output_of(verified(agent, record).record) == output_of(record) == "It left"
    reading_on = verified(papayya.agent(lambda: len(list(ask(stream=True))), name="a"), record)
    assert ("reads more of the stream" in reading_on.reason) == (record["steps"][0]["stream"] == "abandoned")


def test_a_stream_is_passed_on_as_it_arrives(provider):
    seen, waited = threading.Event(), []
    provider.between_pieces = lambda: waited.append(seen.wait(10))
    assert reason(execute(papayya.agent(lambda: [seen.set() or "chunk" for _ in ask(stream=True)], name="a"))) == "ok"
    assert waited[0] is True


def test_a_call_inside_an_llm_step_is_priced_once_and_its_whole_request_is_compared(provider):
    prompt = {"text": "Be brief."}

    @papayya.llm(allow_empty=True)
    def summarize():
        return ask(extra_body={"instructions": prompt["text"]})

    agent = papayya.agent(lambda: summarize().model, name="a")
    provider.text = ""
    record = execute(agent)
    assert (reason(record), labels(record)) == ("ok", ["llm", "summarize", "output"])
    assert [llm["input_tokens"] for llm in calls(record)] == [100]
    assert verified(agent, record).verdict == "still_ok"
    prompt["text"] = "Be long."
    assert "the system prompt" in verified(agent, record).reason


def test_a_fixture_from_before_instrument_was_called_replays_as_it_did(provider, request):
    agent = papayya.agent(lambda run: run.llm_step("ask", ask)().model, name="a")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("papayya.sdk.integrations.httpx.begin", lambda *args: None)
        record = execute(agent)
    assert labels(record) == ["ask", "output"]
    assert (verified(agent, record).verdict, len(provider.requests)) == ("still_ok", 1)


def test_live_on_miss_makes_only_the_request_that_changed(provider):
    def agent(second):
        return papayya.agent(lambda: [ask().model, ask(temperature=second).model], name="a")

    result = verified(agent(1), execute(agent(0)), "recorded_or_live")
    assert (result.verdict, [step.get("reused") for step in result.record["steps"][:2]]) == ("still_ok", [True, None])
    assert result.misses == [{"label": "llm", "reason": "its request changed at temperature: 0 is now 1"}]
    assert len(provider.requests) == 3


def test_calls_made_side_by_side_get_their_own_answers_in_any_order(provider):
    def agent(order):
        async def both():
            async with openai.AsyncOpenAI() as client:
                asked = (client.chat.completions.create(model=name, messages=ASKED) for name in order)
                return {name: reply.id for name, reply in zip(order, await asyncio.gather(*asked), strict=True)}

        return papayya.agent(both)

    provider.answer = lambda path, body: whole(chat("Yes.") | {"id": body["model"]})
    assert output_of(verified(agent("ba"), execute(agent("ab"))).record) == {"a": "a", "b": "b"}


def test_the_calls_of_a_litellm_batch_belong_to_the_item(provider, sent):
    @papayya.agent(name="support")
    def support(question):
        return [reply.choices[0].message.content for reply in litellm.batch_completion("openai/gpt-4o", [ASKED] * 2)]

    support("Where?")
    [record] = sent()
    assert (len(calls(record)), verified(support, record).verdict, len(provider.requests)) == (2, "still_ok", 2)


def test_a_call_on_a_thread_with_no_item_is_named_and_is_still_blocked(provider, capsys):
    @papayya.agent
    def threaded():
        with ThreadPoolExecutor() as pool:
            return pool.submit(ask).result().model

    record = execute(threaded)
    assert "A model call ran outside any item" in capsys.readouterr().err
    assert (verified(threaded, record).stopped, len(provider.requests)) == (True, 1)


def test_a_private_or_redacted_request_is_matched_by_its_digest(provider):
    def shown(value):
        return value.replace("A-1", "[order]") if type(value) is str else value

    for options in ({"redact": shown}, {"input_ref": lambda order: 7, "load_input": lambda ref: "x"}):
        agent = papayya.agent(lambda order: ask().model, name="a", **options)
        record = execute(agent, "x")
        assert (holds(record, "A-1"), verified(agent, record).verdict) == (False, "still_ok")


def test_other_traffic_is_left_alone_even_under_recorded(provider, capsys):
    @papayya.agent
    def posting():
        httpx.post(f"{provider.url}/v1/messages", json={"to": "+1", "body": "Hello"})
        requests.post(f"{provider.url}/surveys/responses", json={"input": "Good"}, timeout=10)
        return httpx.post(f"{provider.url}/orders", content=iter([b"{}"]), headers={"Content-Length": "2"}).status_code

    record = execute(posting)
    assert (labels(record), verified(posting, record).verdict, len(provider.requests)) == (["output"], "still_ok", 6)
    assert capsys.readouterr().err == ""


def over_a_websocket(url):
    with (
        contextlib.suppress(Exception),
        gpt(url, websocket_base_url=url.replace("http", "ws")).realtime.connect(model="m"),
    ):
        pass


def with_urllib(url):
    body = json.dumps({"model": "m", "messages": ASKED}).encode()
    urllib.request.urlopen(f"{url}/v1/chat/completions", body).close()


def natively(url):
    return litellm.anthropic.messages.acreate(
        model="anthropic/claude-sonnet-4-5", messages=ASKED, max_tokens=9, api_base=url, api_key=KEY
    )


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda url: gpt(url).images.generate(prompt="A parcel"), "POST v1/images/generations"),
        (
            lambda url: requests.post(f"{url}/api/chat", json={"model": "m", "messages": ASKED}, timeout=10),
            "with requests",
        ),
        (with_urllib, "with urllib"),
        (over_a_websocket, "over a WebSocket"),
        (natively, "LiteLLM makes from native code"),
    ],
)
def test_a_path_that_cannot_be_recorded_is_named_and_is_blocked_under_recorded(call, named, provider, capsys):
    agent = papayya.agent(lambda: call(provider.url), name="a", allow_empty=True)
    record = execute(agent)
    assert (reason(record), named in capsys.readouterr().err, len(provider.requests)) == ("ok", True, 1)
    result = verified(agent, record)
    assert (result.stopped, named in result.reason, len(provider.requests)) == (True, True, 1)


def test_a_call_at_import_is_blocked_and_explained(provider, tmp_path, offline_cli):
    save_fixture(tmp_path / "fixtures", execute(papayya.agent(lambda: "Yes.", name="a")))
    write(tmp_path / "agent.py", "import openai; openai.OpenAI().models.list()")
    result = offline_cli("verify", "--recorded")
    assert (result.code, "calls a provider as it is imported" in result.err, provider.requests) == (2, True, [])


def test_litellms_question_to_ollama_is_blocked_and_costs_no_verdict(provider):
    def agent():
        with contextlib.suppress(ConnectionError):
            httpx.post(f"{provider.url}/api/show", json={"name": "m"}, headers={"User-Agent": "litellm/1"})
        return "Yes."

    agent = papayya.agent(agent)
    assert (verified(agent, execute(agent)).verdict, len(provider.requests)) == ("still_ok", 1)


def test_a_provider_is_known_by_its_host_too():
    assert endpoints.is_to_a_provider("https://api.openai.com/v1/images/generations", "curl")
    assert not endpoints.is_to_a_provider("https://api.openai.com/v1/traces/ingest", "Agents/Python")
    assert not endpoints.is_to_a_provider("https://api.openai.com.example/v1/orders", "curl")


def test_a_reply_of_an_unknown_form_is_said_to_be_unread(provider, capsys):
    provider.script = [whole({"generation": "", "generation_token_count": 0})]
    agent = papayya.agent(
        lambda: bedrock(provider.url).invoke_model(modelId="llama", body='{"prompt": "Hi"}') and 1, name="a"
    )
    assert is_unread(execute(agent)["steps"][0])
    assert "cannot read the replies of llama" in capsys.readouterr().err


@pytest.mark.parametrize(("module", "name"), [(model_call.ModelCall, "identify"), (bodies, "read")])
@pytest.mark.parametrize("way", ["openai_chat", "openai_chat_stream", "gemini_async_stream", "bedrock_invoke"])
def test_a_failure_of_ours_never_reaches_the_call_and_never_lets_one_out(
    module, name, way, provider, monkeypatch, capsys
):
    good = execute(agent_of(way, provider), "A-1")
    monkeypatch.setattr(module, name, lambda *args: 1 / 0)
    assert output_of(execute(agent_of(way, provider), "A-1")) == provider.text
    assert "could not be recorded (ZeroDivisionError)" in capsys.readouterr().err
    verified(agent_of(way, provider), good)
    assert len(provider.requests) == 2


def test_opentelemetrys_instrumentations_see_the_same_calls(provider):
    spans, tracing = InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    with contextlib.ExitStack() as stack:
        for instrumentor in (OpenAIInstrumentor(), HTTPXClientInstrumentor()):
            instrumentor.instrument(tracer_provider=tracing)
            stack.callback(instrumentor.uninstrument)
        records = [execute(agent_of(name, provider), "A-1") for name in ("openai_chat_stream", "ollama_chat")]
    records.append(execute(agent_of("ollama_chat", provider), "A-1"))
    assert [[llm["answer"] for llm in calls(record)] for record in records] == [[provider.text]] * 3
    assert {"ChatCompletion", "POST"} == {span.name for span in spans.get_finished_spans()}


def test_it_may_come_after_the_client_and_loads_no_library(tmp_path, provider, wire):
    write(
        tmp_path / "late.py",
        """
        import sys, httpx

        client = httpx.Client()
        papayya.instrument()
        papayya.instrument()
        assert not {"openai", "httpx2", "aiohttp", "botocore", "requests", "pydantic"} & set(sys.modules)
        papayya.agent(lambda: client.post(sys.argv[1], json={"model": "m", "messages": []}).status_code, name="a")()
        """,
    )
    assert python("late.py", f"{provider.url}/v1/chat/completions")[::2] == (0, "")
    assert labels(*wire.items) == ["llm", "output"]
