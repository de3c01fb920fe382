"""The examples of docs/frameworks.md, from recording to proof, through a server and the commands."""

import contextlib
import re
from decimal import Decimal
from pathlib import Path

import pytest

import papayya
from papayya.sdk.loading import load_agents
from papayya.sdk.recording.finishing import resolved
from tests.frameworks.support import KEY

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "frameworks.md").read_text()
EXAMPLES = dict(re.findall(r"### (.*?)\n.*?```python\n(.*?)```", PAGE, re.DOTALL))
RETURN = '    return f"{order} was sent'


def test_there_is_one_for_each_framework():
    assert len(EXAMPLES) == 4


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_unchanged_agent_is_recorded_priced_graded_and_replayed(name, provider, cli, api, tmp_path):
    source = EXAMPLES[name].replace(RETURN, '    open("tool.log", "a").write("ran ")\n' + RETURN)
    (tmp_path / "agent.py").write_text(source)
    support = load_agents(str(tmp_path / "agent.py"))["support"]

    assert resolved(support.run("Where is A-1?", item_id="good")) == provider.text
    provider.text = ""
    with contextlib.suppress(Exception):  # Pydantic AI asks again, and then gives up
        resolved(support.run("Where is A-1?", item_id="empty"))
    assert papayya.flush(60)

    items = {item["item_id"]: item for item in api.get("/api/v1/items/?outcome=any").json()["results"]}
    good, empty = (api.get(f"/api/v1/items/{items[key]['id']}/").json() for key in ("good", "empty"))
    assert [step["label"] for step in good["steps"]] == ["llm", "look_up", "llm", "output"]
    assert (good["outcome"], Decimal(good["cost_usd"])) == ("ok", Decimal("0.0009"))
    assert good["record"]["steps"][1]["input"] == {"order": "A-1"}
    assert (empty["steps"][2]["outcome"], empty["steps"][2]["reason"]) == ("degraded", "empty_string")
    assert empty["outcome"] == ("failed" if name == "Pydantic AI" else "degraded")

    made = len(provider.requests)
    assert cli("pull", "--outcome", "ok", "--agent", "support", "--out", "fixtures").code == 0
    unchanged = cli("verify", "--recorded", "--strict")
    assert unchanged.code == 0, unchanged

    assert cli("seal", "good", "--out", "sealed").code == 0
    replayed = cli("replay", "sealed", "--agent-module", "agent.py", "--strict")
    assert replayed.code == 0, replayed

    (tmp_path / "edited.py").write_text(source.replace("about orders.", "about refunds."))
    edited = cli("verify", "--recorded", "--strict", "--agent-module", "edited.py", "--json")
    (result,) = edited.json["results"]
    assert (edited.code, result["verdict"]) == (1, "no_verdict")
    assert re.search('changed at the system prompt, .*about orders." is now ".*about refunds."', result["reason"])
    assert len(provider.requests) == made

    provider.text = "It left on Monday."
    live = cli("verify", "--recorded", "--live-on-miss", "--strict", "--agent-module", "edited.py")
    assert (live.code, len(provider.requests)) == (0, made + 2), live
    assert (tmp_path / "tool.log").read_text() == "ran ran "


def test_a_release_pays_only_for_the_bad_call_and_defers_the_tool(provider, server, monkeypatch):
    log = server.folder / "tool.log"
    settings = f"import os\nos.environ.update(OPENAI_API_KEY={KEY!r}, OPENAI_BASE_URL='{provider.url}/v1')\n"
    source = settings + EXAMPLES["LangChain and LangGraph"].replace(
        RETURN, f"    open('{log}', 'a').write('ran ')\n{RETURN}"
    )
    (path := server.folder / "code" / "agent.py").parent.mkdir()
    path.write_text(source)
    monkeypatch.setenv("PAPAYYA_BASE_URL", server.url)
    monkeypatch.setenv("PAPAYYA_API_KEY", server.key)
    good, provider.text = provider.text, ""
    load_agents(path)["support"].run("Where is A-1?", item_id="empty")
    assert papayya.flush(60)

    provider.text = good
    path.write_text(source.replace("instrument()", 'instrument(effect_tools=["look_up"])'))
    assert server.cli("deploy", path).code == 0
    flags = ("--latest", "--reuse-recorded", "--effects", "defer", "-y", "--json")
    released = server.cli("release", "--agent", "support", *flags)

    assert (released.code, released.json["counts"]["recovered"]) == (0, 1), released
    assert (len(provider.requests), log.read_text()) == (3, "ran ")
    assert "A-1 was sent on Monday." in str(provider.requests[-1])
