from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price

from papayya.core import money
from papayya.core.providers import read_usage
from papayya.ledger.costs import rates, repricing
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Item
from papayya.ledger.recording import ingest
from papayya.ledger.tasks import reprice
from papayya.ledger.totals import total_cost
from replay.releases.results.reports import costs
from tests.factories import make_item, make_items
from tests.replay.releases.support import call, deploy, execute, preview_of, start


def card(project, model="house", **prices):
    prices = {name: Decimal(price) for name, price in ({"input": "3", "output": "15"} | prices).items()}
    rates.set_rate(project, model, actor="tests", **prices)


def priced(project, *calls):
    usual = {"model": "house", "output_tokens": 0}
    item = make_item(project, steps=[{"label": "ask", "output": "x", "llm": usual | c} for c in calls])
    return money.usd(item.cost), item.unpriced


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 100, "output_tokens": 0, "cache_read_input_tokens": 900},
    ],
    ids=["openai", "anthropic"],
)
def test_cached_tokens_cost_the_same_in_either_form_and_are_never_free(project, usage):
    card(project, cached_input="0.30")
    assert priced(project, read_usage(usage)) == ("0.00057", 0)

    card(project)
    assert priced(project, read_usage(usage)) == ("0.003", 0)


def test_every_call_counts_whatever_its_outcome(project):
    card(project)
    calls = [
        {"input_tokens": 100, "output_tokens": 10, "stop_reason": why} for why in ("content_filter", "length", "stop")
    ]
    assert priced(project, *calls) == ("0.00135", 0)


def test_what_cannot_be_priced_is_counted_and_is_not_zero(project):
    card(project)
    assert priced(project, {}) == (None, 1)
    assert priced(project, {"model": "nobody-sells-this", "input_tokens": 5}, {"input_tokens": 1}) == ("0.000003", 1)
    make_item(project)

    assert total_cost(Item.objects.all()) == (3_000_000, 2)


@pytest.mark.parametrize(
    ("model", "cost"),
    [("gpt-4o", "0.0025"), ("openai/gpt-4o-2024-08-06", "0.0025"), ("us.amazon.nova-micro-v1:0", "0.000035")],
)
def test_a_model_that_is_not_on_the_card_gets_its_list_price(project, model, cost):
    assert priced(project, {"model": model, "input_tokens": 1000}) == (cost, 0)


def test_a_line_covers_its_dated_snapshots_and_no_other_model(project):
    card(project, "gpt-4o", input="1")
    assert priced(project, {"model": "gpt-4o-2024-08-06", "input_tokens": 1000})[0] == "0.001"
    assert priced(project, {"model": "gpt-4o-mini", "input_tokens": 1000})[0] == "0.00015"


def test_editing_the_card_reprices_items_and_leaves_a_finished_release_alone(project, monkeypatch):
    monkeypatch.setattr(repricing, "_AT_ONCE", 2)
    card(project, input="1")
    deploy(project)
    make_items(project, 3, **call(1000))
    release = start(project, preview_of(project, outcome="ok"))
    execute(call(2000))
    figures = costs(release)

    card(project, input="10")
    reprice()

    assert money.usd(total_cost(Item.objects.all())[0]) == "0.09"
    assert costs(release) == figures
    assert money.usd(figures["after_cost"]) == "0.006"

    rates.remove_rate(project, "house", actor="tests")
    reprice()
    assert total_cost(Item.objects.all()) == (None, 6)


def test_a_batch_that_is_on_its_way_gets_the_new_rate(project, monkeypatch):
    original = ingest.make_entry

    def edit_meanwhile(record, pricer):
        entry = original(record, pricer)
        card(project)
        reprice()
        return entry

    monkeypatch.setattr(ingest, "make_entry", edit_meanwhile)
    assert priced(project, {"input_tokens": 1000}) == ("0.003", 0)


def test_the_card_from_the_command_line(cli):
    assert cli("rates", "set", "acme/house", "--input", "$0.0375", "--output", "15").code == 0
    assert cli("rates", "list", "--json").json["rates"] == [
        {"model": "acme/house", "input": "0.0375", "output": "15", "cached_input": None, "cache_write": None}
    ]
    assert "greater than or equal to 0" in cli("rates", "set", "m", "--input", "-1", "--output", "1").err
    assert 'Did you mean "acme/house"' in cli("rates", "remove", "acme/hous").err
    assert cli("rates", "remove", "acme/house").code == 0
    assert cli("rates", "list", "--json").json["rates"] == []


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro"])
def test_list_prices_are_those_of_genai_prices_in_every_tier(project, model):
    pricer = Pricer(project)
    for total in (0, 1, 977, 199_999, 200_000, 200_001, 654_321):
        cached, written, output = total // 3, total // 7, 123
        usage = Usage(input_tokens=total, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output)
        ours = {"input_tokens": total, "cached_tokens": cached, "cache_write_tokens": written, "output_tokens": output}

        assert pricer.cost({"model": model} | ours) == money.to_pico(calc_price(usage, model).total_price), total


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("house", None),
        ("claude-sonnet-4-5", None),
        ("house-vectors", "3"),
        ("text-embedding-3-small", "0.02"),
        ("mistral-embed", "0.1"),  # its listing has a rate for output
    ],
)
def test_with_no_count_of_its_output_only_an_embedding_is_priced(project, model, cost):
    card(project)
    card(project, "house-vectors", output="0")
    usage = {"model": model, "input_tokens": 1_000_000, "output_tokens": None}
    assert priced(project, usage) == (cost, int(cost is None))
