import asyncio
import inspect
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from decimal import Decimal
from functools import partial

import pytest

import papayya
from papayya.core import limits, values
from papayya.core.errors import Refused
from papayya.core.grading import grade
from papayya.core.record import error_of, output_of
from papayya.core.values import decode
from papayya.sdk.recording import failures
from tests.sdk.support import execute, labels, python


def returning(value, **options):
    return papayya.agent(lambda run, _: run.step("work", lambda: value, **options)() or "done", name="a")


@pytest.mark.parametrize(
    ("value", "options", "reason"),
    [
        ({"summary": "text"}, {"expect_fields": ["summary"]}, ""),
        ({"summary": ""}, {"expect_fields": "summary"}, "conservation:field:summary"),
        ([1], {"expect_count": 2}, "conservation:count_short"),
        ((1, 2, 3), {"expect_count": lambda: 2}, "conservation:count_over"),
        ({1: "a"}, {"expect_coverage": (n for n in (1, 2))}, "conservation:coverage"),
        ({1: "a", 2: "b"}, {"expect_coverage": {1, 2}}, ""),
        (None, {}, "empty_none"),
        (set(), {}, "empty_sequence"),
        (0, {}, ""),
        (None, {"allow_empty": True}, ""),
        (None, {"effect": True}, ""),
        ([float("nan")] * 8, {}, "degenerate_embedding"),
        ("text", {"checks": [lambda out: None, lambda out: "too_short"]}, "user:too_short"),
        ("text", {"checks": [str.isdigit]}, "user:isdigit"),
        ("text", {"checks": [lambda out: 1 / 0]}, ""),
    ],
)
def test_a_step_is_graded_by_its_contract_and_checks(value, options, reason):
    assert grade(execute(returning(value, **options))).reason == reason


def test_a_check_that_raises_is_recorded():
    [check] = execute(returning("text", checks=[lambda out: 1 / 0]))["steps"][0]["checks"]
    assert check["error"] == "ZeroDivisionError: division by zero"


def test_a_misspelt_option_is_named_at_once():
    with pytest.raises(TypeError, match='Did you mean "expect_fields"'):
        papayya.step(expect_field=["a"])
    with pytest.raises(Refused, match="concurrency"):
        papayya.agent(len, concurrency=0)


def test_mark_degraded_lands_on_the_step_that_is_running_or_else_on_the_item():
    @papayya.step
    def fetch():
        papayya.mark_degraded("stale")
        return "page"

    @papayya.agent
    def agent():
        papayya.mark_degraded("guessed")
        return fetch()

    assert [step.reason for step in grade(execute(agent)).steps] == ["user:stale", "user:guessed"]


def test_the_output_is_stored_once_when_it_is_that_of_the_last_step():
    record = execute(returning({"a": 1}))
    assert record["steps"][-1] == {"label": "output", "echo": True}
    assert output_of(record) == {"a": 1}


@pytest.mark.parametrize("error", [ValueError("bad"), SystemExit(3), asyncio.CancelledError()])
def test_whatever_the_agent_raises_fails_its_item_alone(error):
    def plain():
        raise error

    async def later():
        raise error

    for fn in (plain, later):
        assert grade(execute(papayya.agent(fn))).reason == f"error:{type(error).__name__}"
    assert output_of(execute(papayya.agent(asyncio.sleep, name="alive"), {"delay": 0, "result": 1})) == 1


def test_finished_steps_can_be_seen_while_the_item_runs():
    steps = []

    @papayya.agent
    def agent(run):
        run.step("first", lambda: 1)()
        return [step["label"] for step in steps]

    assert output_of(agent.execute({"id": "1", "input": None}, steps)) == ["first"]


def test_async_items_share_one_event_loop_so_that_a_client_made_at_import_keeps_working():
    @papayya.agent
    async def agent():
        return id(asyncio.get_running_loop())

    with ThreadPoolExecutor(4) as pool:
        assert len({output_of(record) for record in pool.map(lambda _: execute(agent), range(8))}) == 1


def test_a_dict_binds_as_keywords_where_it_fits_and_else_as_one_argument():
    agent = papayya.agent(lambda run, doc, lang="en": [doc, lang], name="a")
    assert agent.run({"doc": "d", "lang": "fr"}) == ["d", "fr"]
    assert agent.run({"url": "u"}) == [{"url": "u"}, "en"]
    unfit = error_of(execute(papayya.agent(lambda a, b: 1, name="a"), {"a": 1}))
    assert unfit["message"] == "The input has the keys a, but the agent takes (a, b)."


