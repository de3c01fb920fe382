"""How long it takes to upgrade a million items that the last release stored, on PostgreSQL. It needs a git checkout."""

import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psycopg

from tests.benchmarks import servers
from tests.benchmarks.common import record, seconds
from tests.benchmarks.seeding import multiply
from tests.conversations import prose
from tests.postgres import own_postgres

RELEASED = "218e42d"
REAL, ITEMS = 10_000, 1_000_000
ROOT = Path(__file__).resolve().parents[2]


def item(n):
    """One in ten is long enough to be compressed."""
    return record(n, output={"item": n, "text": prose(n, 256 if n % 10 else 8_000)})


def serve(served, interface):
    web = ("--interface", interface, "--port", served.port, f"papayya.site.{interface}:application")
    served.processes.start("web", sys.executable, "-m", "granian", *web)
    served.wait()


def store_with_the_release(served, database, items):
    (code := served.folder / "released").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "-xC", code], input=archive, check=True)
    served.processes.env["PYTHONPATH"] = str(code)
    served.cli("manage", "migrate")
    key = served.cli("manage", "createkey", "bench").out.strip()
    served.use(key)
    serve(served, "wsgi")
    served.ingest([item(n) for n in range(REAL)])
    served.processes.stop("web", signal.SIGTERM)
    multiply(database, REAL, items, texts=["ledger_itemrecord"])
    served.processes.env["PYTHONPATH"] = str(ROOT)
    served.use(key)


def upgrade(items):
    with own_postgres() as postgres, servers.serving(DATABASE_URL=(database := postgres.database("papayya"))) as served:

        def timed(command):
            took = seconds(partial(served.cli, "manage", command))
            print(f"manage {command}, {items:,} items: {took:,.0f} s", flush=True)

        def count(rows):
            with psycopg.connect(database) as connection:
                return connection.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

        store_with_the_release(served, database, items)
        timed("migrate")
        serve(served, "asgi")
        timed("compress")
        assert count("ledger_itemrecord WHERE compressed IS NOT NULL") == items // 10
        timed("backfill")
        assert count("ledger_searchdocument") == served.selectable() == items


if __name__ == "__main__":
    upgrade(int(sys.argv[1]) if sys.argv[1:] else ITEMS)
