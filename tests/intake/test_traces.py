"""From spans to items: in any order, in any number of requests."""

import itertools
from datetime import timedelta

import pytest
from django.db.models import F
from hypothesis import given
from hypothesis import strategies as st

from papayya.core import limits
from papayya.intake.models import HeldSpans
from papayya.intake.otlp import receiving
from papayya.intake.tasks import settle_silent_traces
from papayya.ledger.models import Agent, AuditEntry, Item
from tests.factories import make_item
from tests.intake.support import call, chain, item_of, labels_of, new_trace, record_of, send, span
from tests.replay.releases.support import deploy, execute, preview_of, start

ONE_CALL = 3_500_000_000  # picodollars: 1,000 in and 100 out at gpt-4o's list prices
FAILED = {"status": {"code": 2, "message": "boom"}}
SUMMARY = {"summary": "A fine day."}


def three(trace):
    names = {"papayya.agent": "summarizer", "papayya.item_id": "co_41", "papayya.tenant": "acme"}
    return [
        span(trace, 1, 0, "summarizer", chain(input={"url": "doc"}, output=SUMMARY) | names),
        span(trace, 2, 1, "summarize", chain("TOOL", input="text", output=SUMMARY)),
        span(trace, 3, 2, "chat gpt-4o", call()),
    ]


def status(api, *names):
    found = api.get("/api/v1/otlp/").json()
    return [found[name] for name in names]


def wait(**span_of_time):
    HeldSpans.objects.update(arrived_at=F("arrived_at") - timedelta(**span_of_time))
    settle_silent_traces()


def test_a_trace_is_an_item_and_its_spans_are_steps(api):
    send(api, *three(trace := new_trace()))

    item = api.get("/api/v1/items/co_41/").json()
    assert item["id"].replace("-", "") == trace
    assert [item[key] for key in ("agent", "tenant", "origin", "outcome")] == ["summarizer", "acme", "otlp", "ok"]
    assert [item[key] for key in ("model", "cost_usd", "duration_ms")] == ["gpt-4o", "0.0035", 998]
    assert item["created_at"] == "2026-05-28T20:26:40.001000Z"
    assert [step["label"] for step in item["steps"]] == ["chat", "summarize", "output"]
    assert (item["record"]["input"], item["record"]["input_source"]) == ({"url": "doc"}, "item_snapshot")
    assert (item["record"]["steps"][-1]["echo"], item["record"]["trace"].get("incomplete")) == (True, None)


def test_three_spans_in_every_order_with_one_sent_twice_are_one_identical_item(api):
    send(api, *three(whole := new_trace()))
    for order in set(itertools.permutations([0, 1, 2, 2])):
        spans = three(trace := new_trace())
        for at in order:
            send(api, spans[at])

        assert record_of(trace) == record_of(whole), order
        assert item_of(trace).cost == ONE_CALL

    assert Item.objects.count() == 13
    assert [agent.name for agent in Agent.objects.all()] == ["summarizer"]  # and none named for the service meanwhile
    assert not HeldSpans.objects.exists()


def test_a_trace_that_lacks_its_middle_span_says_so_until_it_arrives(api):
    root, middle, leaf = three(trace := new_trace())
    send(api, root, leaf)
    assert record_of(trace)["trace"].items() >= {"incomplete": True, "missing_spans": [middle["spanId"]]}.items()
    assert (item_of(trace).outcome, item_of(trace).cost) == ("ok", ONE_CALL)

    send(api, middle)
    assert "incomplete" not in record_of(trace)["trace"]


_ATTRIBUTES = [
    {},
    {"papayya.tenant": "acme"},
    {"papayya.input": "1", "papayya.agent": "other"},
    call(),
    call("", "length") | {"input.value": "prompt"},
    chain(input=1, output="A fine day."),
    chain("AGENT", output=[]) | {"gen_ai.usage.input_tokens": 5, "papayya.allow_empty": True},
    chain("TOOL", input=2, output=SUMMARY),
]
_SPANS = st.tuples(st.sampled_from(_ATTRIBUTES), st.integers(0, 9), st.sampled_from([{}, {}, FAILED, {"kind": 2}]))


@given(drawn=st.lists(_SPANS, min_size=2, max_size=6), random=st.randoms(use_true_random=False))
def test_any_tree_gives_the_same_record_span_by_span_as_whole(api, drawn, random):
    def tree(trace):
        return [
            span(trace, id, id > 1 and 1 + up % (id - 1), f"s{id}", attributes, **more)
            for id, (attributes, up, more) in enumerate([*drawn, (call(), 3, {})], 1)
        ]

    send(api, *tree(whole := new_trace()))
    for each in random.sample(spans := tree(parted := new_trace()), len(spans)):
        send(api, each)

    assert record_of(parted) == record_of(whole)


