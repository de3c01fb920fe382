import json
import sys

import pytest

from papayya.ledger.models import Item, Run
from tests.runner.agents import write_agent
from tests.server import wait_for

SUMMARIZER = """
import os, pathlib, papayya
from {words} import first
print("loading")

@papayya.agent(name="summarizer", concurrency=4)
def summarizer(run, text):
    if text == "crash":
        os._exit(3)
    return run.step("summarize", lambda: {{"summary": first(text)}}, expect_fields=["summary"])()
"""


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_summarizer(folder, words="words"):
    folder.mkdir(exist_ok=True)
    (folder / "agent.py").write_text(SUMMARIZER.format(words=words))
    (folder / "words.py").write_text("def first(text): return text.partition(' ')[0]")


def test_deploy_then_run_on_a_real_server(server):
    write_summarizer(server.folder)
    (server.folder / ".env").write_text("KEY=1")
    texts = ["fine day"] * 30 + [" blank", "crash"]
    write_rows(server.folder / "in.jsonl", [{"id": n, "tenant": "acme", "input": t} for n, t in enumerate(texts)])
    deployed = server.cli("deploy", "--json")
    assert "Left out as secrets: .env." in deployed.err
    ran = server.cli("run", "in.jsonl", "--agent", "summarizer", "--json")
    assert (ran.code, ran.json["counts"]) == (1, {"ok": 30, "degraded": 1, "failed": 1})
    assert ran.json["version"] == deployed.json["agents"][0]["version"]
    assert {reason["reason"] for reason in ran.json["reasons"]} == {"conservation:field:summary", "error:ProcessDied"}
    assert f"{ran.json['version']} (unchanged)" in server.cli("deploy").out


def test_a_package_keeps_its_name_and_no_wait_leaves_the_run_going(server):
    write_summarizer(server.folder / "pipeline", "pipeline.words")
    (server.folder / "pipeline/__init__.py").touch()
    write_rows(server.folder / "in.jsonl", [{"text": "fine day"}])
    assert server.cli("deploy", "pipeline").code == 0
    ran = server.cli("run", "in.jsonl", "--agent", "summarizer", "--no-wait", "--json")
    assert ran.code == 0
    wait_for(lambda: server.http.get(f"runs/{ran.json['run']}/").json()["state"] == "finished")
    assert server.http.get(f"runs/{ran.json['run']}/").json()["counts"]["ok"] == 1


def test_a_module_that_was_left_out_is_named_by_deploy_and_by_run(server):
    write_summarizer(server.folder)
    (server.folder / ".gitignore").write_text("words.py")
    write_rows(server.folder / "in.jsonl", ["fine day"])
    assert "Imported here but left out: words.py." in server.cli("deploy").err
    ran = server.cli("run", "in.jsonl", "--agent", "summarizer")
    assert ran.code == 1
    assert 'agent.py imports "words"' in ran.out


@pytest.mark.parametrize(
    ("source", "words"),
    [(None, "no Python file"), ("x = 1", "no agent"), ("import left_pad_for_python", "left_pad_for_python")],
)
def test_a_file_that_cannot_be_deployed_is_refused(cli, tmp_path, source, words):
    if source:
        (tmp_path / "agent.py").write_text(source)
    result = cli("deploy")
    assert (result.code, words in result.err) == (2, True)


def test_a_refused_run_leaves_nothing_behind(cli, project, tmp_path):
    write_agent(tmp_path)
    cli("deploy")
    (tmp_path / "bad.jsonl").write_text('"pass"\n{oops\n')
    write_rows(tmp_path / "in.jsonl", ["pass"] * 3)
    project.monthly_quota = 2
    project.save()
    for file, agent, words in [
        ("bad.jsonl", "obedient", "line 2"),
        ("in.jsonl", "obedent", 'Did you mean "obedient"'),
        ("in.jsonl", "obedient", "3 items, and this month has 2 left"),
    ]:
        result = cli("run", file, "--agent", agent)
        assert (result.code, words in result.err) == (2, True)
    assert (Run.objects.count(), Item.objects.count()) == (0, 0)


def test_agents_are_listed_and_archived(cli, tmp_path):
    assert "no agents yet" in cli("agents", "list").out
    write_agent(tmp_path, concurrency=8)
    version = cli("deploy", "--json").json["agents"][0]["version"]
    assert cli("agents", "list").out.splitlines()[1].split()[:3] == ["obedient", "deployed", version]
    assert cli("agents", "archive", "obedient").code == 0
    (agent,) = cli("agents", "list", "--json").json["agents"]
    assert (bool(agent["archived_at"]), agent["concurrency"]) == (True, 8)
