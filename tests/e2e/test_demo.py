import io
import json
import os
import shlex
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from papayya.demo import folder as files
from papayya.demo.stage import Derailed, Stage
from tests.server import PAPAYYA, PATIENCE, login, plain_env, run, running, wait_for

pytestmark = pytest.mark.skipif("DATABASE_URL" in os.environ, reason="the demo is always on SQLite; that run covers it")


def read_object(stream):
    """The indented JSON object that a command prints before it goes on running."""
    lines = []
    for line in stream:
        lines.append(line)
        if line == "}\n":
            break
    return json.loads("".join(lines) or "null")


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def test_the_demo_recovers_what_the_bug_broke_and_leaves_a_server_to_repeat_it_on(server, tmp_path):
    transcript = tmp_path / "transcript"
    env = server.env | {"TMPDIR": str(tmp_path)}  # a reader who has a server of their own configured
    with (
        transcript.open("w") as story,
        running([*PAPAYYA, "demo", "--json"], cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=story) as demo,
    ):
        result = read_object(demo.stdout)
        assert result, transcript.read_text()
        folder = Path(result["folder"])
        tuesday = [json.loads(line)["input"]["text"] for line in (folder / "tuesday.jsonl").read_text().splitlines()]
        without_full_stop = sum("." not in text.split("\n\n")[0] for text in tuesday)

        assert result["items"] == 2000
        assert result["affected"] == result["recovered"] == without_full_stop > 0
        assert result["refusals"]["affected"] == result["refusals"]["recovered"] == len(files.declined(folder)) > 5
        assert 'summary is "N/A" in' in transcript.read_text()
        assert "expect_" not in (folder / files.BUGGY).read_text()
        assert f"$ papayya release --probe {result['probe']} " in transcript.read_text()
        assert f"{result['episode']} (open)" in transcript.read_text()
        assert "drift scan" not in transcript.read_text()
        assert server.cli("agents", "list", "--json").json["agents"] == []

        printed = [line[2:] for line in transcript.read_text().splitlines() if line.startswith("$ papayya verify")]
        repeated = [run([*PAPAYYA, *shlex.split(line)[1:]], cwd=folder, env=plain_env()) for line in printed]
        assert [attempt.code for attempt in repeated] == [1, 0, 1, 0]

        url = result["admin_url"].removesuffix("/admin/")
        assert login(url, result["username"], result["password"]).get("/admin/ledger/item/").status_code == 200

        demo.send_signal(signal.SIGINT)
        assert demo.wait(PATIENCE) == 0
    assert is_free(urlsplit(url).port)
    assert not list(tmp_path.glob("papayya-agent-*")), "the unpacked versions are deleted"


def test_killing_the_demo_stops_its_server(tmp_path):
    with running([*PAPAYYA, "demo"], cwd=tmp_path, env=plain_env(TMPDIR=tmp_path), stdout=subprocess.PIPE) as demo:
        url = next(line for line in demo.stdout if "is running at" in line).split()[-1]
        assert not is_free(urlsplit(url).port)

    wait_for(lambda: is_free(urlsplit(url).port), "the server to stop")


def test_a_command_that_does_not_do_what_the_story_says_stops_the_demo(tmp_path):
    stage = Stage(tmp_path, shown := io.StringIO())

    with pytest.raises(Derailed, match="exited with 2, where 1 was expected"):
        stage.run("verify", "--fixtures", "nowhere", expect=1)

    assert shown.getvalue().startswith("$ papayya verify --fixtures nowhere\n  Error:")


def test_each_version_differs_from_the_first_in_its_one_line(tmp_path):
    files.write_versions(tmp_path)
    first = (tmp_path / files.GOOD).read_text().splitlines()

    for version in (files.BUGGY, files.FIXED):
        changed = [line.strip() for line in (tmp_path / version).read_text().splitlines() if line not in first]
        assert changed == [files.SUMMARY_LINE[version]]