def test_a_late_span_regrades_its_item_and_does_not_renumber_it(api, project):
    send(api, *three(trace := new_trace()))
    make_item(project)
    send(api, span(trace, 4, 1, "chat gpt-4o", call("It was a", "length")))

    item = item_of(trace)
    assert (item.sequence, item.reason, item.cost) == (1, "llm_stop_reason:length", 2 * ONE_CALL)


def test_two_requests_that_each_bring_half_a_trace_at_once_make_it_whole(api, monkeypatch):
    root, middle, leaf = three(trace := new_trace())
    hold = receiving._hold

    def overtaken(*args):
        monkeypatch.setattr(receiving, "_hold", hold)
        send(api, root)
        hold(*args)

    monkeypatch.setattr(receiving, "_hold", overtaken)
    send(api, middle, leaf)

    assert labels_of(trace) == ["chat", "summarize", "output"]


def test_traces_with_no_model_or_agent_span_are_counted_and_dropped(api):
    web, late = new_trace(), new_trace()
    send(api, span(web, 1, 0, "GET /health"), span(late, 1, 0, "POST /ask"), span(new_trace(), 2, 1, "SELECT"))
    send(api, span(web, 2, 1, "SELECT"))
    assert status(api, "traces_without_llm", "dropped_traces") == [3, 0]

    send(api, span(late, 2, 1, "chat gpt-4o", call()))
    wait(minutes=59)
    assert status(api, "traces_without_llm", "dropped_traces") == [2, 0]
    wait(minutes=2)

    assert status(api, "traces_without_llm", "dropped_traces") == [0, 2]
    assert Item.objects.get() == item_of(late)


def test_a_trace_whose_root_never_comes_fails_as_incomplete_until_it_does(api):
    root, middle, leaf = three(trace := new_trace())
    send(api, leaf)
    wait(minutes=50)
    send(api, middle)
    wait(minutes=50)
    assert (status(api, "traces_awaiting_root"), Item.objects.count()) == ([1], 0)

    wait(minutes=11)
    assert (item_of(trace).reason, record_of(trace)["trace"]["incomplete"]) == ("error:Incomplete", True)
    assert status(api, "traces_awaiting_root", "dropped_traces") == [0, 0]

    send(api, root)
    assert (item_of(trace).outcome, item_of(trace).agent.name) == ("ok", "summarizer")


def test_a_trace_that_never_falls_silent_is_not_held_for_ever(api):
    send(api, span(trace := new_trace(), 2, 1, attributes=call()))
    HeldSpans.objects.update(arrived_at=F("arrived_at") - timedelta(hours=25))
    send(api, span(trace, 3, 1, attributes=call()))
    settle_silent_traces()

    assert item_of(trace).cost == 2 * ONE_CALL


def test_a_project_whose_collector_drops_roots_need_not_wait(api):
    api.patch("/api/v1/otlp/", {"wait_for_root": False})
    send(api, span(trace := new_trace(), 2, 1, "chat gpt-4o", call()))

    assert (item_of(trace).outcome, labels_of(trace)) == ("ok", ["chat", "output"])


@pytest.mark.parametrize("remote", [{"flags": 0x301}, {"kind": 2}], ids=["flagged", "server"])
def test_a_call_from_a_service_that_does_not_report_here_is_a_root(api, remote):
    trace = new_trace()
    send(api, span(trace, 5, 4, "vector store", **remote), span(trace, 3, 2, "chat gpt-4o", call()))
    assert not Item.objects.exists()  # the store is called by us, and is not where the work began

    send(api, span(trace, 2, 1, "POST /ask", **remote))
    assert (item_of(trace).outcome, labels_of(trace)) == ("ok", ["vector store", "chat", "output"])


def test_under_a_web_request_the_agents_span_gives_the_input_and_the_ending(api):
    answered, raised = new_trace(), new_trace()
    for trace, more in ((answered, {}), (raised, FAILED)):
        agent = span(trace, 2, 1, "plan", chain("AGENT", input="Why?", output={}), **more)
        send(api, span(trace, 1, 0, "POST /ask"), agent, span(trace, 3, 1, "send", at=(998, 999)))

    assert (record_of(answered)["input"], record_of(answered)["steps"][-1]["output"]) == ("Why?", {})
    assert (item_of(answered).reason, item_of(raised).reason) == ("empty_dict", "error:Error")


def test_an_error_that_the_agent_caught_stays_on_its_step(api):
    root, *_ = three(trace := new_trace())
    limited = {"gen_ai.operation.name": "chat", "error.type": "openai.RateLimitError"}
    send(api, root, span(trace, 2, 1, "chat", limited, **FAILED), span(trace, 3, 1, "chat", call()))

    assert (item_of(trace).outcome, item_of(trace).unpriced) == ("ok", 0)
    assert record_of(trace)["steps"][1]["error"] == {
        "type": "RateLimitError",
        "message": "boom",
        "category": "rate_limit",
    }


