import json
import os
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import pytest

from tests.server import PAPAYYA, PATIENCE, login, plain_env, run, running, scratch_services, wait_for

# These tests bring their own SQLite, so the run on PostgreSQL would only repeat them.
once = pytest.mark.skipif("DATABASE_URL" in os.environ, reason="the run on SQLite covers it")

SLEEPER = """
import os, pathlib, time
import papayya

@papayya.agent(name="sleeper")
def sleeper(pid_file):
    pathlib.Path(pid_file).write_text(str(os.getpid()))
    time.sleep(600)
"""


def papayya(folder, *arguments, **variables):
    return run([*PAPAYYA, *arguments], cwd=folder, env=plain_env(**variables))


def saved(folder, name):
    return json.loads((folder / ".papayya" / name).read_text())


def api(folder):
    client = saved(folder, "client.json")
    headers = {"X-Api-Key": client["api_key"]}
    return httpx.Client(base_url=f"{client['base_url']}/api/v1/", headers=headers, trust_env=False, timeout=PATIENCE)


def stop(process):
    process.terminate()
    assert process.wait(PATIENCE) == 0
    return process.stderr.read()


def living():
    """The pid and the process group of everything that runs."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,stat="], text=True)
    return {int(pid): int(group) for pid, group, state in map(str.split, table.splitlines()) if "Z" not in state}


@pytest.fixture(scope="module")
def used_home(tmp_path_factory):
    """A home that has its tables and a deployed agent, which saves each test the first start."""
    folder = tmp_path_factory.mktemp("used")
    (folder / "agent.py").write_text(SLEEPER)
    command = [*PAPAYYA, "up", "--port", "0", "--json"]
    with running(command, cwd=folder, env=plain_env(), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert papayya(folder, "deploy").code == 0
        process.terminate()
        process.wait()
    return folder / ".papayya"


@pytest.fixture
def home(used_home, tmp_path):
    return shutil.copytree(used_home, tmp_path / ".papayya")


@once
def test_the_first_start_makes_a_login_and_a_key_and_a_restart_keeps_them(up, tmp_path):
    process, ready = up()
    client, admin = saved(tmp_path, "client.json"), saved(tmp_path, "admin.json")

    assert client["base_url"] == ready["base_url"]
    assert ready["admin_url"] == f"{ready['base_url']}/admin/"
    assert api(tmp_path).get("project/").json()["name"] == "default"
    for name in ("client.json", "admin.json", "secret_key"):
        assert stat.S_IMODE((tmp_path / ".papayya" / name).stat().st_mode) == 0o600
    said = stop(process)
    assert os.listdir(tmp_path) == [".papayya"]
    assert admin["password"] in said
    assert len(said.splitlines()) == 4, "nothing is logged on a quiet start and stop"

    process, again = up(port=urlsplit(ready["base_url"]).port)

    assert saved(tmp_path, "client.json") == client
    assert login(again["base_url"], "admin", admin["password"]).get("/admin/").url.path == "/admin/"
    assert admin["password"] not in stop(process)


@once
def test_a_changed_password_stays_and_a_revoked_key_is_replaced(up, home, tmp_path):
    old_key = saved(tmp_path, "client.json")["api_key"]
    script = (
        "user = User.objects.get(); user.set_password('a better one'); user.save();"
        "ApiKey.objects.update(revoked_at=user.date_joined)"
    )
    assert papayya(tmp_path, "manage", "shell", "-c", script).code == 0

    _, ready = up()

    assert login(ready["base_url"], "admin", "a better one").get("/admin/").url.path == "/admin/"
    assert not (home / "admin.json").exists()
    assert saved(tmp_path, "client.json")["api_key"] != old_key
    assert api(tmp_path).get("project/").status_code == 200


@once
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_stopping_in_the_middle_of_an_item_leaves_no_process_and_no_held_port(up, home, tmp_path, how):
    if how == "SIGHUP" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        pytest.skip("under nohup a hang-up is ignored, as it should be")
    process, ready = up()
    pid_file = tmp_path / "agent.pid"
    (tmp_path / "rows.jsonl").write_text(json.dumps({"input": str(pid_file)}))
    assert papayya(tmp_path, "run", "rows.jsonl", "--agent", "sleeper", "--no-wait").code == 0
    agent = int(wait_for(lambda: pid_file.exists() and pid_file.read_text(), "the agent to start"))
    assert agent in living()

    (os.killpg if how == "SIGINT" else os.kill)(process.pid, getattr(signal, how))  # Ctrl-C reaches the whole group

    assert process.wait(PATIENCE) == (-9 if how == "SIGKILL" else 0)
    wait_for(lambda: agent not in living() and process.pid not in living().values(), "every process to end")
    socket.create_server(("127.0.0.1", urlsplit(ready["base_url"]).port)).close()
    assert "Traceback" not in process.stderr.read()


@once
def test_a_second_server_on_the_same_home_or_port_is_refused(up, home, tmp_path):
    _, ready = up()
    port = urlsplit(ready["base_url"]).port

    same_home = papayya(tmp_path, "up", "--port", 0)
    same_port = papayya(tmp_path, "up", "--port", port, "--json", PAPAYYA_HOME="other")

    assert same_home.code == 2
    assert f"already running on {home} ({ready['base_url']}" in same_home.err
    assert (same_port.code, same_port.json["error"]["code"]) == (2, "port_in_use")
    assert api(tmp_path).get("project/").status_code == 200


@once
def test_the_users_own_modules_and_django_settings_are_left_alone(home, tmp_path):
    (tmp_path / "replay").mkdir()
    for name in ("signals.py", "recovery.py", "replay/__init__.py", "theirs.py", "celeryconfig.py"):
        (tmp_path / name).write_text("import os; os._exit(9)")
    env = plain_env(DJANGO_SETTINGS_MODULE="theirs")
    from_here = [sys.executable, "-m", "papayya"]  # which puts the folder first on the import path

    assert run([*from_here, "manage", "check"], cwd=tmp_path, env=env).code == 0
    with running([*from_here, "up", "--port", 0], cwd=tmp_path, env=env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith("Papayya is running at http://127.0.0.1:")


@once
def test_periodic_tasks_run_at_the_start_and_not_a_minute_later(up, home, tmp_path):
    process, _ = up()
    item = {"id": str(uuid.uuid4()), "agent": "elsewhere", "running": True}
    assert api(tmp_path).post("ingest/", json={"items": [item]}).json()["stored"] == 1
    stop(process)
    with closing(sqlite3.connect(home / "papayya.sqlite3", isolation_level=None)) as database:
        database.execute("UPDATE ledger_item SET updated_at = '2020-01-01 00:00:00'")

        up()

        finished = wait_for(lambda: database.execute("SELECT sequence FROM ledger_item").fetchone()[0], timeout=45)
    assert finished == 1


@once
def test_upkeep_does_not_wait_behind_a_full_work_queue(home, tmp_path):
    script = """
