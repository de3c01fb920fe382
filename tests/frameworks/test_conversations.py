"""A later turn of a conversation cannot be put right by an attempt that lacks the earlier ones."""

import agents
import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

import papayya
from tests.frameworks.support import reason, verified
from tests.sdk.support import execute


def with_a_checkpointer(**options):
    graph = create_agent(ChatOpenAI(model="gpt-4o"), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    return papayya.agent(
        lambda text: graph.invoke({"messages": [text]}, thread)["messages"][-1].text, name="chat", **options
    )


def with_private_inputs():
    return with_a_checkpointer(input_ref=str.upper, load_input=str.lower)


def with_a_session():
    assistant, session = agents.Agent(name="Chat", model="gpt-4o"), agents.SQLiteSession("1")

    async def chat(text):
        return (await agents.Runner.run(assistant, text, session=session)).final_output

    return papayya.agent(chat)


def kept_by_the_provider():
    latest = {}

    def chat(text):
        reply = openai.OpenAI().responses.create(model="gpt-4o", input=text, **latest)
        latest["previous_response_id"] = reply.id
        return reply.output_text

    return papayya.agent(chat)


def two_turns(agent, provider, first="Which order?"):
    """The record of the second, whose answer is empty. The provider then answers well again."""
    provider.text = first
    execute(agent, "where is my parcel?")
    provider.text = ""
    record = execute(agent, "it is a-1.")
    provider.text = "It left on Monday."
    assert reason(record) == "empty_string"
    return record


@pytest.mark.parametrize("first", ["Which order?", ""])
@pytest.mark.parametrize("new", [with_a_checkpointer, with_private_inputs, with_a_session, kept_by_the_provider])
def test_an_attempt_without_the_history_has_no_verdict(new, first, provider):
    record = two_turns(new(), provider, first)
    result = verified(new(), record, "live")
    assert (result.verdict, "earlier turns" in result.reason) == ("no_verdict", True)
    assert verified(new(), record).verdict == "no_verdict"


def test_a_decorator_around_the_graph_shows_the_history_too(provider, uninstrumented):
    def new():
        graph = create_agent(ChatOpenAI(model="gpt-4o"), checkpointer=InMemorySaver())
        ask = papayya.llm(lambda text: graph.invoke({"messages": [text]}, {"configurable": {"thread_id": "1"}}))
        return papayya.agent(lambda text: ask(text)["messages"][-1].text, name="chat")

    assert verified(new(), two_turns(new(), provider), "live").verdict == "no_verdict"


def test_an_attempt_that_still_has_the_history_is_judged(provider):
    agent = with_a_checkpointer()
    assert verified(agent, two_turns(agent, provider), "live").verdict == "fixed"


def test_history_that_is_part_of_the_input_is_no_obstacle(provider):
    graph = create_agent(ChatOpenAI(model="gpt-4o"))
    agent = papayya.agent(lambda turns: graph.invoke({"messages": turns})["messages"][-1].text, name="chat")
    good, provider.text = provider.text, ""
    record = execute(agent, [("user", "Where is my parcel?"), ("ai", "Which order?"), ("user", "It is A-1.")])
    provider.text = good
    assert verified(agent, record, "live").verdict == "fixed"
