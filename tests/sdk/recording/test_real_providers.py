"""The real `openai` and `anthropic` packages, against a provider on loopback."""

import json

import anthropic
import openai
import pydantic
import pytest

import papayya
from papayya.core.grading import grade
from papayya.core.record import error_of, output_of
from tests.sdk.support import chat, chat_chunks, events, execute, labels, replay

ASK = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Summarise."}]}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "content": [{"type": "text", "text": "Hello"}],
    "stop_reason": "max_tokens",
    "usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 20},
}
MESSAGE_EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"content": [], "stop_reason": None}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": t}} for t in ("Hel", "lo")),
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 25}},
    {"type": "message_stop"},
]
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "model": "gpt-4o",
    "status": "completed",
    "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hello", "annotations": []}]}],
    "usage": {"input_tokens": 9, "output_tokens": 8, "output_tokens_details": {"reasoning_tokens": 5}},
}


class Summary(pydantic.BaseModel):
    title: str


@pytest.fixture
def gpt(provider):
    return openai.OpenAI(base_url=provider.url, api_key="sk-secret", max_retries=0)


@pytest.fixture
def claude(provider):
    return anthropic.Anthropic(base_url=provider.url, api_key="sk-secret", max_retries=0)


@pytest.fixture
def recorded(provider):
    """Run an agent, check that its recording alone gives the same output, and return its model call and output."""

    def run(reply, fn):
        provider.replies = [reply]
        agent = papayya.agent(fn, name="a")
        record = execute(agent)
        assert error_of(record) is None
        again = replay(agent, record)
        assert (again.get("misses"), output_of(again), len(provider.requests)) == (None, output_of(record), 1)
        assert again["steps"][0]["llm"] == record["steps"][0]["llm"]
        assert "sk-secret" not in json.dumps(record)
        return record["steps"][0]["llm"], output_of(record)

    return run


def test_openai_chat(gpt, recorded):
    @papayya.llm
    def ask(client):
        return client.chat.completions.create(**ASK)

    def agent():
        reply = ask(gpt)
        return [type(reply).__name__, reply.choices[0].message.content, reply.to_dict(), reply.model_dump_json()]

    llm, output = recorded(chat("Hello"), agent)
    assert output[:3] == ["ChatCompletion", "Hello", chat("Hello")]
    assert (llm["model"], llm["input_tokens"], llm["output_tokens"]) == ("gpt-4o-2024-08-06", 100, 20)


def test_openai_structured_output(gpt, recorded):
    def agent(run):
        reply = run.llm_step("ask", gpt.chat.completions.parse)(**ASK, response_format=Summary)
        return reply.choices[0].message.parsed.title

    assert recorded(chat('{"title": "T"}'), agent)[1] == "T"


def test_openai_responses(gpt, recorded):
    llm, text = recorded(RESPONSE, lambda run: run.llm_step("ask", gpt.responses.create)(input="Hi").output_text)
    assert (text, llm["answer"], llm["reasoning_tokens"], llm["stop_reason"]) == ("Hello", "Hello", 5, "stop")


def test_openai_chat_stream(gpt, recorded):
    def agent(run):
        with run.llm_step("ask", gpt.chat.completions.create)(**ASK, stream=True) as stream:
            assert run.mode == "verify" or (isinstance(stream, openai.Stream) and stream.response.status_code == 200)
            return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)

    llm, text = recorded(events(chat_chunks("Hel", "lo")), agent)
    assert (text, llm["answer"], llm["input_tokens"]) == ("Hello", "Hello", 100)


def test_openai_responses_stream(gpt, recorded):
    chunks = [
        {"type": "response.output_text.delta", "delta": "Hello"},
        {"type": "response.completed", "response": RESPONSE},
    ]

    def agent(run):
        return [event.type for event in run.llm_step("ask", gpt.responses.create)(input="Hi", stream=True)]

    llm, _ = recorded(events(chunks), agent)
    assert (llm["answer"], llm["output_tokens"]) == ("Hello", 8)


