"""List prices that depend on more than a model's name and two counts."""

from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price

from papayya.core.money import to_pico
from papayya.core.providers import read_reply, read_usage
from papayya.ledger.costs.prices import Pricer
from tests.sdk.support import chat

CLAUDE = "claude-sonnet-4-5"
COUNTS = {"input_tokens": 100_000, "output_tokens": 1_000}
AN_HOUR = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000}


def listed(model, provider, **counts):
    return to_pico(calc_price(Usage(**COUNTS | counts), model, provider_id=provider).total_price)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "cache_creation": AN_HOUR},
        {"inputTokens": 0, "cacheWriteInputTokens": 100_000, "cacheDetails": [{"ttl": "1h", "inputTokens": 100_000}]},
        {
            "prompt_tokens": 100_000,
            "cache_creation_input_tokens": 100_000,
            "prompt_tokens_details": {"cache_creation_token_details": AN_HOUR},
        },
    ],
    ids=["Anthropic", "Bedrock", "LiteLLM"],
)
def test_a_cache_write_that_is_kept_for_an_hour_costs_more(usage, project):
    cost = Pricer(project).cost(read_usage(usage | {"output_tokens": 1_000}) | {"model": CLAUDE})
    assert cost == listed(CLAUDE, "anthropic", cache_write_tokens=100_000, cache_write_1h_tokens=100_000)
    assert cost > listed(CLAUDE, "anthropic", cache_write_tokens=100_000)


@pytest.mark.parametrize(("made", "total"), [(100, 1_110), (100, None), (1_100, 1_110), (1_100, None)])
def test_reasoning_is_billed_whether_or_not_it_is_counted_apart(made, total):
    usage = {"prompt_tokens": 10, "completion_tokens": made, "total_tokens": total}
    assert read_usage(usage | {"completion_tokens_details": {"reasoning_tokens": 1_000}})["output_tokens"] == 1_100


@pytest.mark.parametrize(
    "call",
    [
        {"model": "openai/gpt-oss-120b", "host": "api.groq.com"},
        {"model": "groq/openai/gpt-oss-120b"},
        read_reply(chat("It left.") | {"model": "openai/gpt-oss-120b", "x_groq": {"id": "1"}}),
    ],
)
def test_a_model_that_many_sell_is_priced_by_its_seller(call, project):
    assert Pricer(project).cost(call | COUNTS) == listed("openai/gpt-oss-120b", "groq")


@pytest.mark.parametrize(
    "call",
    [
        {"model": "gpt-oss-120b"},
        {"model": "deepseek/deepseek-r1:free"},
        {"model": "deepseek-r1:8b"},
        {"model": "deepseek-r1", "provider": "ollama"},
        {"model": "ollama_chat/deepseek-r1"},
    ],
)
def test_a_model_whose_seller_is_not_known_or_charges_nothing_is_not_priced(call, project):
    assert Pricer(project).cost(call | COUNTS) is None


def test_a_reply_that_is_posted_whole_is_graded_and_priced(api):
    id = "00000000-0000-0000-0000-000000000001"
    step = {"label": "ask", "llm": {}, "output": chat('{"summary": "x"}'), "contract": {"expect_fields": ["summary"]}}
    api.post("/api/v1/ingest/", {"items": [{"id": id, "agent": "a", "steps": [step], "output": "x"}]})
    item = api.get(f"/api/v1/items/{id}/").json()
    assert (item["outcome"], Decimal(item["cost_usd"])) == ("ok", Decimal("0.00045"))
