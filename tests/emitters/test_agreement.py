"""The same 50 conversations through `instrument()`, through each real emitter, and through an import.

Where an emitter's results differ, the facts are not in its spans, and the test says which.
"""

import json
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.emitters.conversations import CONVERSATIONS, REASONS, Provider
from tests.server import Server, run

PROGRAMS = Path(__file__).with_name("programs")
FILTERED, EMPTY = "llm_stop_reason:content_filter", "empty_string"
PRICES = {"openai": ("2.5", "1.25", "10"), "anthropic": ("1", "0.1", "5")}  # input, cached and output, for a million
COHORTS = [
    {},
    {"tenant": "globex"},
    {"reason": "llm_stop_reason:length"},
    {"where": 'output:~"has shipped"'},
    {"where": "field_blank:status"},
]


def cost(conversation, provider, *, cache=True):
    calls = [conversation.tokens(False), *[conversation.tokens(True)] * conversation.uses_tool]
    counts = [(given - cached * cache, cached * cache, made) for given, cached, made in calls]
    return (
        sum(count * Decimal(price) for call in counts for count, price in zip(call, PRICES[provider], strict=True))
        / 10**6
    )


def talk(server, *command, **variables):
    (server.folder / "conversations.json").write_text(json.dumps([each.as_json() for each in CONVERSATIONS]))
    provider = Provider()
    variables |= {
        "PROVIDER_URL": provider.url,
        "LANGSMITH_ENDPOINT": provider.url,
        "OTEL_SERVICE_NAME": "parcels",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{server.url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"x-api-key={server.key}",
        "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "100000",
    }
    program = shutil.which("node") if command[0].endswith(".mjs") else sys.executable
    try:
        done = run([program, PROGRAMS / command[0], *command[1:]], cwd=server.folder, env=server.env | variables)
    finally:
        provider.close()
    assert done.code == 0, done.err
    return done.out


def listed(server, **terms):
    response = server.http.get("items/", params={"limit": 1000} | terms)
    assert response.status_code == 200, response.text
    return response.json()["results"]


def results(server):
    items = listed(server, outcome="any")
    found = {i["item_id"]: (i["tenant"], i["outcome"], i["reason"], Decimal(i["cost_usd"])) for i in items}
    assert len(found) == len(items)
    return found


def cohorts(server):
    return [{item["item_id"] for item in listed(server, **terms)} for terms in COHORTS]


@pytest.fixture(scope="module")
def instrumented(installation, tmp_path_factory):
    """For each provider, the results and cohorts that `instrument()` gives."""
    found = {}
    for provider in PRICES:
        server = Server(installation, tmp_path_factory.mktemp(provider))
        talk(server, "record.py", provider)
        found[provider] = results(server), cohorts(server)
        server.http.close()
    return found


@pytest.mark.parametrize("provider", PRICES)
def test_instrument_gives_what_the_provider_said(instrumented, provider):
    found, (bad, _, cut, shipped, blank) = instrumented[provider]

    assert found == {
        each.id: (each.tenant, "degraded" if REASONS[each.ending] else "ok", REASONS[each.ending], cost(each, provider))
        for each in CONVERSATIONS
    }
    assert [len(cohort) for cohort in (bad, cut, shipped)] == [21, 7, 22]
    assert blank >= {each.id for each in CONVERSATIONS if each.ending == "blank field"}


def expecting(found, provider, change):
    """`change` gives the reason or the cost that an emitter's spans lead to, where that is another."""
    expected = {}
    for each in CONVERSATIONS:
        tenant, outcome, reason, price = found[each.id]
        changed = change(each, each.as_json()["stream"]) or {}
        reason = changed.get("reason", reason)
        outcome = "ok" if not reason else "failed" if reason.startswith("error:") else "degraded"
        expected[each.id] = (
            tenant,
            outcome,
            reason,
            price if changed.get("cache", True) else cost(each, provider, cache=False),
        )
    return expected


def nothing(conversation, streamed):
    return None


def streams_lose_refusals(conversation, streamed):
    return {"reason": EMPTY} if conversation.ending == "refused" and streamed else None


def refusals_are_filtered(conversation, streamed):
    """From version 6, the AI SDK calls OpenAI's refusal a filtered answer."""
    return {"reason": FILTERED} if conversation.ending == "refused" else None


def ai_sdk_5(conversation, streamed):
    """It drops refusals, and reports cached tokens only for a stream."""
    return {"cache": streamed} | ({"reason": EMPTY} if conversation.ending == "refused" else {})


def pydantic_ai(conversation, streamed):
    """It raises on an empty answer and on a refusal, so those items really did fail."""
    errors = {"empty": "error:OutputRetriesExceeded", "refused": "error:ContentFilterError"}
    return {"reason": errors[conversation.ending]} if conversation.ending in errors else None


def langfuse(conversation, streamed):
    """It drops refusals, and reports the stop reason only for a stream."""
    if conversation.ending == "refused":
        return {"reason": EMPTY}
    return {"reason": None} if conversation.ending == "cut" and not streamed else None


@pytest.mark.parametrize(
    ("command", "provider", "change"),
    [
        ("emit.py openinference openai", "openai", nothing),
        ("emit.py openinference anthropic", "anthropic", nothing),
        ("emit.py openllmetry openai", "openai", streams_lose_refusals),
        ("emit.py openllmetry anthropic", "anthropic", nothing),
        ("emit.py anthropic anthropic", "anthropic", nothing),
        ("emit.py pydantic_ai openai", "openai", pydantic_ai),
        ("emit.py langfuse openai", "openai", langfuse),
        ("emit.mjs 5", "openai", ai_sdk_5),
        ("emit.mjs 6", "openai", refusals_are_filtered),
        ("emit.mjs 7", "openai", refusals_are_filtered),
        ("emit.mjs 7-legacy", "openai", refusals_are_filtered),
    ],
    ids=lambda value: value if type(value) is str and " " in value else "",
)
def test_each_emitter_agrees(server, instrumented, command, provider, change):
    talk(server, *command.split())

    found, selected = instrumented[provider]
    assert results(server) == expecting(found, provider, change)
    agreeing = {id for id, result in expecting(found, provider, change).items() if result[1:3] == found[id][1:3]}
    assert [cohort & agreeing for cohort in cohorts(server)] == [cohort & agreeing for cohort in selected]
    assert server.http.get("refusals/").json() == {"refusals": []}


@pytest.mark.parametrize(
    ("client", "change"), [("wrapper", streams_lose_refusals), ("langchain", streams_lose_refusals)]
)
def test_an_import_of_langsmiths_runs_agrees(server, instrumented, client, change):
    (server.folder / "runs.jsonl").write_text(talk(server, "langsmith_runs.py", client))
    assert server.cli("import", "runs.jsonl", "--map", "item_id=metadata.order").code == 0

    found, selected = instrumented["openai"]
    assert results(server) == expecting(found, "openai", change)
    assert cohorts(server) == selected


def test_an_import_of_a_collectors_file_agrees(server, instrumented):
    talk(server, "emit.py", "openinference", "anthropic", SPANS_FILE="traces.jsonl")
    assert listed(server, outcome="any") == []
    assert server.cli("import", "traces.jsonl").code == 0

    assert (results(server), cohorts(server)) == instrumented["anthropic"]


@pytest.mark.parametrize("emitter", ["openllmetry", "openinference"])
def test_a_call_with_no_parent_span_is_one_item_though_anthropic_reports_it_too(server, emitter):
    talk(server, "emit.py", emitter, "anthropic", "bare")

    items = listed(server, outcome="any")
    assert len(items) == sum(1 + each.uses_tool for each in CONVERSATIONS)
    assert sum(Decimal(item["cost_usd"]) for item in items) == sum(cost(each, "anthropic") for each in CONVERSATIONS)
    assert sorted(filter(None, (i["reason"] for i in items))) == sorted(
        filter(None, (REASONS[c.ending] for c in CONVERSATIONS))
    )
