"""Papayya as a benchmark meets it: new, with default settings, and reached over HTTP."""

import json
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

from tests.benchmarks.common import LABELS, memory
from tests.faults.processes import Processes, free_port
from tests.postgres import own_postgres
from tests.server import PAPAYYA, plain_env, run, wait_for

NO_OP = "import papayya\n\n@papayya.agent(name='bench')\ndef bench(doc):\n    return doc\n"
THREE_STEPS = f"""import papayya

@papayya.agent(name="bench")
def bench(run, doc):
    for label in {LABELS}:
        run.step(label, lambda: doc)()
    return doc
"""


class Served:
    def __init__(self, processes):
        self.processes, self.folder, self.port = processes, processes.folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=f"{self.url}/api/v1/", timeout=600, trust_env=False, verify=False)

    def wait(self, route="/healthz"):
        def answers():
            assert not self.processes.ended(), "".join(log.read_text() for log in self.folder.glob("*.log"))
            with suppress(httpx.TransportError):
                return self.http.get(self.url + route).is_success

        wait_for(answers, route)

    def use(self, key):
        self.http.headers["X-Api-Key"] = key
        self.env = self.processes.env | {"PAPAYYA_BASE_URL": self.url, "PAPAYYA_API_KEY": key}

    def cli(self, *arguments, folder=None):
        result = run(
            [*PAPAYYA, *arguments],
            cwd=folder or self.folder,
            env=getattr(self, "env", self.processes.env),
            timeout=3600,
        )
        assert result.code == 0, result.err
        return result

    def get(self, route, **parameters):
        return self.http.get(route, params=parameters).raise_for_status().json()

    def post(self, route, **body):
        response = self.http.post(route, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def ingest(self, records, batch=1_000):
        for start in range(0, len(records), batch):
            assert not self.post("ingest/", items=records[start : start + batch])["rejected"]

    def deploy(self, source=THREE_STEPS):
        (code := self.folder / "code").mkdir(exist_ok=True)
        (code / "agent.py").write_text(source)
        self.cli("deploy", folder=code)

    def selectable(self):
        return self.get("items/", outcome="any", total="true", limit=1)["total"]

    def peak_growth(self, name, work):
        """By how many MiB the peak memory of the process `name` passes its present, while `work` runs."""
        family = self.processes.family(name)
        for pid in family:
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        before = memory(family)
        work()
        return memory(family, "VmHWM") - before


@contextmanager
def serving(**variables):
    with tempfile.TemporaryDirectory(prefix="papayya-bench-") as name:
        folder = Path(name).resolve()
        with closing(Processes(folder, plain_env(PAPAYYA_HOME=folder / "home", **variables))) as processes:
            yield Served(processes)


@contextmanager
def up(**variables):
    with serving(**variables) as served:
        began, client = time.perf_counter(), served.folder / "home" / "client.json"
        served.processes.start("up", *PAPAYYA, "up", "--port", served.port)
        wait_for(client.exists, "`papayya up`")
        served.started_in = time.perf_counter() - began
        served.use(json.loads(client.read_text())["api_key"])
        yield served


@contextmanager
def split(slots=4, **variables):
    """The processes of docs/operations.md, on a new PostgreSQL cluster with its default settings, fsync included."""
    redis = free_port()
    with own_postgres() as postgres:
        database = postgres.database("papayya")
        with serving(DATABASE_URL=database, CELERY_BROKER_URL=f"redis://127.0.0.1:{redis}/0", **variables) as served:
            served.postgres, served.database, start = postgres, database, served.processes.start
            start("redis", "redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", "")
            served.cli("manage", "migrate")
            served.use(served.cli("manage", "createkey", "bench").out.strip())
            web = ("--interface", "asgi", "--port", served.port, "--workers", 2)
            start("web", sys.executable, "-m", "granian", *web, "papayya.site.asgi:application")
            celery = (sys.executable, "-m", "celery", "--quiet", "-A", "papayya.site")
            for queue, size in (("work", slots), ("upkeep", 2)):
                start(queue, *celery, "worker", "-Q", queue, "-c", size, "-n", queue)
            start("beat", *celery, "beat")
            served.wait()
            wait_for(lambda: set(served.http.get(f"{served.url}/readyz").json()["queues"].values()) == {"ok"})
            yield served
