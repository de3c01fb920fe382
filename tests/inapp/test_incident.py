"""`examples/receipts`, through the incident that docs/adopting.md tells."""

import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from tests.inapp.support import PYTHON, App, passed
from tests.server import running, wait_for

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "receipts"
CARD = "private-card-5f1c9e"
SMALL, LARGE = 200, 1_000
AMENDED = SMALL + 500
WORKER = ("--app", "pipeline", "--lease-seconds", "4")


@pytest.fixture
def calls(tmp_path):
    """The provider's address, and how many calls it has had."""
    log = tmp_path / "provider.log"
    with log.open("w") as file, running([PYTHON, EXAMPLE / "provider.py", 0], stdout=file, stderr=subprocess.STDOUT):
        url = wait_for(lambda: log.read_text().strip(), "the provider")
        yield url, lambda: log.read_text().count("call")


def held_by_the_server(installation, text):
    files = [installation.log, *Path(installation.env["PAPAYYA_HOME"]).rglob("*")]
    if any(text.encode() in file.read_bytes() for file in files if file.is_file()):
        return True
    if "DATABASE_URL" not in installation.env:
        return False
    with psycopg.connect(installation.env["DATABASE_URL"]) as postgres:
        tables = postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        search = 'SELECT 1 FROM "{}" AS whole WHERE strpos(whole::text, %s) > 0 LIMIT 1'
        return any(postgres.execute(search.format(table), [text]).fetchone() for (table,) in tables)


def test_a_parsing_bug_is_put_right_all_the_way_to_the_users_table(server, installation, calls, tmp_path):
    provider, called = calls
    folder = shutil.copytree(EXAMPLE, tmp_path / "receipts", ignore=shutil.ignore_patterns("*.sqlite3", "fixtures"))
    app = App(server, folder, PROVIDER_URL=provider, PAPAYYA_AGENT_VERSION="a1b2c3d")

    def connect():
        return closing(sqlite3.connect(folder / "shop.sqlite3", isolation_level=None, timeout=60))

    def table():
        with connect() as database:
            return {pk: row for pk, *row in database.execute("SELECT id, text, total, revision FROM shop_receipt")}

    # Production loses every total of over a thousand, and nothing raises. One customer sends a corrected receipt.
    app.python("manage.py", "migrate")
    app.python("manage.py", "seed", f"--small={SMALL}", f"--large={LARGE}", f"--card={CARD}")
    app.python("manage.py", "extract")
    with connect() as database:
        database.execute("UPDATE shop_receipt SET text = text || ? WHERE id = ?", ["\nTotal: 45.00", AMENDED])
    app.python("manage.py", "extract", AMENDED)
    passed(app.papayya("spool", "flush"))
    before, paid = table(), called()
    assert (sum(total is None for _, total, _ in before.values()), paid) == (LARGE - 1, SMALL + LARGE + 1)

    proposals = passed(app.papayya("pull", "--like", SMALL + 1, "--all-tenants", "--json")).json["proposals"]
    [probe] = [p for p in proposals if p["field_key"] == "total" and p["label"] == "parse"]
    pulled = passed(app.papayya("pull", "--probe", probe["probe"], "--limit", 20, "--json")).json
    assert pulled["total"] == LARGE

    # The fixtures hold references, so verify reads the application's own table.
    verify = ("verify", "--agent-module", "pipeline", "--recorded", "--json")
    assert app.papayya(*verify).json["counts"]["still_not_ok"] == 20
    parsing = folder / "shop" / "parsing.py"
    parsing.write_text(parsing.read_text().replace("Decimal(text)", 'Decimal(text.replace(",", ""))'))
    app.env["PAPAYYA_AGENT_VERSION"] = "e4f5a6b"
    assert passed(app.papayya(*verify)).json["counts"]["fixed"] == 20

    release = ("release", "--preview", pulled["preview"], "--latest", "--reuse-recorded", "--effects", "defer")
    with app.worker(*WORKER) as worker:
        canary = app.papayya(*release, "--canary", 20, "--hold", "-y", "--json").json
        assert (canary["state"], canary["counts"]["recovered"], canary["skipped_superseded"]) == ("paused", 20, 1)
        [run] = [run["id"] for run in server.http.get("runs/").json()["results"] if run["origin"] == "release"]
        with connect() as database:
            database.execute("BEGIN EXCLUSIVE")  # so that the worker is in the middle of its items
            server.http.post(f"releases/{canary['release']}/resume/").raise_for_status()
            wait_for(lambda: server.http.get(f"runs/{run}/").json()["running"], "items to start")
            worker.kill()
    with app.worker(*WORKER) as worker:
        wait_for(lambda: server.http.get(f"runs/{run}/").json()["state"] == "finished", "the release")
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    shown = passed(app.papayya("releases", "show", canary["release"])).out
    assert "999 items: 999 recovered" in shown
    assert "It reused 999 model calls (saved: $1.1988)." in shown
    assert "999 recovered, not yet applied" in shown
    assert table() == before

    assert app.python("manage.py", "apply_results").out == "Applied 999.\n"
    assert app.python("manage.py", "apply_results").out == "Applied 0.\n"

    after = table()
    for text, total, _ in after.values():
        assert Decimal(str(total)) == Decimal(re.findall("Total: (.*)", text)[-1].replace(",", ""))
    assert {pk for pk in after if after[pk] != before[pk]} == set(range(SMALL + 1, SMALL + LARGE + 1)) - {AMENDED}
    assert called() == paid
    assert all(CARD in text for text, _, _ in after.values())
    assert held_by_the_server(installation, "Store 39")
    assert not held_by_the_server(installation, CARD)
