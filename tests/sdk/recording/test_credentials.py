"""A key never leaves the process, and its item can still be run again."""

import json
from dataclasses import dataclass

import pydantic
import pytest

import papayya
from papayya.core import credentials, values
from papayya.core.record import error_of, input_problem, output_of
from tests.sdk.support import execute, replay

KEY, SHAPED = "made-up-0123456789", "sk-madeup0123456789madeup"


@dataclass
class Account:
    name: str
    client_secret: str


class Settings(pydantic.BaseModel):
    name: str
    openai_api_key: str = ""
    vendor: pydantic.SecretStr | None = None


@pytest.fixture(autouse=True)
def _no_key_is_known(monkeypatch):
    monkeypatch.setattr(credentials, "_known", {})


@pytest.mark.parametrize(
    "holder",
    [
        {"awsSecretAccessKey": KEY},
        {"deep": [{"headers": {"Authorization": f"Bearer {KEY}", "X-Api-Key": KEY}}]},
        {"GITHUB_TOKEN": KEY, "token": KEY * 2},
        {"keys": [SHAPED], "vendors": {"openai": SHAPED}},
        {"database": f"postgres://app:{KEY}@db/orders"},
        Account("acme", KEY),
        Settings(name="acme", openai_api_key=KEY),
        Settings(name="acme", vendor=KEY),
    ],
)
def test_a_key_inside_a_value_is_left_out_and_the_item_still_replays(holder, sent):
    calls = []

    @papayya.agent
    def agent(run, text, settings):
        return run.llm_step("ask", lambda given: calls.append(1) or [text, type(settings).__name__])(settings)

    agent("Hi", holder)
    (record,) = sent()
    assert ("0123456789" in json.dumps(record), input_problem(record)) == (False, "")
    calls.clear()
    credentials._known.clear()
    again = replay(agent, record)
    assert (again.get("misses"), output_of(again), calls) == (None, ["Hi", type(holder).__name__], [])


def test_an_argument_gets_its_default_or_the_variable_that_is_set_for_it(sent, monkeypatch):
    given = []

    @papayya.agent
    def agent(run, text, password, api_key=None):
        given.append((password, api_key))
        return run.step("log", lambda line: line)(f"Asking with {api_key}.")

    agent("Hi", "hunter22", api_key=KEY)
    (record,) = sent()
    assert ("hunter22" in json.dumps(record), output_of(record)) == (False, "Asking with [not recorded].")

    monkeypatch.setenv("PASSWORD", "never asked for")
    replay(agent, record)
    monkeypatch.setenv("PAPAYYA_INPUT_API_KEY", "another-0123456789")
    assert "0123456789" not in json.dumps(replay(agent, record))
    assert given[1:] == [("[not recorded]", None), ("[not recorded]", "another-0123456789")]


@pytest.mark.parametrize(
    "message",
    [
        f"403 for url 'https://models.example/v1?alt=sse&key={KEY}'",
        f"https://files.example/a?X-Amz-Signature={KEY}&x=1",
        f"cannot reach redis://:{KEY}@cache:6379",
        f"Incorrect API key provided: {SHAPED}.",
        f"Illegal header value b'Bearer {KEY}{KEY}'",
    ],
)
def test_a_key_in_an_error_is_left_out(message):
    def agent():
        raise ValueError(message, "sk-written0123456789inthesource")

    error = error_of(execute(papayya.agent(agent)))
    assert ("0123456789" in json.dumps(error), "[not recorded]" in error["message"]) == (False, True)


@pytest.mark.parametrize(
    "data",
    [
        {"token": "Hello", "max_tokens": 5, "page_token": KEY * 2, "key": "orders/2026/receipt-0123456789.pdf"},
        {"password": "How do I reset it?", "secret": True, "secretary": "Ann"},
        ["sk-learn is a library", "Bearer of bad news", "redis://cache:6379/0", "hf_transformers_documentation_page"],
    ],
)
def test_data_that_only_resembles_a_key_is_kept(data):
    assert values.encode(data) == (data, None)


@pytest.mark.parametrize("key", ["123456789012", "n0123456789ab", "e90123456789"])
def test_leaving_a_key_out_never_damages_what_is_around_it(key):
    credentials.remember(key)
    around = [123456789012, "\n0123456789ab", "\u00e90123456789"]
    assert credentials.out_of([*around, f"\n{key}"]) == [*around, "\n[not recorded]"]


def test_a_recording_from_before_keys_were_left_out_still_matches():
    def holding(settings):
        return lambda: settings["model"]

    ask = holding({"api_key": KEY, "model": "m"})
    agent = papayya.agent(lambda run: run.llm_step("ask", ask)(), name="a")
    record = execute(agent)
    del record["steps"][0]["objects"]
    record["steps"][0]["code"] = "bdf1a4a0d8cc49618ca3"  # as version 0.1.0 computed it
    assert "misses" not in replay(agent, record)