import threading
from papayya.site.embedded.background import THREADS, start_background
from papayya.site.celery import WORK, app

app.conf.beat_schedule.clear()
busy, swept = threading.Semaphore(0), threading.Event()

@app.task(name="work", queue=WORK)
def work():
    busy.release()
    threading.Event().wait()

@app.task(name="sweep")
def sweep():
    swept.set()

start_background()
for _ in range(200):
    work.delay()
full = all(busy.acquire(timeout=60) for _ in range(THREADS[WORK]))
sweep.delay()
print(full, swept.wait(60), busy.acquire(blocking=False))
"""

    result = papayya(tmp_path, "manage", "shell", "--no-imports", "-c", script)

    assert (result.out, result.err) == ("True True False\n", "")


@once
@pytest.mark.parametrize(
    ("variable", "value", "code"),
    [
        ("DATABASE_URL", "postgres://nobody@127.0.0.1:{port}/nothing", "no_database"),
        ("DATABASE_URL", "not a url", "bad_settings"),
        ("CELERY_BROKER_URL", "redis://127.0.0.1:{port}/0", "no_broker"),
        ("PAPAYYA_PUBLIC_URL", "papayya.example", "invalid"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, variable, value, code):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = papayya(
            tmp_path, "up", "--port", 0, "--json", **{variable: value.format(port=closed.getsockname()[1])}
        )

    assert (result.code, result.json["error"]["code"]) == (2, code)
    assert variable in result.err
    assert not (tmp_path / ".papayya" / "client.json").exists()


@pytest.mark.skipif(not {"DATABASE_URL", "CELERY_BROKER_URL"} <= set(os.environ), reason="needs PostgreSQL and Redis")
def test_up_runs_items_on_postgresql_and_redis_too(up, tmp_path):
    (tmp_path / "agent.py").write_text("import papayya\n@papayya.agent(name='echo')\ndef echo(text): return text\n")
    (tmp_path / "rows.jsonl").write_text('{"input": "a"}\n{"input": ""}\n')
    with scratch_services() as variables:
        process, _ = up(**variables)

        assert papayya(tmp_path, "deploy").code == 0
        result = papayya(tmp_path, "run", "rows.jsonl", "--agent", "echo", "--json")

        assert result.json["counts"] == {"ok": 1, "degraded": 1, "failed": 0}
        assert "on PostgreSQL" in stop(process)
    assert not (tmp_path / ".papayya" / "papayya.sqlite3").exists()
