"""Releases through the real CLI, API, Celery worker and child process."""

import json
import signal
import subprocess
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.factories import RecordFactory
from tests.server import PAPAYYA, wait_for

AGENT = """
import time, urllib.request
import papayya

@papayya.agent(name="summarizer", concurrency=4)
def summarizer(run, doc):
    with open({log!r}, "a") as log:
        print(time.time(), run.idempotency_key("write"), file=log)
    {body}
"""


def incident(server, items, body):
    """Empty outputs on record, and `body` deployed as the fix. Returns a function that lists the executions."""
    log = server.folder / "executions.log"
    log.touch()
    (server.folder / "code").mkdir()
    (server.folder / "code" / "agent.py").write_text(AGENT.format(log=str(log), body=body))
    assert server.cli("deploy", "code/agent.py").code == 0
    server.http.post("ingest/", json={"items": RecordFactory.build_batch(items, output="")}).raise_for_status()
    return lambda: [line.split() for line in log.read_text().splitlines()]


def release(server, *flags):
    return server.cli("release", "--agent", "summarizer", "--latest", "-y", "--json", *flags)


@pytest.fixture
def overloaded_provider():
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_response(429)
            self.send_header("Retry-After", "0")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{provider.server_port}/", calls
        provider.shutdown()


def test_a_bad_fix_executes_exactly_its_canary_and_again_recovers_those(server):
    executions = incident(server, 1000, 'return ""')

    paused = release(server, "--canary", 20)

    assert (paused.code, paused.json["pause_code"], len(executions())) == (1, "canary", 20)
    cancelled = server.cli("releases", "cancel", paused.json["release"])
    assert cancelled.out.count("STILL NOT OK") == 20
    assert "980 cancelled" in cancelled.out

    agent = server.folder / "code" / "agent.py"
    agent.write_text(agent.read_text().replace('return ""', 'return "A summary."'))
    server.cli("deploy", "code/agent.py")
    again = server.cli("release", "--again", paused.json["release"], "--latest", "-y", "--json")

    assert (again.code, again.json["counts"]["recovered"]) == (0, 20)
    assert "Left out: 980 outstanding items that the release cancelled" in again.err
    assert len({key for _, key in executions()}) == 40
    assert server.http.get("triage/", params={"total": "true"}).json()["total"] == 980
    rest = server.cli("release", "--again", paused.json["release"], "--include-cancelled", "--latest", "--dry-run")
    assert "up to 980 of the 980" in rest.out + rest.err


def test_a_provider_that_always_answers_429_pauses_the_release(server, overloaded_provider):
    url, calls = overloaded_provider
    incident(server, 50, f'return run.step("ask", lambda: urllib.request.urlopen({url!r}).read(), retries=1)()')

    result = release(server).json

    assert (result["pause_code"], result["counts"]["still_not_ok"], len(calls)) == ("max_failures", 20, 40)


def test_a_paced_release_starts_no_item_early_and_outlives_ctrl_c(server):
    executions = incident(server, 30, 'return "A summary."')
    command = [*PAPAYYA, "release", "--agent", "summarizer", "--latest", "-y", "--rate", "5/s"]
    with subprocess.Popen(command, env=server.env, cwd=server.folder, stderr=subprocess.PIPE, text=True) as waiting:
        wait_for(lambda: len(executions()) > 2, "the first re-drives")
        waiting.send_signal(signal.SIGINT)
        assert "The release itself goes on" in waiting.communicate()[1]

    def ended():
        [found] = server.http.get("releases/").json()["results"]
        return found["state"] == "finished" and found

    admitted = datetime.fromisoformat(wait_for(ended, "the release to finish")["created_at"]).timestamp()
    starts = sorted(float(moment) for moment, _ in executions())
    assert len(starts) == 30
    assert all(start >= admitted + position / 5 for position, start in enumerate(starts))


def test_an_ordinary_run_goes_ahead_of_a_large_release(server):
    incident(server, 1000, 'time.sleep(0.2); return "A summary."')
    started = release(server, "--no-wait").json["release"]
    (server.folder / "inputs.jsonl").write_text(json.dumps({"doc": "urgent"}))

    assert server.cli("run", "inputs.jsonl", "--agent", "summarizer", "--json").json["counts"]["ok"] == 1
    assert server.http.post(f"releases/{started}/cancel/").json()["counts"]["cancelled"] > 0
