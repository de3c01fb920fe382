"""An LLM step that runs another inside it."""

import pytest

import papayya
from papayya.core import money
from papayya.core.record import is_model_call
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Step
from replay.releases.reuse import savings
from tests.factories import store
from tests.sdk.support import chat, execute, replay, save_fixture, write

inner = papayya.llm("inner")(lambda: chat("Hello"))  # $0.00045
LONGER = chat("Hello") | {"usage": {"prompt_tokens": 500, "completion_tokens": 20}}  # $0.00145


def around(fn):
    return papayya.agent(lambda run: run.llm_step("outer", fn)(), name="a")


@pytest.mark.parametrize(
    ("fn", "calls", "cost"),
    [
        (lambda: inner()["choices"][0]["message"]["content"], 1, "0.00045"),
        (lambda: inner(), 1, "0.00045"),
        (lambda: inner() and inner() and {"usage": {"prompt_tokens": 200}}, 2, "0.0009"),
        (lambda: inner() and LONGER, 2, "0.0019"),
    ],
    ids=["its text", "its reply", "their sum", "a call of its own"],
)
def test_each_call_is_billed_once(project, fn, calls, cost):
    record = execute(around(fn), {})
    [item] = store(project, [record])
    again = replay(around(fn), record)

    assert (Step.objects.filter(billable=True).count(), money.usd(item.cost), item.unpriced) == (calls, cost, 0)
    saved = savings(again, Pricer(project))
    assert (saved["reused"], money.usd(saved["saved"]), saved["saved_unpriced"]) == (calls, cost, 0)


def test_a_fallback_for_an_inner_call_that_raised_is_no_call():
    def careful():
        try:
            return papayya.llm("inner")(lambda: 1 / 0)()
        except ZeroDivisionError:
            return "Sorry."

    assert not any(map(is_model_call, execute(around(careful), {})["steps"]))


def test_verify_announces_the_inner_call_alone(offline_cli, tmp_path):
    save_fixture(tmp_path / "fixtures", execute(around(lambda: inner()["id"]), {}))
    write(tmp_path / "agent.py", "a = papayya.agent(lambda: 'fine', name='a')")

    assert "hold 1 provider call," in offline_cli("verify").err