@pytest.mark.parametrize("stream", [False, True])
def test_async_openai(provider, recorded, stream):
    client = openai.AsyncOpenAI(base_url=provider.url, api_key="sk-secret")

    async def agent(run):
        reply = await run.llm_step("ask", client.chat.completions.create)(**ASK, stream=stream)
        if not stream:
            return reply.choices[0].message.content
        pieces = [chunk.choices[0].delta.content or "" async for chunk in reply if chunk.choices]
        await reply.close()
        return "".join(pieces)

    llm, text = recorded(events(chat_chunks("Hel", "lo")) if stream else chat("Hello"), agent)
    assert (text, llm["answer"], llm["output_tokens"]) == ("Hello", "Hello", 20)


def test_anthropic(claude, recorded):
    llm, text = recorded(
        MESSAGE, lambda run: run.llm_step("ask", claude.messages.create)(**ASK, max_tokens=20).content[0].text
    )
    assert (text, llm["input_tokens"], llm["cached_tokens"], llm["stop_reason"]) == ("Hello", 1000, 900, "length")


def test_anthropic_stream(claude, recorded):
    def agent(run):
        stream = run.llm_step("ask", claude.messages.create)(**ASK, max_tokens=20, stream=True)
        return "".join(event.delta.text for event in stream if event.type == "content_block_delta")

    llm, text = recorded(events(MESSAGE_EVENTS), agent)
    assert (text, llm["answer"], llm["input_tokens"], llm["output_tokens"]) == ("Hello", "Hello", 1000, 25)
    assert llm["stop_reason"] == "length"


def test_anthropic_stream_helper_read_inside_the_step(claude, recorded):
    @papayya.llm
    def ask():
        with claude.messages.stream(**ASK, max_tokens=20) as stream:
            return stream.get_final_message()

    llm, text = recorded(events(MESSAGE_EVENTS), lambda: ask().content[0].text)
    assert (text, llm["output_tokens"]) == ("Hello", 25)


@pytest.mark.parametrize(
    ("status", "message", "category", "requests"),
    [
        (429, "Rate limit reached", "rate_limit", 3),
        (429, "insufficient_quota", "credit", 1),
        (400, "Your credit balance is too low", "credit", 1),
        (401, "Incorrect API key", "auth", 1),
        (400, "Unknown parameter", "code", 1),
        (408, "Too slow", "timeout", 3),
        (529, "Overloaded", "provider", 3),
    ],
)
def test_errors_get_a_category_and_only_transient_ones_are_retried(
    gpt, claude, provider, status, message, category, requests
):
    provider.replies = [(status, {"error": {"message": message}})]
    for create in (gpt.chat.completions.create, claude.messages.create):
        provider.requests.clear()
        agent = papayya.agent(lambda run, fn=create: run.llm_step("ask", fn, retries=2)(**ASK, max_tokens=5), name="a")
        assert (error_of(execute(agent, {}))["category"], len(provider.requests)) == (category, requests)


def test_a_retry_that_succeeds_leaves_the_item_ok_and_shows_each_attempt(provider):
    provider.replies = [(500, {}), chat("Hello")]
    client = openai.AsyncOpenAI(base_url=provider.url, api_key="k", max_retries=0)

    @papayya.agent
    async def agent(run):
        return (await run.llm_step("ask", client.chat.completions.create, retries=1)(**ASK)).model

    record = execute(agent)
    assert (labels(record), grade(record).outcome) == (["ask", "ask", "output"], "ok")
    assert output_of(replay(agent, record)) == output_of(record)


def test_a_reply_that_passes_through_two_llm_steps_is_counted_once(gpt, provider):
    provider.replies = [chat("Hello")]
    inner = papayya.llm("inner")(lambda: gpt.chat.completions.create(**ASK))
    record = execute(papayya.agent(lambda run: run.llm_step("outer", lambda: inner())().id, name="a"))
    assert [step["llm"]["input_tokens"] for step in record["steps"][:2]] == [100, 0]


def test_a_providers_error_is_raised_again_as_its_own_class(provider):
    provider.replies = [(400, {"error": {"message": "The prompt is too long."}})]
    client = openai.OpenAI(base_url=provider.url, api_key="none", max_retries=0)
    ask = papayya.llm("ask")(lambda: client.chat.completions.create(**ASK))

    def careful():
        try:
            return ask()
        except openai.BadRequestError as error:
            return {"status": error.status_code, "too_long": "too long" in error.message}

    again = replay(papayya.agent(careful), execute(papayya.agent(lambda: ask()), {}))

    assert (output_of(again), len(provider.requests)) == ({"status": 400, "too_long": True}, 1)
