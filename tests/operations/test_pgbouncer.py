"""Papayya behind a real PgBouncer in transaction mode, which here also wipes each session after each transaction."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.faults.processes import free_port
from tests.server import PAPAYYA, plain_env, run, running, scratch_services, wait_for
from tests.support import needs_postgres

pytestmark = needs_postgres

CONFIG = """
[databases]
pooled = {target}
session = {target} pool_mode=session
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_reset_query_always = 1
"""
AGENT = "import papayya\n\n@papayya.agent\ndef echo(text):\n    return text\n"
LOOK_AROUND = """
from django.db import OperationalError, connection, transaction
from django.http import HttpRequest
from papayya.ledger.models import Item
from papayya.site.reads import ReadLimit
from tests.site.slow_site import ENDLESS

for name in ("jit", "idle_in_transaction_session_timeout"):
    print(connection.cursor().execute(f"SHOW {name}").fetchone()[0])
print(len(list(Item.objects.iterator(2))))
with transaction.atomic():
    print(len(list(Item.objects.iterator(2))))
try:
    ReadLimit(lambda request: connection.cursor().execute(ENDLESS))(HttpRequest())
except OperationalError as error:
    print(type(error.__cause__).__name__)
"""


@contextmanager
def pgbouncer(url):
    """The address of a PgBouncer in front of `url`, without the name of a database."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs PgBouncer: install the Debian package pgbouncer")
    given, port = urlsplit(url), free_port()
    target = f"host={given.hostname} port={given.port or 5432} dbname={given.path[1:]} user={given.username}"
    target += f" password={given.password}" if given.password else ""
    address = f"postgres://{given.username}@127.0.0.1:{port}"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(f"{address}/pooled"):
            return True

    with tempfile.NamedTemporaryFile("w", suffix=".ini") as config:
        config.write(CONFIG.format(target=target, port=port))
        config.flush()
        user = ["-u", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        with running([program, "-q", *user, config.name]):
            wait_for(answers, "PgBouncer")
            yield address


def test_a_recovery_works_behind_pgbouncer(tmp_path):
    with scratch_services() as services, pgbouncer(services["DATABASE_URL"]) as pooler:
        env = plain_env(PAPAYYA_HOME=tmp_path / "home", DATABASE_URL=f"{pooler}/pooled")
        (code := tmp_path / "code").mkdir()
        (code / "agent.py").write_text(AGENT)
        (tmp_path / "inputs.jsonl").write_text('{"input": ""}\n' * 5)

        def cli(*arguments, **variables):
            return run([*PAPAYYA, *arguments], cwd=tmp_path, env=env | variables)

        with running([*PAPAYYA, "up", "--port", 0, "--json"], cwd=tmp_path, env=env, stdout=subprocess.PIPE) as up:
            assert "base_url" in json.loads(up.stdout.readline())
            assert cli("deploy", code / "agent.py").code == 0
            assert cli("run", "inputs.jsonl", "--agent", "echo", "--json").json["counts"]["degraded"] == 5
            assert cli("pull", "--agent", "echo").code == 0
            assert cli("release", "--agent", "echo", "-y", "--json").json["released"] == 5

        with pgbouncer(services["DATABASE_URL"]) as restarted:  # its sessions all began after the migration
            variables = {"DATABASE_URL": f"{restarted}/pooled", "PAPAYYA_READ_SECONDS": "0.3"}
            seen = cli("manage", "shell", "--no-imports", "-c", LOOK_AROUND, **variables)
        assert seen.out.split() == ["off", "2min", "10", "10", "QueryCanceled"], seen.err

        assert "names PostgreSQL itself" in cli("manage", "backup", "monday").err
        assert cli("manage", "backup", "monday", DATABASE_URL=f"{pooler}/session").code == 0