@pytest.mark.parametrize(
    ("args", "kwargs"), [(("d",), {}), (({"doc": 1},), {}), (({"url": 1},), {}), (("d", "fr"), {}), ((), {"doc": (1,)})]
)
def test_the_input_of_a_direct_call_runs_again_as_the_same_call(sent, args, kwargs):
    agent = papayya.agent(lambda run, doc, lang="en": repr([doc, lang]), name="a")
    answer = agent(*args, **kwargs)
    assert output_of(agent.execute({"id": "1", "input": sent()[0]["input"]})) == answer


def test_a_call_that_no_input_could_repeat_is_marked(sent):
    papayya.agent(lambda *parts: sum(parts), name="a")(1, 2)
    assert sent()[0]["input_loss"] == "lossy"


def test_with_no_key_an_agent_is_plain_python(tmp_path, capsys):
    @papayya.agent(checks=[sys.exit])
    def agent(run, n):
        papayya.mark_degraded("ignored")
        return run.step("double", lambda n: n * 2)(n), run.mode, run.item_id

    assert agent(2) == (4, "live", None)
    assert agent.run(2, item_id=7) == (4, "live", "7")
    assert (list(tmp_path.iterdir()), capsys.readouterr().err) == ([], "")


def test_run_records_the_item_under_its_names(sent, monkeypatch):
    monkeypatch.setenv("PAPAYYA_AGENT_VERSION", "abc123")
    papayya.agent(lambda doc: "ok", name="summarizer").run({"n": Decimal("1.0")}, item_id="co_41", partition_key="acme")
    [item] = sent()
    names = [item[key] for key in ("agent", "agent_version", "item_id", "partition_key")]
    assert names == ["summarizer", "abc123", "co_41", "acme"]
    assert decode(item["input"]) == {"n": Decimal("1.0")}


def test_the_caller_gets_its_own_object_and_the_record_shows_it_as_it_was(sent):
    mine = {"tags": []}

    @papayya.step
    def tag(doc):
        doc["tags"].append("step")
        return doc

    @papayya.agent
    def agent(doc):
        tag(doc)["tags"].append("agent")
        return doc

    assert agent(mine) is mine
    mine["tags"].append("caller")
    [item] = sent()
    step, last = item["steps"]
    seen = [item["input"], step["input"]["doc"], step["output"], last["output"]]
    assert [value["tags"] for value in seen] == [[], [], ["step"], ["step", "agent"]]


def test_the_caller_gets_its_own_exception(sent):
    class Odd(Exception):
        def __str__(self):
            raise RuntimeError

    mine = Odd()

    @papayya.agent
    @papayya.step
    def agent():
        raise mine

    with pytest.raises(Odd) as caught:
        agent()
    assert caught.value is mine
    assert mine.__context__ is None
    assert [step["error"]["type"] for step in sent()[0]["steps"]] == ["Odd", "Odd"]


async def coroutine(run, doc: str, *, n: int = 1) -> str:
    """Its docstring."""


def generator(run, doc: str, *, n: int = 1) -> str:
    yield


async def async_generator(run, doc: str, *, n: int = 1) -> str:
    yield


@pytest.mark.parametrize("fn", [coroutine, generator, async_generator])
def test_decorators_keep_the_name_the_signature_and_the_kind_of_function(fn):
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    for decorated in (papayya.agent(fn), papayya.step(fn), papayya.llm(retries=1)(fn)):
        assert (decorated.__name__, decorated.__doc__) == (fn.__name__, fn.__doc__)
        assert [test(decorated) for test in kinds] == [test(fn) for test in kinds]
    assert inspect.signature(papayya.step(fn)) == inspect.signature(fn)
    assert str(inspect.signature(papayya.agent(fn))) == "(doc: str, *, n: int = 1) -> str"


@papayya.agent
def top_level(doc):
    return doc


def test_an_agent_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(top_level)) is top_level


def test_methods_can_be_agents_and_steps_and_self_is_not_recorded(sent):
    class Service:
        @papayya.step
        def shout(self, text):
            return text.upper()

        @papayya.agent
        def handle(self, run, text):
            return self.shout(text) + run.step("again", self.shout)(text)

    assert Service().handle("a") == "AA"
    [item] = sent()
    assert (item["input"], labels(item)) == ("a", ["shout", "again", "output"])
    assert [step["input"] for step in item["steps"][:2]] == [{"text": "a"}] * 2


def test_an_agent_that_another_calls_is_a_step_unless_it_is_run_as_an_item(sent):
    inner = papayya.agent(lambda run, n: run.step("add", lambda: n + 1)(), name="inner")
    assert papayya.agent(lambda n: inner(n) + inner.run(n), name="outer")(1) == 4
    found = {item["agent"]: labels(item) for item in sent()}
    assert found == {"inner": ["add", "output"], "outer": ["add", "inner", "output"]}


