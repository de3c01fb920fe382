"""Libraries' objects in a process that has only the decorators: as replies, as arguments and as prompts."""

import litellm
import ollama
import openai
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI

import papayya
from papayya.core.providers import is_unread
from papayya.core.record import output_of
from papayya.ledger.costs.prices import Pricer
from papayya.sdk.loading import load_agents
from tests.frameworks.provider import events
from tests.frameworks.support import ASKED, calls, reason, verified
from tests.frameworks.test_clients import gemini
from tests.sdk.support import chat_chunks, execute, write

pytestmark = pytest.mark.usefixtures("uninstrumented")


def through_the_stream_helper(url):
    with openai.OpenAI().chat.completions.stream(model="gpt-4o", messages=ASKED) as stream:
        yield from stream


def interaction(url):
    with gemini(url) as client:
        return client.interactions.create(model="gemini-2.5-flash", input="Hi")


REPLIES = {
    "AIMessage": lambda url: ChatOpenAI(model="gpt-4o").invoke("Hi"),
    "AIMessage from Responses": lambda url: ChatOpenAI(model="gpt-4o", use_responses_api=True).invoke("Hi"),
    "AIMessageChunk": lambda url: ChatOpenAI(model="gpt-4o").stream("Hi"),
    "LLMResult": lambda url: ChatOpenAI(model="gpt-4o").generate([[HumanMessage("Hi")]]),
    "a reply in a dict": lambda url: {"raw": ChatOpenAI(model="gpt-4o").invoke("Hi"), "parsed": None},
    "Ollama": lambda url: ollama.Client(url).chat("deepseek-r1:8b", ASKED),
    "Ollama's chunks": lambda url: ollama.Client(url).chat("deepseek-r1:8b", ASKED, stream=True),
    "LiteLLM": lambda url: litellm.completion("openai/gpt-4o", ASKED),
    "LiteLLM's chunks": lambda url: litellm.completion(
        "openai/gpt-4o", ASKED, stream=True, stream_options={"include_usage": True}
    ),
    "Gemini's interaction": interaction,
    "OpenAI's stream helper": through_the_stream_helper,
}


def agent_of(ask, url):
    def agent(run):
        reply = run.llm_step("ask", ask)(url)
        return len(list(reply)) if hasattr(reply, "__next__") else type(reply).__name__

    return papayya.agent(agent)


@pytest.mark.parametrize("name", REPLIES)
def test_a_librarys_reply_is_read_graded_and_replayed(name, provider, capsys):
    agent = agent_of(REPLIES[name], provider.url)
    record = execute(agent)
    assert (reason(record), [(llm["input_tokens"], llm["output_tokens"]) for llm in calls(record)]) == (
        "ok",
        [(100, 20)],
    )
    again = verified(agent, record)
    assert (again.reason, output_of(again.record), len(provider.requests)) == ("", output_of(record), 1)
    provider.text = ""
    assert reason(execute(agent)) == "empty_string"
    provider.text, provider.cut = "It left on", True
    assert reason(execute(agent)).startswith("llm_stop_reason:")
    assert "papayya:" not in capsys.readouterr().err


def test_a_filtered_stream_through_openais_helper_is_priced(provider, project):
    provider.script = [events(chat_chunks("It", finish="content_filter"))]
    record = execute(agent_of(through_the_stream_helper, provider.url))
    assert (reason(record), Pricer(project).cost(*calls(record)) > 0) == ("llm_stop_reason:content_filter", True)


def test_a_reply_that_cannot_be_read_is_named_once_and_marked(provider, capsys):
    agent = agent_of(
        lambda url: openai.OpenAI().chat.completions.with_raw_response.create(model="m", messages=ASKED), ""
    )
    assert all(is_unread(execute(agent)["steps"][0]) for _ in range(2))
    assert capsys.readouterr().err.count('The "ask" step returned a') == 1


def test_text_from_a_chain_is_not_called_unread(provider, capsys):
    record = execute(agent_of(lambda url: (ChatOpenAI(model="gpt-4o") | StrOutputParser()).invoke("Hi"), ""))
    assert (reason(record), is_unread(record["steps"][0]), capsys.readouterr().err) == ("ok", False, "")


CHAIN = """
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

SYSTEM = "You answer questions about orders."
prompt = ChatPromptTemplate([("system", SYSTEM), ("user", "{question}")])
chain = prompt | ChatOpenAI(model="gpt-4o")

@papayya.llm
def ask(question):
    return chain.invoke({"question": question})

@papayya.llm
def ask_with(template, question):
    return ChatOpenAI(model="gpt-4o").invoke(template.format(question=question))

@papayya.agent
def support(run, question):
    return CALL.text
"""


@pytest.mark.parametrize(
    "call", ["ask(question)", "ask_with(prompt, question)", 'run.llm_step("ask", chain.invoke)(question)']
)
def test_an_edit_to_a_chains_prompt_leaves_no_recording(call, provider, tmp_path):
    def loaded(name, source):
        return load_agents(str(write(tmp_path / name, source.replace("CALL", call))))["support"]

    record = execute(loaded("first.py", CHAIN), "Where is A-1?")
    assert verified(loaded("same.py", f"# Moved.{CHAIN}"), record).verdict == "still_ok"
    assert verified(loaded("edited.py", CHAIN.replace("orders", "refunds")), record).stopped
    assert len(provider.requests) == 1
