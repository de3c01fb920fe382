"""A framework's tools as steps: what runs under `verify` and in a release, and what is answered from the record."""

import agents
import pydantic_ai
import pytest
from google import genai
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

import papayya
from papayya.core.record import output_of
from replay.releases.reuse import reusable
from tests.frameworks.support import ASKED, KEY, calls, reason, verified
from tests.sdk.support import execute, labels

sent = []


def send(order: str) -> str:
    """Send the customer an email."""
    sent.append(order)
    return "Sent."


def reworded():
    def send(order: str) -> str:
        """Write to the customer."""
        sent.append(order)
        return "Sent."

    return send


def rewritten():
    def send(order: str) -> str:
        """Send the customer an email."""
        return "Not sent."

    return send


def with_langgraph(function, url, **options):
    graph = create_agent(ChatOpenAI(model="gpt-4o"), tools=[function], **options)
    return lambda: graph.invoke({"messages": ASKED})["messages"][-1].text


def with_langgraph_streaming(function, url):
    graph = create_agent(ChatOpenAI(model="gpt-4o", use_responses_api=True), tools=[function])

    async def run():
        parts = graph.astream({"messages": ASKED}, stream_mode="messages")
        return "".join([chunk.text async for chunk, about in parts if about["langgraph_node"] == "model"])

    return run


def with_pydantic_ai(function, url):
    assistant = pydantic_ai.Agent("openai-chat:gpt-4o", tools=[function])

    async def run():
        async with assistant.run_stream("Where is A-1?") as result:
            return await result.get_output()

    return run


def with_the_agents_sdk(function, url):
    assistant = agents.Agent(name="Support", model="gpt-4o", tools=[agents.function_tool(function)])

    async def run():
        result = agents.Runner.run_streamed(assistant, "Where is A-1?")
        async for _ in result.stream_events():
            pass
        return result.final_output

    return run


def with_gemini(function, url):
    client = genai.Client(api_key=KEY, http_options={"base_url": url})
    return lambda: (
        client.models.generate_content(model="gemini-2.5-flash", contents="Hi", config={"tools": [function]}).text
    )


@pytest.fixture(params=[with_langgraph, with_langgraph_streaming, with_pydantic_ai, with_the_agents_sdk, with_gemini])
def agent_with(request, provider):
    sent.clear()
    return lambda function: papayya.agent(request.param(function, provider.url), name="support")


def test_under_verify_a_tool_is_answered_from_the_fixture_unless_it_is_safe(agent_with, provider):
    record = execute(agent_with(send))
    assert (reason(record), labels(record), output_of(record)) == (
        "ok",
        ["llm", "send", "llm", "output"],
        provider.text,
    )

    assert (verified(agent_with(send), record).verdict, len(provider.requests)) == ("still_ok", 2)
    assert verified(agent_with(reworded()), record, "live").verdict == "still_ok"
    assert "its code changed" in verified(agent_with(rewritten()), record).reason
    provider.arguments = {"order": "B-2"}
    unknown = verified(agent_with(send), record, "live")
    assert (unknown.verdict, 'safe_tools=["send"]' in unknown.reason, sent) == ("no_verdict", True, ["A-1"])

    papayya.instrument(safe_tools=["send"])
    assert (verified(agent_with(send), record, "live").verdict, sent) == ("still_ok", ["A-1", "B-2"])


def test_a_deferred_effect_does_not_run_with_or_without_a_recording(agent_with, provider):
    papayya.instrument(effect_tools=["send"])
    record = execute(agent_with(send))
    for recorded in (record["steps"], []):
        again = execute(agent_with(send), mode="redrive", effects="skip", recorded=recorded)
        assert (reason(again), again["steps"][1]["skipped"], sent) == ("ok", True, ["A-1"])
    assert (reason(execute(agent_with(send), mode="redrive")), sent) == ("ok", ["A-1", "A-1"])


def test_a_redrive_reuses_the_sound_call_and_makes_the_bad_one_again(agent_with, provider):
    good, provider.cut = provider.text, True
    record = execute(agent_with(send))
    provider.cut = False
    again = execute(agent_with(send), mode="redrive", answers="recorded_or_live", recorded=reusable(record, None))
    assert (calls(record)[-1]["stop_reason"], reason(again), output_of(again)) == ("length", "ok", good)
    assert ([step.get("reused") for step in again["steps"][:3]], len(provider.requests)) == ([True, None, None], 3)


def test_a_redrive_makes_a_call_again_if_the_step_that_passed_its_answer_on_was_at_fault(provider):
    def ask():
        return ChatOpenAI(model="gpt-4o").invoke("Hi")

    wrapped = execute(papayya.agent(lambda run: run.llm_step("ask", ask, expect_fields=["a"])() and 1, name="a"))
    repeated = execute(papayya.agent(lambda: ask().text, name="a"))
    assert (reason(wrapped), reusable(wrapped, None)) == ("conservation:field:a", [])
    assert (len(reusable(repeated, None)), reusable(repeated, {"flagged_output": provider.text})) == (1, [])


