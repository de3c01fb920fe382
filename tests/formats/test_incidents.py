"""A recovery that was begun on an earlier release can be finished on this one."""

import base64
import csv
import hmac
import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from openpyxl import load_workbook

from tests.alerts.receivers import webhook_receiver
from tests.formats.incident import BAD_ROW, HOOK, SHOPS, serving
from tests.formats.support import INCIDENTS, known_part
from tests.server import PAPAYYA, plain_env, run, wait_for

pytestmark = pytest.mark.parametrize("sample", INCIDENTS, ids=lambda sample: sample.parent.name)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_recorded_calls_replay_until_their_prompt_changes(sample, tmp_path):
    app = shutil.copytree(sample / "app", tmp_path / "app")
    verify = ("verify", "--fixtures", sample / "fixtures", "--agent-module", app / "agent.py", "--recorded", "--strict")

    result = run([*PAPAYYA, *verify, "--json"], cwd=tmp_path, env=plain_env())
    assert (result.code, [each["verdict"] for each in result.json["results"]]) == (0, ["fixed"]), result

    (app / "wording.py").write_text((app / "wording.py").read_text().replace("Which shop", "What store, if any,"))
    result = run([*PAPAYYA, *verify], cwd=tmp_path, env=plain_env())
    assert result.code == 1
    assert "code or prompt changed" in result.out


def test_a_paused_release_gives_the_same_exports_and_alert_and_then_finishes(sample, tmp_path):
    (home := tmp_path / "home").mkdir()
    alert = json.loads((sample / "webhook.json").read_bytes())
    release = alert["facts"]["release"]
    with webhook_receiver() as hook:
        with closing(sqlite3.connect(home / "papayya.sqlite3")) as database:
            database.executescript((sample / "database.sql").read_text().replace(HOOK, hook.url))
            database.executescript("UPDATE alerts_delivery SET due_at = '2000-01-01', claim_expires_at = NULL")
            (secret,) = database.execute("SELECT secret FROM alerts_channel").fetchone()
        with serving(home) as papayya:
            for name in ("export.jsonl", "export.csv"):
                assert papayya("releases", "export", release, "--out", name).code == 0
            resumed = papayya("releases", "resume", release)
            finished = lines(papayya("releases", "export", release).out)
            wait_for(lambda: len(hook.received) >= 2, "the waiting alert and the new one")

    then, now = (lines((folder / "export.jsonl").read_text()) for folder in (sample, tmp_path))
    assert known_part(now, then) == then
    then, now = ([*csv.reader(io.StringIO((folder / "export.csv").read_text()))] for folder in (sample, tmp_path))
    assert [row[: len(then[0])] for row in now] == then  # new columns go last

    assert resumed.code == 0, resumed
    outcomes = [(row["verdict"], row["reused_calls"], row["output"]["shop"]) for row in finished]
    assert outcomes == [("recovered", 2, shop) for shop in SHOPS]

    calls = {call.json["kind"]: call for call in hook.received}
    assert known_part(calls["release.paused"].json, alert) == alert
    assert calls["release.finished"].json["facts"].keys() >= alert["facts"].keys()
    for call in calls.values():
        signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode() + call.body
        digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        assert call.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_a_rejects_file_loads_once_it_is_corrected(sample, kind, cli, api, tmp_path):
    path = tmp_path / f"rows.rejects.{kind}"
    shutil.copy(sample / path.name, path)
    assert cli("import", path, "--agent", "tutor").code == 2

    if kind == "xlsx":
        book = load_workbook(path)
        book.active.cell(2, book.active.max_column).value = "2026-01-02"
        book.save(path)
    else:
        path.write_bytes(path.read_bytes().replace(b"someday", b"2026-01-02"))
    assert cli("import", path, "--agent", "tutor").code == 0

    record = api.get("/api/v1/items/007/").json()["record"]
    assert (record["input"], record["steps"][-1]["output"]) == (BAD_ROW["input"], BAD_ROW["output"])