def test_steps_in_a_shared_thread_pool_land_on_their_own_item_or_warn(sent, capsys):
    both_running = threading.Barrier(2)
    echo = papayya.step("echo")(lambda name: name)

    @papayya.agent
    def agent(run, name):
        both_running.wait(60)
        futures = [pool.submit(run.step("bound", lambda name: name), name) for _ in range(3)]
        futures += [pool.submit(copy_context().run, echo, name), pool.submit(echo, "orphan")]
        return [future.result() for future in futures]

    with ThreadPoolExecutor(2) as pool, ThreadPoolExecutor(2) as callers:
        assert list(callers.map(agent, "ab")) == [[*"aaaa", "orphan"], [*"bbbb", "orphan"]]
    found = {item["input"]: [step["output"] for step in item["steps"][:-1]] for item in sent()}
    assert found == {"a": [*"aaaa"], "b": [*"bbbb"]}
    assert capsys.readouterr().err.count('The step "echo" ran outside any item') == 1


def test_concurrent_async_items_keep_their_own_steps(sent):
    @papayya.step
    async def echo(name):
        await asyncio.sleep(0)
        return name

    @papayya.agent
    async def agent(name):
        return await asyncio.gather(echo(name), echo(name), asyncio.to_thread(papayya.step(str), name))

    async def main():
        await asyncio.gather(agent("a"), agent.run("b"))

    asyncio.run(main())
    assert {i["input"]: [s["output"] for s in i["steps"][:-1]] for i in sent()} == {"a": [*"aaa"], "b": [*"bbb"]}


def test_any_callable_can_be_a_step_and_credentials_among_its_arguments_are_left_out():
    def agent(run):
        return [run.step("a", str.upper)("a"), run.step("b", dict)(api_key="sk-1"), run.step("c", partial(pow, 2))(3)]

    record = execute(papayya.agent(agent))
    assert values.plain(output_of(record)) == ["A", {"api_key": "[not recorded]"}, 8]
    inputs = [step["input"] for step in record["steps"][:-1]]
    assert inputs == [{"*args": ["a"]}, {"api_key": "[not recorded]"}, {"*args": [2, 3]}]


def test_an_idempotency_key_is_stable_for_an_item_and_a_label():
    agent = papayya.agent(lambda run: [run.idempotency_key(label) for label in "aab"], name="a")
    first, again, other = (output_of(agent.execute({"id": id})) for id in "112")
    assert first == again
    assert first[0] == first[1]
    assert len({*first, *other}) == 4


def test_past_the_limit_on_steps_the_item_and_its_bad_steps_are_still_kept():
    @papayya.agent
    def agent(run):
        step = run.step("n", lambda n: n)
        return [step(n) for n in [*range(limits.STEPS_PER_ITEM), ""]][1]

    record = execute(agent)
    assert grade(record).reason == "empty_string"
    assert len(record["steps"]) + record["steps_dropped"] == limits.STEPS_PER_ITEM + 2


@pytest.mark.parametrize(("error", "attempts"), [(TimeoutError, 4), (ConnectionResetError, 4), (KeyError, 1)])
def test_retries_back_off_on_transient_errors_only(error, attempts, monkeypatch):
    waits = []
    monkeypatch.setattr("papayya.sdk.recording.following.time", type("Clock", (), vars(time) | {"sleep": waits.append}))

    @papayya.step(retries=3)
    def flaky():
        raise error

    assert labels(execute(papayya.agent(lambda: flaky(), name="a"))) == ["flaky"] * attempts + ["output"]
    assert [0.75 <= wait / (0.5 * 2**n) <= 1.25 for n, wait in enumerate(waits)] == [True] * (attempts - 1)


def test_errors_of_boto3_and_errors_wrapped_by_the_user_get_their_category():
    throttled = type("ClientError", (Exception,), {"response": {"Error": {"Code": "ThrottlingException"}}})()
    wrapped = RuntimeError("could not summarise")
    wrapped.__cause__ = throttled
    assert list(map(failures.category, [throttled, wrapped, ValueError("rate limit")])) == ["rate_limit"] * 2 + ["code"]


def test_the_sdk_needs_only_the_standard_library():
    script = """
import sys, papayya
assert [name for name in sys.modules if name.startswith("papayya")] == ["papayya"]
import papayya.sdk.sending.outbox, papayya.sdk.verify.report, papayya.sdk.loading
[getattr(papayya, name) for name in papayya.__all__]
print(sorted({name.partition(".")[0] for name in sys.modules if name[0] != "_"} - sys.stdlib_module_names))
"""
    assert python("-S", "-c", script).out == "['papayya']\n"
