import asyncio
import contextlib
import gc

import pytest

import papayya
from papayya.core.grading import grade
from papayya.core.record import output_of
from tests.sdk.support import execute, labels, python, replay, write


@papayya.step
def inner(n):
    return n


@papayya.step
async def five_later(fail):
    for n in range(1, 6):
        if n == fail:
            raise ValueError("at three")
        yield inner(n) if n == 1 else n


@papayya.step
def five(fail):
    for n in range(1, 6):
        if n == fail:
            raise ValueError("at three")
        yield inner(n) if n == 1 else n


@papayya.agent
async def async_reader(stop, fail):
    with contextlib.suppress(ValueError):
        async for n in five_later(fail):
            if n == stop:
                break
    return "read"


@papayya.agent
def reader(stop, fail):
    with contextlib.suppress(ValueError):
        for n in five(fail):
            if n == stop:
                break
    return "read"


@pytest.mark.parametrize("agent", [reader, async_reader])
@pytest.mark.parametrize(
    ("stop", "fail", "state", "chunks"),
    [(0, 0, "complete", [1, 2, 3, 4, 5]), (2, 0, "abandoned", [1, 2]), (0, 3, "failed", [1, 2])],
)
def test_a_generator_is_one_step_however_it_ends(sent, caplog, agent, stop, fail, state, chunks):
    result = agent(stop, fail)
    assert (asyncio.run(result) if agent is async_reader else result) == "read"
    nested, step, _ = sent()[0]["steps"]
    assert (step["stream"], step["output"], "error" in step) == (state, chunks, state == "failed")
    assert nested["parent"] == step["number"]
    assert not caplog.records


def test_send_throw_and_the_return_value_pass_through():
    @papayya.step
    def conversation():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"
        return "result"

    @papayya.agent
    def agent():
        talk = conversation()
        heard = [next(talk), talk.send("echo"), talk.throw(KeyError())]
        with pytest.raises(StopIteration, match="result"):
            next(talk)
        return heard

    record = execute(agent)
    assert output_of(record) == record["steps"][0]["output"] == ["first", "echo", "caught"]


def test_an_async_generator_left_open_at_the_end_of_the_loop_cleans_up_once(sent, caplog):
    cleaned, held = [], []

    @papayya.agent
    async def agent():
        try:
            yield 1
            yield 2
        finally:
            await asyncio.sleep(0.001)
            cleaned.append(True)

    async def main():
        held.append(agent())
        await anext(held[0])

    asyncio.run(main())
    assert (cleaned, caplog.records, sent()[0]["steps"][0]["stream"]) == ([True], [], "abandoned")


def test_interleaved_generator_agents_keep_their_own_steps(sent):
    @papayya.agent
    def agent(name):
        yield inner(name)
        yield inner(name)

    assert list(zip(agent("a"), agent("b"), strict=True)) == [("a", "b")] * 2
    assert {i["input"]: [s["output"] for s in i["steps"][:-1]] for i in sent()} == {"a": [*"aa"], "b": [*"bb"]}


def test_an_agent_that_returns_a_stream_lasts_until_the_stream_ends(sent):
    stream = papayya.agent(lambda: five(0), name="a")()
    assert sent() == []
    assert list(stream) == [1, 2, 3, 4, 5]
    assert labels(sent()[0]) == ["inner", "five", "output"]


def test_a_stream_that_nobody_reads_still_ends_its_item(sent):
    papayya.agent(lambda: five(0), name="a")()
    gc.collect()
    assert sent()[0]["steps"][-1]["stream"] == "abandoned"
    assert grade(sent()[0]).ok


def test_an_item_left_half_read_at_exit_is_sent(wire, tmp_path):
    source = """
        @papayya.agent
        def agent():
            yield from "abc"
        held = agent()
        next(held)
    """
    assert python(write(tmp_path / "app.py", source)) == (0, "", "")
    assert [(item["steps"][0]["stream"], item["steps"][0]["output"]) for item in wire.items] == [("abandoned", ["a"])]


def test_a_bedrock_event_stream_is_read_in_place_and_played_back():
    class EventStream:
        def __iter__(self):
            yield {"contentBlockDelta": {"delta": {"text": "cut"}}}
            yield {"messageStop": {"stopReason": "max_tokens"}}

    @papayya.agent
    def agent(run):
        reply = run.llm_step("ask", lambda modelId: {"stream": EventStream()})(modelId="nova")
        return len(list(reply["stream"]))

    record = execute(agent)
    assert (record["steps"][0]["llm"]["model"], grade(record).reason) == ("nova", "llm_stop_reason:length")
    again = replay(agent, record)
    assert (output_of(again), again["steps"][0]["reused"]) == (2, True)


def test_a_recording_of_part_of_a_stream_never_passes_for_the_whole():
    ask = papayya.llm("ask")(lambda: iter("abc"))
    record = execute(papayya.agent(lambda: next(ask()), name="a"))
    again = replay(papayya.agent(lambda: list(ask()), name="a"), record)
    assert again["misses"] == [{"label": "ask", "reason": "the code now reads more of the stream than was recorded"}]