def test_usage_that_outer_spans_repeat_is_counted_once(api):
    nested, alone = new_trace(), new_trace()
    agent = call() | {"gen_ai.operation.name": "invoke_agent"}
    send(api, span(nested, 1, 0, attributes=agent), span(nested, 2, 1, "framework", call()))
    send(api, span(nested, 3, 2, "client", call()), span(alone, 1, 0, attributes=agent))

    assert [item_of(trace).cost for trace in (nested, alone)] == [ONE_CALL, ONE_CALL]


def test_spans_whose_parents_form_a_loop_are_stored(api):
    trace = new_trace()
    send(api, span(trace, 1), span(trace, 2, 3, attributes=call()), span(trace, 3, 2), span(trace, 4, 4))
    assert (len(labels_of(trace)), item_of(trace).cost) == (4, ONE_CALL)


def test_past_the_limit_of_steps_plain_spans_are_left_out_and_counted(api, monkeypatch):
    monkeypatch.setattr(limits, "STEPS_PER_ITEM", 5)
    trace = new_trace()
    send(api, span(trace, 1), *(span(trace, id, 1, "SELECT") for id in range(2, 9)), span(trace, 9, 1, "ask", call()))

    assert (labels_of(trace), record_of(trace)["steps_dropped"]) == (["ask", "SELECT", "SELECT", "output"], 5)


def test_a_value_past_the_limit_stays_cut_when_more_spans_arrive(api, monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 5_000)
    trace, large = new_trace(), {"summary": "", "text": "x" * 6_000}
    send(api, span(trace, 1, attributes=chain(input=large, output=large)))
    send(api, span(trace, 2, 1, attributes=call()))

    assert item_of(trace).input_problem == "cut"
    assert item_of(trace).steps.get(position=1).shape.paths == {"summary": "blank", "text": "filled"}


def names_of(api, attributes, **resource):
    send(api, span(trace := new_trace(), 1, 0, "ask", call() | attributes), resource={"host": "a"} | resource)
    item = item_of(trace)
    return item.agent.name, item.item_id.replace(trace, "TRACE"), item.tenant, item.version and item.version.name


def test_names_fall_back_in_order(api):
    service = {"service.name": "shop", "service.version": "1.2"}
    usual = {"gen_ai.agent.name": "helper", "session.id": "s1", "user.id": 7}
    ours = {"papayya.agent": "a", "papayya.item_id": "007", "papayya.tenant": "t", "papayya.agent_version": "v"}

    assert names_of(api, {}) == ("unknown_service", "TRACE", "", None)
    assert names_of(api, {"papayya.agent": ""}, **service) == ("shop", "TRACE", "", "1.2")
    assert names_of(api, usual, **service) == ("helper", "s1", "7", "1.2")
    assert names_of(api, usual | ours, **service) == ("a", "007", "t", "v")


def test_a_project_changes_its_fallbacks_and_restores_them(api):
    attributes = {"order": "o-7", "org": "acme", "user.id": "u"}
    changed = api.patch("/api/v1/otlp/", {"agent": ["span.name"], "item_id": ["order"], "tenant": ["org"]}).json()
    assert changed["tenant"] == ["org"]
    assert names_of(api, attributes) == ("ask", "o-7", "acme", None)

    api.patch("/api/v1/otlp/", {"tenant": None})
    assert names_of(api, attributes) == ("ask", "o-7", "u", None)
    assert AuditEntry.objects.filter(action="otlp.rules").count() == 2
    assert "U+001B" in api.patch("/api/v1/otlp/", {"agent": ["a\x1bb"]}).json()["error"]["message"]


def test_a_project_names_the_steps_that_may_be_empty(api):
    def reason():
        trace = new_trace()
        send(api, span(trace, 1, attributes=chain(output=None)), span(trace, 2, 1, "search", chain("TOOL", output=[])))
        return item_of(trace).reason

    assert reason() == "empty_sequence"
    api.patch("/api/v1/otlp/", {"allow_empty": ["search"]})
    assert reason() == "empty_none"
    api.patch("/api/v1/otlp/", {"allow_empty": ["search", "output"]})
    assert reason() == ""


def test_items_are_released_once_their_agent_is_deployed_and_say_where_their_input_came_from(api, project):
    inputs = {
        "submitted_input": ({"papayya.input": '{"n": 1}'} | chain(input="ignored"), {}),
        "item_snapshot": (chain(input={"n": 2}), {"input.value": "ignored"}),
        "first_checkpoint_snapshot": ({}, {"input.value": '{"n": 3}'}),
        "none": ({}, {}),
    }
    for source, (root, inner) in inputs.items():
        trace = new_trace()
        send(api, span(trace, 1, attributes=root), span(trace, 2, 1, attributes=call("") | inner))
        assert record_of(trace)["input_source"] == source

    deploy(project, agent="shop")
    release = start(project, preview_of(project, agent="shop"))

    assert [work["input"] for work in execute()] == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert release.skipped["no_input"] == 1
    assert set(release.members.values_list("verdict", flat=True)) == {"recovered"}
