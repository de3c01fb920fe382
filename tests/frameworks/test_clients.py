"""Each provider's own client, in each way that it can be called."""

import functools
import json

import anthropic
import boto3
import httpx2
import litellm
import ollama
import openai
import pytest
from google import genai

import papayya
from papayya.core.record import error_of, output_of
from papayya.ledger.costs.prices import Pricer
from tests.frameworks.provider import whole
from tests.frameworks.support import KEY, calls, holds, reason, verified
from tests.sdk.support import execute, labels

ON_BEDROCK = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
WAYS = {}


def way(fn):
    WAYS[fn.__name__] = fn
    return fn


def asked(text):
    return [{"role": "user", "content": text}]


def of_chunks(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


async def listed(stream):
    return [chunk async for chunk in await stream]


def gpt(url, kind=openai.OpenAI, **options):
    return kind(base_url=f"{url}/v1", api_key=KEY, **options)


def claude(url, kind=anthropic.Anthropic):
    return kind(base_url=url, api_key=KEY)


def gemini(url, **options):
    return genai.Client(api_key=KEY, http_options={"base_url": url, **options})


@functools.cache
def aws():
    return boto3.Session(aws_access_key_id="made-up", aws_secret_access_key=KEY, region_name="us-east-1")


def bedrock(url, **options):
    return aws().client("bedrock-runtime", endpoint_url=url, **options)


@way
def openai_chat(url, text):
    return gpt(url).chat.completions.create(model="gpt-4o", messages=asked(text)).choices[0].message.content


@way
def openai_chat_stream(url, text):
    return of_chunks(gpt(url).chat.completions.create(model="gpt-4o", messages=asked(text), stream=True))


@way
async def openai_async_stream_over_aiohttp(url, text):
    async with gpt(url, openai.AsyncOpenAI, http_client=openai.DefaultAioHttpClient()) as client:
        return of_chunks(
            await listed(client.chat.completions.create(model="gpt-4o", messages=asked(text), stream=True))
        )


@way
async def openai_async_responses(url, text):
    async with gpt(url, openai.AsyncOpenAI) as client:
        return (await client.responses.create(model="gpt-4o", input=text)).output_text


@way
def openai_responses_stream(url, text):
    stream = gpt(url).responses.create(model="gpt-4o", input=text, stream=True)
    return "".join(event.delta for event in stream if event.type == "response.output_text.delta")


@way
def azure(url, text):
    client = openai.AzureOpenAI(azure_endpoint=url, api_key=KEY, api_version="2024-10-21")
    return client.chat.completions.create(model="our-deployment", messages=asked(text)).choices[0].message.content


@way
def anthropic_messages(url, text):
    return claude(url).messages.create(model="claude", max_tokens=9, messages=asked(text)).content[0].text


@way
async def anthropic_async_stream(url, text):
    async with claude(url, anthropic.AsyncAnthropic) as client:
        manager = client.messages.stream(model="claude", max_tokens=9, messages=asked(text))
        async with manager as stream:
            return "".join([piece async for piece in stream.text_stream])


@way
def anthropic_on_bedrock_stream(url, text):
    client = anthropic.AnthropicBedrock(
        base_url=url, aws_access_key="made-up", aws_secret_key=KEY, aws_region="us-east-1"
    )
    with client.messages.stream(model=ON_BEDROCK, max_tokens=9, messages=asked(text)) as stream:
        return "".join(stream.text_stream)


@way
def gemini_content(url, text):
    with gemini(url) as client:
        return client.models.generate_content(model="gemini-2.5-flash", contents=text).text


@way
def gemini_stream(url, text):
    with gemini(url) as client:
        return "".join(c.text for c in client.models.generate_content_stream(model="gemini-2.5-flash", contents=text))


@way
async def gemini_async(url, text):
    async with gemini(url).aio as client:
        return (await client.models.generate_content(model="gemini-2.5-flash", contents=text)).text


@way
async def gemini_async_stream(url, text):
    async with gemini(url).aio as client:
        chunks = await listed(client.models.generate_content_stream(model="gemini-2.5-flash", contents=text))
        return "".join(chunk.text for chunk in chunks)


@way
def gemini_interaction(url, text):
    with gemini(url) as client:
        return client.interactions.create(model="gemini-2.5-flash", input=text).steps[0].content[0].text


@way
def ollama_chat(url, text):
    return ollama.Client(url).chat("deepseek-r1:8b", asked(text)).message.content


@way
async def ollama_async_stream(url, text):
    chunks = await listed(ollama.AsyncClient(url).chat("deepseek-r1:8b", asked(text), stream=True))
    return "".join(chunk.message.content for chunk in chunks)


@way
def litellm_to_openai(url, text):
    return litellm.completion("openai/gpt-4o", asked(text), api_base=url, api_key=KEY).choices[0].message.content


@way
async def litellm_async_stream_to_anthropic(url, text):
    stream = litellm.acompletion("anthropic/claude-sonnet-4-5", asked(text), api_base=url, api_key=KEY, stream=True)
    return of_chunks(await listed(stream))


@way
def litellm_to_ollama(url, text):
    return litellm.completion("ollama_chat/deepseek-r1:8b", asked(text), api_base=url).choices[0].message.content


@way
def litellm_to_gemini(url, text):
    return litellm.completion("gemini/gemini-2.5-flash", asked(text), api_base=url).choices[0].message.content


@way
def litellm_stream_to_bedrock(url, text):
    keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": KEY, "aws_region_name": "us-east-1"}
    return of_chunks(litellm.completion(f"bedrock/{ON_BEDROCK}", asked(text), api_base=url, stream=True, **keys))


@way
def bedrock_converse(url, text):
    reply = bedrock(url).converse(modelId=ON_BEDROCK, messages=[{"role": "user", "content": [{"text": text}]}])
    return reply["output"]["message"]["content"][0]["text"]


@way
def bedrock_converse_stream(url, text):
    reply = bedrock(url).converse_stream(modelId=ON_BEDROCK, messages=[{"role": "user", "content": [{"text": text}]}])
    return "".join(e["contentBlockDelta"]["delta"]["text"] for e in reply["stream"] if "contentBlockDelta" in e)


@way
def bedrock_invoke(url, text):
    reply = bedrock(url).invoke_model(modelId=ON_BEDROCK, body=json.dumps({"messages": asked(text)}))
    return json.load(reply["body"])["content"][0]["text"]


@way
def bedrock_invoke_stream(url, text):
    body = json.dumps({"messages": asked(text)})
    reply = bedrock(url).invoke_model_with_response_stream(modelId=ON_BEDROCK, body=body)
    return "".join(json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text", "") for event in reply["body"])


@way
def plain_httpx(url, text):
    reply = httpx2.post(f"{url}/v1/chat/completions?key={KEY}", json={"model": "gpt-4o", "messages": asked(text)})
    return reply.json()["choices"][0]["message"]["content"]


def agent_of(name, provider, prompt="Where is {}?"):
    return papayya.agent(lambda order: WAYS[name](provider.url, prompt.format(order)), name="support")


@pytest.mark.parametrize("name", WAYS)
def test_a_call_is_one_priced_step_and_is_replayed_by_its_request(name, provider, project, capsys):
    record = execute(agent_of(name, provider), "A-1")

    assert (reason(record), labels(record), output_of(record)) == ("ok", ["llm", "output"], provider.text)
    (llm,) = calls(record)
    assert [llm[key] for key in ("answer", "input_tokens", "output_tokens", "stop_reason")] == [
        provider.text,
        100,
        20,
        "stop",
    ]
    assert bool(Pricer(project).cost(llm)) == ("ollama" not in name)
    assert holds(record["steps"][0]["input"], "Where is A-1?")
    assert not holds(record, KEY)

    again = verified(agent_of(name, provider), record)
    assert (error_of(again.record), again.verdict, output_of(again.record)) == (None, "still_ok", provider.text)
    edited = verified(agent_of(name, provider, "Where was {}?"), record)
    assert (edited.verdict, '"Where is A-1?" is now "Where was A-1?"' in edited.reason) == ("no_verdict", True)
    assert len([path for path, _, _ in provider.requests if path != "/api/show"]) == 1
    assert "papayya:" not in capsys.readouterr().err


@pytest.mark.parametrize("name", WAYS)
def test_an_empty_or_cut_off_answer_is_degraded(name, provider):
    provider.cut = True
    assert reason(execute(agent_of(name, provider), "A-1")) in ("llm_stop_reason:length", "llm_stop_reason:error")
    provider.cut, provider.text = False, " " * 9
    assert calls(record := execute(agent_of(name, provider), "A-1"))[0]["answer"] == provider.text
    assert reason(record) == "empty_string"


@pytest.mark.parametrize("name", ["openai_chat", "openai_chat_stream", "gemini_async"])
def test_a_compressed_reply_is_read(name, provider):
    provider.gzip = True
    assert calls(execute(agent_of(name, provider), "A-1"))[0]["answer"] == provider.text


VECTOR = [0.5] * 8
TITAN = {"modelId": "amazon.titan-embed-text-v2:0", "body": '{"inputText": "A-1"}'}


def gemini_embedding(url):
    with gemini(url) as client:
        return client.models.embed_content(model="gemini-embedding-001", contents="A-1").embeddings[0].values


@pytest.mark.parametrize(
    ("call", "reply", "label"),
    [
        (
            lambda url: gpt(url).embeddings.create(model="m", input="A-1").data[0].embedding,
            {"object": "list", "data": [{"embedding": VECTOR}], "usage": {"prompt_tokens": 1}},
            "embed",
        ),
        (gemini_embedding, {"embeddings": [{"values": VECTOR}]}, "embed"),
        (
            lambda url: ollama.Client(url).embed("m", "A-1").embeddings[0],
            {"model": "m", "embeddings": [VECTOR]},
            "embed",
        ),
        (
            lambda url: json.load(bedrock(url).invoke_model(**TITAN)["body"])["embedding"],
            {"embedding": VECTOR, "inputTextTokenCount": 1},
            "embed",
        ),
        (
            lambda url: gpt(url).completions.create(model="m", prompt="A-1").choices[0].text,
            {"model": "m", "choices": [{"text": "It left.", "finish_reason": "stop"}]},
            "llm",
        ),
        (
            lambda url: ollama.Client(url).generate("m", "A-1").response,
            {"model": "m", "response": "It left.", "done": True},
            "llm",
        ),
    ],
    ids=["openai", "gemini", "ollama", "bedrock", "completions", "generate"],
)
def test_embeddings_and_plain_completions_are_read_and_replayed(call, reply, label, provider):
    provider.script = [whole(reply)]
    agent = papayya.agent(lambda: call(provider.url), name="a")
    record = execute(agent)
    answer = output_of(record)
    assert (labels(record), calls(record)[0]["answer"]) == ([label, "output"], [answer] if label == "embed" else answer)
    assert (output_of(verified(agent, record).record), len(provider.requests)) == (answer, 1)
