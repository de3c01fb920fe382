"""Searching a large project: by example beside one JSONB scan, for a phrase beside a bare ILIKE, and first pages."""

import sys
from functools import partial

import psycopg

from tests.benchmarks import servers
from tests.benchmarks.common import finish, record, seconds, show, target
from tests.benchmarks.seeding import multiply
from tests.conversations import prose
from tests.server import wait_for

REAL, SMALL, LARGE, HUGE = 10_000, 100_000, 1_000_000, 5_000_000
PAGES = {
    "a cohort": ("items/", {"agent": "bench"}),
    "one tenant's cohort": ("items/", {"agent": "bench", "tenant": "tenant-3", "since": "90d"}),
    "the triage feed": ("triage/", {}),
}
BY_JSON = {"field_blank": "coalesce(output->>'text', '') = ''", "below_size_floor": "length(output->>'text') < 100"}
HOLLOW, OUTDATED = f"doc-{REAL - 20}", f"doc-{REAL - 18}"
PHRASE = "knowledge cutoff"
SCOPES = {"the example's tenant": False, "all tenants": True}
QUIET = {"PAPAYYA_DRIFT_SCAN_SECONDS": 3600, "PAPAYYA_RATE_LIMIT": 0}


def item(n):
    """After a quiet start, which arms the baselines, one in 20 is hollow, one is degraded and one has the phrase."""
    kind = n % 20 if n > REAL // 10 else None
    text = f"{prose(n, 110)}. That is after my Knowledge Cutoff. {prose(-n, 110)}" if kind == 2 else prose(n, 256)
    return record(n, hollow=kind == 0, output="" if kind == 1 else {"item": n, "text": text})


def fill(served):
    served.ingest([item(n) for n in range(REAL)])
    served.post("drift/scan/")
    for n in range(0, REAL, 50):
        served.post("signals/", item_id=f"doc-{n}", agent="bench", partition_key=f"tenant-{n % 47}")


def grow(served, size, **options):
    multiply(served.database, REAL, size, **options)
    with psycopg.connect(served.database, autocommit=True) as database:
        tallied = "SELECT coalesce(bool_and(kinds <> ''), false) AND count(*) = %s FROM ledger_block"
        wait_for(lambda: database.execute(tallied, [size // 10_000]).fetchone()[0], "the tallies", timeout=3600)


def timed(title, work, times=7):
    return show(title, [seconds(work) for _ in range(times)], "s")


def first_pages(served, size):
    def took(route, terms):
        return 1000 * seconds(lambda: served.get(route, limit=50, **terms)["results"][49])

    return {
        name: show(f"first page of {name}, {size:,}", [took(*page) for _ in range(21)], "ms")
        for name, page in PAGES.items()
    }


def on_shape(served, size):
    for scope, every in SCOPES.items():
        search = partial(served.post, "probes/", like=HOLLOW, all_tenants=every, shape_only=True)
        took = timed(f"search by example on shape, {size:,}, {scope}", search)
        target("in seconds", took, most=1)
    return search()["proposals"], took


def beside_jsonb(served):
    proposals, ours = on_shape(served, LARGE)
    timed("  the whole command", partial(served.cli, "pull", "--like", HOLLOW, "--all-tenants", "--shape-only"), 3)
    counts = ", ".join(
        f"count(*) FILTER (WHERE label = '{proposal['label']}' AND {BY_JSON[proposal['condition']]})"
        for proposal in proposals
    )
    with psycopg.connect(served.database, autocommit=True) as database:
        database.execute(
            "CREATE UNLOGGED TABLE IF NOT EXISTS payloads AS WITH steps AS MATERIALIZED (SELECT item_id, "
            "step->>'label' AS label, step->'output' AS output FROM ledger_itemrecord, "
            f"jsonb_array_elements(body::jsonb->'steps') step WHERE item_id <= {REAL}) "
            f"SELECT item_id + n * {REAL} AS item, label, output FROM steps, generate_series(0, {LARGE // REAL - 1}) n"
        )
        database.execute("VACUUM ANALYZE payloads")
        scan = f"SELECT {counts} FROM payloads"
        assert list(database.execute(scan).fetchone()) == [proposal["count"] for proposal in proposals]
        theirs = timed("the same counts by one JSONB scan", lambda: database.execute(scan))
    target("the request against the scan", theirs / ours, least=10)


def with_content(served):
    for scope, every in SCOPES.items():
        search = partial(served.post, "probes/", like=OUTDATED, all_tenants=every)
        target("in seconds", timed(f"search by example with content, {LARGE:,}, {scope}", search, 3), most=3)
    print("proposals:", {proposal["where"]: proposal["count"] for proposal in search()["proposals"]})


def count_phrase(served):
    return served.get("items/", where=f'output:~"{PHRASE}"', total="true", limit=50)["total"]


def beside_ilike(served):
    with psycopg.connect(served.database, autocommit=True) as database:
        database.execute(
            "CREATE UNLOGGED TABLE IF NOT EXISTS texts AS WITH own AS MATERIALIZED (SELECT "
            f"body::jsonb->'steps'->-1->>'output' AS text FROM ledger_itemrecord WHERE item_id <= {REAL}) "
            f"SELECT text FROM own, generate_series(1, {LARGE // REAL})"
        )
        database.execute("VACUUM ANALYZE texts")
        scan = f"SELECT count(*) FROM texts WHERE text ILIKE '%{PHRASE}%'"
        assert database.execute(scan).fetchone()[0] == count_phrase(served) > 0
        ours = timed(f"a phrase among {LARGE:,}, its count and first page", partial(count_phrase, served), 5)
        target("against the scan", ours / timed("a bare ILIKE", lambda: database.execute(scan), 5), most=1)


def postgres():
    with servers.split(**QUIET) as served:
        fill(served)
        grow(served, SMALL)
        small = first_pages(served, SMALL)
        grow(served, LARGE)
        for name, took in first_pages(served, LARGE).items():
            target(f"{name}, against {SMALL:,} items", took / small[name], most=2)
        beside_jsonb(served)
        with_content(served)
        beside_ilike(served)
        grow(served, HUGE, texts=())
        on_shape(served, HUGE)


def sqlite():
    with servers.up(**QUIET) as served:
        for start in range(0, SMALL, REAL):
            served.ingest([item(n) for n in range(start, start + REAL)])
        assert count_phrase(served) == sum(n % 20 == 2 for n in range(REAL // 10, SMALL))
        target("in seconds", timed(f"a phrase among {SMALL:,}, SQLite", partial(count_phrase, served)), most=1)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("sqlite", "postgres"):
        {"sqlite": sqlite, "postgres": postgres}[part]()
    finish()
