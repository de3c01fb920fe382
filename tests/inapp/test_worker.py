"""`papayya worker` as a process, against a real server."""

import json
import signal
import threading
import uuid

import pytest

from papayya.sdk.config import Connection
from papayya.sdk.loading import load_agents
from papayya.sdk.sending.transport import Transport
from papayya.sdk.worker.worker import Worker
from tests.inapp.support import App
from tests.runner.agents import write_agent
from tests.sdk.support import Loopback
from tests.server import wait_for

GATED = "open(run.item_id, 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.02)"


def submit(server, *inputs):
    path = f"runs/{server.http.post('runs/', json={'agent': 'obedient'}).json()['id']}/"
    rows = [{"input": code, "item_id": f"started-{at}"} for at, code in enumerate(inputs)]
    server.http.post(f"{path}items/", json={"offset": 0, "items": rows})
    server.http.post(f"{path}start/", json={"total": len(rows)}).raise_for_status()
    return lambda: server.http.get(path).json()


def test_sigterm_finishes_what_has_started_and_leaves_the_rest(server, tmp_path):
    write_agent(tmp_path, concurrency=2)
    app = App(server, tmp_path, PAPAYYA_AGENT_VERSION="v1", SHOP_SECRET="its own")

    with app.worker("--app", "agent") as worker:
        run = submit(server, *[GATED + "\nassert os.environ['SHOP_SECRET']"] * 5)
        wait_for(lambda: len(list(tmp_path.glob("started-*"))) == 2, "two items to start")
        worker.send_signal(signal.SIGTERM)
        wait_for(lambda: "Finishing" in app.log.read_text(), "the worker to hear")
        (tmp_path / "go").touch()
        assert (worker.wait(60), json.load(worker.stdout)["executed"]) == (0, 2)

    left = run()
    assert (left["counts"]["ok"], left["queued"], left["running"]) == (2, 3, 0)
    assert "No worker is connected" in left["notes"][0]


@pytest.mark.parametrize(
    ("variables", "arguments", "said"),
    [
        ({"PAPAYYA_AGENT_VERSION": ""}, [], "Set PAPAYYA_AGENT_VERSION"),
        ({}, ["--agent", "obediant"], 'Did you mean "obedient"'),
        ({"PAPAYYA_API_KEY": "cpk_unknown"}, [], "unknown or revoked"),
    ],
)
def test_it_refuses_to_start_with_the_cause(cli, monkeypatch, tmp_path, variables, arguments, said):
    for name, value in ({"PAPAYYA_AGENT_VERSION": "v1"} | variables).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    refused = cli("worker", "--app", write_agent(tmp_path / uuid.uuid4().hex), *arguments)

    assert (refused.code, said in refused.err) == (2, True), refused.err


class Unreliable(Loopback):
    """A proxy that takes no large body, is busy at each route's first request, and loses one answer to `record`."""

    def __init__(self, server):
        super().__init__()
        self.server, self.seen, self.lost = server, set(), False

    def answer(self, path, body):
        route = path.split("/")[-2]
        if route not in self.seen:
            self.seen.add(route)
            return 429, {}
        if len(json.dumps(body)) > 100_000:
            return 413, "<h1>Too large</h1>"
        response = self.server.http.post(path.removeprefix("/api/v1/"), json=body)
        if route == "record" and not self.lost:
            self.lost = True
            return 502, "<h1>Bad gateway</h1>"
        return response.status_code, response.json() if response.content else ""


def test_a_bad_network_and_a_crash_cost_only_the_items_at_fault(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PAPAYYA_AGENT_VERSION", "v1")
    proxy, source = Unreliable(server), write_agent(tmp_path)
    worker = Worker(Transport(Connection(proxy.url, server.key)), str(source), load_agents(source), say=print)
    worker.register()
    run = submit(server, "pass", "out = 'x' * 200_000", "os._exit(3)", "pass", "#" * 200_000)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        wait_for(lambda: run()["state"] == "finished", "the run")
    finally:
        worker.stopping = True
        thread.join()
        proxy.close()

    assert run()["counts"] == {"ok": 2, "degraded": 0, "failed": 3}
    assert {reason["reason"] for reason in run()["reasons"]} == {"error:UnstorableRecord", "error:ProcessDied"}
    unstorable = server.http.get("items/", params={"reason": "error:UnstorableRecord"}).json()["results"]
    records = [server.http.get(f"items/{item['id']}/").json()["record"] for item in unstorable]
    assert {record["input_source"]: record.get("input") for record in records} == {
        "submitted_input": "out = 'x' * 200_000",
        "none": None,
    }
