"""What each release stored still opens, whole."""

import json
import shutil

import pytest

import papayya
from tests.formats.support import SAMPLES, answers, home_of, known_part, manage
from tests.replay.repairs.support import RENAMED
from tests.server import plain_env

pytestmark = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def test_the_database_migrates_and_gives_the_same_answers_datasets_included(sample, tmp_path):
    env = plain_env(PAPAYYA_HOME=home_of(sample, tmp_path))
    then = json.loads((sample / "answers.json").read_text())

    assert manage(env, "migrate").code == 0

    now = answers(env)
    if sample.name == "1":  # its release failed to fix two items, and the server of that time offered them nowhere
        for route in [route for route in then if route.startswith(("triage/", "items/?probe="))]:
            rows = now[route]["results"]
            returned = sorted(row["item_id"] for row in rows if row["triage"] == "replayed")
            assert returned == (["doc-206"] if route == "triage/" else ["doc-206", "doc-207"])
            now[route]["results"] = [row for row in rows if row["triage"] != "replayed"]
    for route in [route for route in then if route.startswith("items/?probe=")]:  # notes now state the tenant
        assert now[route]["notes"][0].replace(' of the tenant "acme"', "") == then[route]["notes"][0]
        now[route]["notes"] = then[route]["notes"]
    assert known_part(now, then) == then
    assert then["intact"] == [True]


def test_the_fixture_verifies(sample, offline_cli):
    result = offline_cli("verify", "--fixtures", sample / "fixtures", "--agent-module", sample / "agent.py", "--json")

    assert [each["verdict"] for each in result.json["results"]] == ["fixed"]


def test_the_sealed_run_audits_and_replays(sample, offline_cli):
    assert offline_cli("audit", sample / "sealed").code == 0
    assert offline_cli("replay", sample / "sealed", "--agent-module", sample / "agent.py", "--strict").code == 0


def test_the_spool_is_delivered(sample, cli, api, tmp_path, monkeypatch):
    monkeypatch.setenv("PAPAYYA_SPOOL_DIR", str(shutil.copytree(sample / "spool", tmp_path / "spool")))

    assert cli("spool", "flush").code == 0

    assert [item["item_id"] for item in api.get("/api/v1/items/?flagged=true").json()["results"]] == ["spooled"]


def test_the_adapter_repairs(sample):
    assert papayya.adapter(sample / "ats.adapter.json")(RENAMED)["candidate"] == {"name": "Bo", "salary": "80000"}
