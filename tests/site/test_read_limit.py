import socket
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import pytest
from django.db import OperationalError, connection, transaction
from django.http import HttpResponse, StreamingHttpResponse

from papayya.ledger import locks
from papayya.site.reads import ReadLimit
from recovery.models import Preview
from tests.factories import make_item
from tests.faults.processes import free_port
from tests.server import PAPAYYA, plain_env, run, running, scratch_services, wait_for
from tests.site.slow_site import ENDLESS

# Its first row comes at once, so SQLite does the rest of the work while rows are fetched.
ENDLESS_AFTER_A_ROW = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 3"


@pytest.fixture(autouse=True)
def short_limit(settings, transactional_db):
    settings.READ_SECONDS = 0.5


def slow(where, statement=ENDLESS):
    """A wrapper for the connection, under which any statement that holds `where` never ends."""
    return connection.execute_wrapper(
        lambda execute, sql, parameters, *rest: (
            execute(statement, (), *rest) if where in sql else execute(sql, parameters, *rest)
        )
    )


def nap(seconds):
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            connection.connection.create_function("pg_sleep", 1, time.sleep)
        cursor.execute("SELECT pg_sleep(%s)", [seconds])


@pytest.mark.parametrize("statement", [ENDLESS, ENDLESS_AFTER_A_ROW], ids=["executing", "fetching"])
def test_an_endless_read_is_stopped_and_the_next_one_works(api, project, statement):
    make_item(project, output="")

    with slow('FROM "ledger_item"', statement):
        stopped = api.get("/api/v1/items/")

    assert (stopped.status_code, stopped.json()["error"]["code"]) == (408, "too_slow")
    assert "after 0.5 s of reading" in stopped.json()["error"]["message"]
    assert len(api.get("/api/v1/items/").json()["results"]) == 1


def test_a_preview_that_is_stopped_saves_nothing(api, project):
    make_item(project, output="")

    with slow('INSERT INTO "recovery_previewmember"'):
        stopped = api.post("/api/v1/previews/", {"selection": {"agent": "summarizer"}})

    assert (stopped.status_code, Preview.objects.count()) == (408, 0)
    assert api.post("/api/v1/previews/", {"selection": {"agent": "summarizer"}}).json()["total"] == 1


def test_the_admin_says_how_to_narrow_it(admin_client, project):
    with slow('FROM "ledger_item"'):
        page = admin_client.get("/admin/ledger/item/")

    assert (page.status_code, "Narrow it with an agent" in page.text) == (503, True)


def test_many_short_reads_count_together(rf):
    with pytest.raises(OperationalError):
        ReadLimit(lambda request: [nap(0.05) for _ in range(20)])(rf.get("/"))


def test_time_spent_elsewhere_does_not_count(rf):
    def view(request):
        nap(0)
        time.sleep(0.8)
        nap(0)
        return HttpResponse()

    assert ReadLimit(view)(rf.get("/")).status_code == 200


def test_a_write_under_the_projects_lock_runs_to_its_end(rf, project):
    @transaction.atomic
    def view(request):
        locks.lock_admission(project)
        nap(0.8)
        nap(0)
        return HttpResponse()

    assert ReadLimit(view)(rf.post("/")).status_code == 200


def test_a_stream_has_the_limit_for_each_part(rf):
    def parts():
        for _ in range(15):
            nap(0.05)
            yield b"."
        connection.cursor().execute(ENDLESS)

    received = []
    with pytest.raises(OperationalError):
        received.extend(ReadLimit(lambda request: StreamingHttpResponse(parts()))(rf.get("/")))
    assert len(received) == 15


def test_a_client_that_goes_away_stops_its_query(tmp_path):
    reading, port = tmp_path / "reading", free_port()
    with ExitStack() as stack:
        env = plain_env(PAPAYYA_HOME=tmp_path / "home", PAPAYYA_READ_SECONDS=0, PAPAYYA_WEB_THREADS=2)
        if connection.vendor == "postgresql":
            env |= stack.enter_context(scratch_services())
        prepare = "from django.core.management import call_command as c; c('migrate', verbosity=0); c('createkey', 'k')"
        key = run([*PAPAYYA, "manage", "shell", "--no-imports", "-c", prepare], cwd=tmp_path, env=env).out.strip()
        env |= {"DJANGO_SETTINGS_MODULE": "tests.site.slow_site", "READING": str(reading)}
        web = [sys.executable, "-m", "granian", "--interface", "asgi", "--port", port, "papayya.site.asgi:application"]
        stack.enter_context(running(web, cwd=tmp_path, env=env))

        def healthy():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, verify=False).is_success

        wait_for(healthy)
        head = f"HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {key}\r\n"
        body = "Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
        for request in (f"GET /api/v1/items/ {head}\r\n", f"POST /api/v1/previews/ {head}{body}"):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(request.encode())
                wait_for(reading.exists)
                time.sleep(0.6)
                assert healthy()  # another client comes and goes
                assert reading.exists()
            wait_for(lambda: not reading.exists(), "the query to stop", timeout=30)
