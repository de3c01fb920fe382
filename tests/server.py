"""The `server` fixture: a project of the test's own, on one real server that the whole session shares.

That is `papayya up` on SQLite. With DATABASE_URL and CELERY_BROKER_URL it is a scratch database, with granian,
a Celery worker for each queue and beat as processes of their own.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from tests.support import Result

PAPAYYA = [sys.executable, "-P", "-m", "papayya"]
PATIENCE = 120  # seconds; only a fault waits this long
_ROOT = Path(__file__).resolve().parents[1]
_MANAGER = """
import io, json, sys
from django.core.management import call_command
for line in sys.stdin:
    try:
        call_command(*json.loads(line), stdout=(out := io.StringIO()))
        print(json.dumps({"out": out.getvalue()}), flush=True)
    except Exception as error:
        print(json.dumps({"error": repr(error)}), flush=True)
"""


def plain_env(**variables):
    """The environment of a user who has set nothing, with this checkout as the installed package."""
    ours = ("PAPAYYA_", "DJANGO_", "DATABASE_URL", "CELERY_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return env | {"PYTHONPATH": str(_ROOT)} | {name: str(value) for name, value in variables.items()}


def run(command, *, cwd, env, input="", timeout=PATIENCE):
    command = [str(part) for part in command]
    done = subprocess.run(command, cwd=cwd, env=env, input=input, capture_output=True, text=True, timeout=timeout)
    return Result(done.returncode, done.stdout, done.stderr)


def wait_for(condition, what="the condition", timeout=PATIENCE):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


@contextmanager
def running(command, **options):
    """A process in a group of its own, none of which outlives the block."""
    with subprocess.Popen([str(part) for part in command], text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


@dataclass
class Installation:
    url: str
    env: dict  # of the server's processes
    log: Path
    username: str
    password: str
    manager: subprocess.Popen

    def manage(self, *arguments):
        """Run a management command in a process that has Django loaded already. Returns what it wrote."""
        print(json.dumps(arguments), file=self.manager.stdin, flush=True)
        answer = json.loads(self.manager.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["out"]


class Server:
    """`cli` and `python` run in `folder`, with `env`. `username` and `password` are a superuser's."""

    def __init__(self, installation, folder):
        self.url, self.username, self.password = installation.url, installation.username, installation.password
        self.manage = installation.manage
        self.folder = folder
        self.project = f"project-{uuid.uuid4().hex[:8]}"
        self.key = self.manage("createkey", "tests", "--project", self.project).strip()
        self.env = plain_env(PAPAYYA_BASE_URL=self.url, PAPAYYA_API_KEY=self.key)
        self.http = _client(f"{self.url}/api/v1/", headers={"X-Api-Key": self.key})

    def cli(self, *arguments, **options):
        return run([*PAPAYYA, *arguments], **{"cwd": self.folder, "env": self.env, **options})

    def python(self, *arguments, **options):
        return run([sys.executable, *arguments], **{"cwd": self.folder, "env": self.env, **options})

    def login(self):
        """An httpx client that is signed in to the admin."""
        return login(self.url, self.username, self.password)


def login(url, username, password):
    browser = _client(url, follow_redirects=True)
    browser.get("/admin/login/")
    form = {"username": username, "password": password, "csrfmiddlewaretoken": browser.cookies["papayya_csrf"]}
    browser.post("/admin/login/?next=/admin/", data=form)
    assert "papayya_session" in browser.cookies, "the admin refused the login"
    return browser


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    log = folder / "server.log"
    split = os.environ.get("DATABASE_URL") and os.environ.get("CELERY_BROKER_URL")
    with ExitStack() as stack:
        env = plain_env(PAPAYYA_HOME=folder / "home", PAPAYYA_LOG_VALUES=1)
        if split:
            env |= stack.enter_context(scratch_services())
        stream = stack.enter_context(log.open("a"))

        def start(*command, **options):
            defaults = {"stdin": subprocess.DEVNULL, "stdout": stream, "stderr": stream}
            return stack.enter_context(running(command, cwd=folder, env=env, **defaults | options))

        def start_manager():
            shell = ("manage", "shell", "--no-imports", "-c", _MANAGER)
            return start(*PAPAYYA, *shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

        yield (_start_split if split else _start_embedded)(start, start_manager, env, log)


@pytest.fixture
def server(installation, tmp_path):
    logged = installation.log.stat().st_size
    server = Server(installation, tmp_path)
    yield server
    server.http.close()
    sys.stderr.write(installation.log.read_bytes()[logged:].decode(errors="replace"))  # shown if the test failed


@contextmanager
def scratch_services():
    """The variables for an empty database and empty queues, on the PostgreSQL and Redis that the suite was given."""
    name = f"papayya_scratch_{uuid.uuid4().hex[:12]}"
    given = urlsplit(os.environ["DATABASE_URL"])
    with psycopg.connect(given._replace(path="/postgres").geturl(), autocommit=True) as postgres:
        postgres.execute(f"CREATE DATABASE {name}")
        try:
            yield {
                "DATABASE_URL": given._replace(path=f"/{name}").geturl(),
                "CELERY_BROKER_URL": os.environ["CELERY_BROKER_URL"],
                "PAPAYYA_BROKER_PREFIX": f"{name}:",
            }
        finally:
            postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _start_embedded(start, start_manager, env, log):
    up = start(*PAPAYYA, "up", "--port", "0", "--json", "--stop-with", os.getpid(), stdout=subprocess.PIPE)
    manager = start_manager()
    ready = json.loads(up.stdout.readline() or "{}")
    assert "base_url" in ready, f"`papayya up` did not start: {log.read_text()}"
    admin = json.loads((Path(ready["home"]) / "admin.json").read_text())
    return Installation(ready["base_url"], env, log, admin["username"], admin["password"], manager)


def _start_split(start, start_manager, env, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = env["PAPAYYA_PUBLIC_URL"] = f"http://127.0.0.1:{port}"
    password = env["DJANGO_SUPERUSER_PASSWORD"] = uuid.uuid4().hex
    installation = Installation(url, env, log, "admin", password, start_manager())
    installation.manage("migrate")
    installation.manage("createsuperuser", "--no-input", "--username=admin", "--email=admin@example.com")
    options = ("--interface", "asgi", "--port", port, "--log-level", "error")
    processes = [start(sys.executable, "-m", "granian", *options, "papayya.site.asgi:application")]
    celery = (sys.executable, "-m", "celery", "--quiet", "-A", "papayya.site")
    processes += [start(*celery, "worker", "-Q", queue, "-c", slots) for queue, slots in (("work", 4), ("upkeep", 2))]
    processes.append(start(*celery, "beat"))

    def healthy():
        assert all(process.poll() is None for process in processes), f"a process ended: {log.read_text()}"
        with suppress(httpx.TransportError), _client(url) as web:
            return web.get("/healthz").is_success

    wait_for(healthy, "granian")
    return installation


def _client(base_url, **options):
    return httpx.Client(base_url=base_url, timeout=PATIENCE, trust_env=False, verify=False, **options)