def test_the_ids_that_a_framework_makes_up_for_tool_calls_are_ignored(provider):
    model = GoogleModel("gemini-2.5-flash", provider=GoogleProvider(api_key=KEY, base_url=provider.url))
    assistant = pydantic_ai.Agent(model, tools=[send])

    @papayya.agent
    async def support():
        return (await assistant.run("Where is A-1?")).output

    record = execute(support)
    result = verified(support, record)
    assert (result.verdict, len(provider.requests)) == ("still_ok", 2)
    assert result.record["steps"][2]["input"] != record["steps"][2]["input"]


def test_a_tool_that_reads_and_updates_langgraphs_state_is_replayed(provider):
    @tool
    def send(order: str, runtime: ToolRuntime) -> Command:
        """Send the customer an email."""
        return Command(update={"messages": [ToolMessage("Sent.", tool_call_id=runtime.tool_call_id)]})

    agent = papayya.agent(with_langgraph(send, provider.url), name="support")
    record = execute(agent)
    assert record["steps"][1]["input"] == {"order": "A-1"}
    assert [verified(agent, record, answers).verdict for answers in ("recorded", "live")] == ["still_ok"] * 2


def test_a_tool_that_interrupts_its_graph_must_be_called_safe():
    def send(order: str) -> str:
        """Send the customer an email."""
        return interrupt({"approve": order})

    @papayya.agent
    def support():
        graph = create_agent(ChatOpenAI(model="gpt-4o"), tools=[send], checkpointer=InMemorySaver())
        return graph.invoke({"messages": ASKED}, {"configurable": {"thread_id": "1"}})["__interrupt__"][0].value

    record = execute(support)
    assert "it paused the run" in verified(support, record).reason
    papayya.instrument(safe_tools=["send"])
    result = verified(support, record)
    assert (reason(record), result.verdict, output_of(result.record)) == ("ok", "still_ok", {"approve": "A-1"})


def test_a_tool_that_asks_the_model_to_try_again_does_so_again(provider):
    def send(order: str) -> str:
        raise pydantic_ai.ModelRetry("There is no such order.")

    agent = papayya.agent(with_pydantic_ai(send, provider.url), name="support")
    record = execute(agent)
    assert (record["steps"][1]["error"]["type"], verified(agent, record).verdict) == ("ModelRetry", "still_ok")


def test_the_prompt_of_an_agent_that_is_a_tool_is_compared_too(provider):
    def support(instructions):
        inner = agents.Agent(name="Clerk", model="gpt-4o", instructions=instructions)
        outer = agents.Agent(name="Support", model="gpt-4o", tools=[inner.as_tool("clerk", "Ask the clerk.")])

        async def run():
            return (await agents.Runner.run(outer, "Where is A-1?")).final_output

        return papayya.agent(run)

    provider.arguments = {"input": "A-1"}
    record = execute(support("Be brief."))
    assert (labels(record), len(calls(record))) == (["llm", "llm", "clerk", "llm", "output"], 3)
    assert verified(support("Be brief."), record).verdict == "still_ok"
    assert "the system prompt" in verified(support("Be long."), record).reason


def test_the_agents_sdk_still_knows_its_tool_and_asks_for_approval():
    guarded = agents.function_tool(send, needs_approval=True)
    assistant = agents.Agent(name="Support", model="gpt-4o", tools=[guarded])

    @papayya.agent
    async def support():
        state = (await agents.Runner.run(assistant, "Where is A-1?")).to_state()
        state.approve(*state.get_interruptions())
        return (await agents.Runner.run(assistant, state)).final_output

    assert labels(execute(support)) == ["llm", "send", "llm", "output"]
    assert guarded.__wrapped__ is send


def test_a_shell_tool_is_named_and_stops_any_verify(provider, capsys):
    assistant = agents.Agent(name="Support", model="gpt-4o", tools=[agents.ShellTool(executor=lambda request: "")])
    provider._call = lambda body: None

    @papayya.agent
    async def support():
        return (await agents.Runner.run(assistant, "Where is A-1?")).final_output

    record = execute(support)
    assert "does not record the Agents SDK's ShellTool" in capsys.readouterr().err
    assert [verified(support, record, answers).stopped for answers in ("recorded", "live")] == [True, True]


def test_outside_an_item_a_tool_is_as_it_was():
    assert tool(send).invoke({"order": "A-1"}) == "Sent."


def test_a_tool_is_named_in_one_list_and_by_its_name():
    with pytest.raises(ValueError, match='"send" cannot be both'):
        papayya.instrument(safe_tools=["send"], effect_tools=["send"])
    with pytest.raises(TypeError, match="the names of tools"):
        papayya.instrument(safe_tools=[send])
