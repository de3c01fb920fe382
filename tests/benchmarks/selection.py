"""`pull --like` over a million items beside one JSONB scan, and first pages at a million beside a tenth of that."""

from functools import partial

import psycopg

from tests.benchmarks import servers
from tests.benchmarks.common import finish, record, seconds, show, target
from tests.benchmarks.seeding import multiply

REAL, SMALL, LARGE = 10_000, 100_000, 1_000_000
PAGES = {
    "a cohort": ("items/", {"agent": "bench"}),
    "one tenant's cohort": ("items/", {"agent": "bench", "tenant": "tenant-3", "since": "90d"}),
    "the triage feed": ("triage/", {}),
}
BY_JSON = {"field_blank": "coalesce(output->>'text', '') = ''", "below_size_floor": "length(output->>'text') < 100"}


def fill(served):
    """After a quiet start, which arms the baselines, one item in 20 is hollow and one in 20 is degraded."""

    def item(n):
        kind = n % 20 if n > REAL // 10 else None
        return record(n, hollow=kind == 0, **({"output": ""} if kind == 1 else {}))

    served.ingest([item(n) for n in range(REAL)])
    served.post("drift/scan/")
    for n in range(0, REAL, 50):
        served.post("signals/", item_id=f"doc-{n}", agent="bench", partition_key=f"tenant-{n % 47}")


def first_pages(served, size):
    def took(route, terms):
        return 1000 * seconds(lambda: served.get(route, limit=50, **terms)["results"][49])

    return {
        name: show(f"first page of {name}, {size:,}", [took(*page) for _ in range(21)], "ms")
        for name, page in PAGES.items()
    }


def like(served):
    example = f"doc-{REAL - 20}"
    proposals = served.post("probes/", like=example, all_tenants=True)["proposals"]
    print("proposals:", {proposal["condition"]: proposal["count"] for proposal in proposals})
    for scope, flags in (("the example's tenant", []), ("all tenants", ["--all-tenants"])):
        request = [seconds(partial(served.post, "probes/", like=example, all_tenants=bool(flags))) for _ in range(7)]
        command = [seconds(partial(served.cli, "pull", "--like", example, *flags)) for _ in range(7)]
        ours = show(f"search by example over {LARGE:,}, {scope}, the request", request, "s")
        target("the whole command, in seconds", show("  the whole `pull --like` command", command, "s"), most=1)

    counts = ", ".join(
        f"count(*) FILTER (WHERE label = '{proposal['label']}' AND {BY_JSON[proposal['condition'].partition(':')[0]]})"
        for proposal in proposals
    )
    with psycopg.connect(served.database, autocommit=True) as database:
        database.execute(
            "CREATE UNLOGGED TABLE payloads AS WITH steps AS MATERIALIZED (SELECT item_id, step->>'label' AS label, "
            "step->'output' AS output FROM ledger_itemrecord, jsonb_array_elements(body::jsonb->'steps') step "
            f"WHERE item_id <= {REAL}) SELECT item_id + n * {REAL} AS item, label, output "
            f"FROM steps, generate_series(0, {LARGE // REAL - 1}) n"
        )
        database.execute("VACUUM ANALYZE payloads")
        scan = f"SELECT {counts} FROM payloads"
        assert list(database.execute(scan).fetchone()) == [proposal["count"] for proposal in proposals]
        theirs = show(
            "the same counts by one JSONB scan", [seconds(lambda: database.execute(scan)) for _ in range(7)], "s"
        )
    target("the request against the scan", theirs / ours, least=10)


if __name__ == "__main__":
    with servers.split(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        fill(served)
        multiply(served.database, REAL, SMALL)
        small = first_pages(served, SMALL)
        multiply(served.database, REAL, LARGE)
        for name, took in first_pages(served, LARGE).items():
            target(f"{name}, against {SMALL:,} items", took / small[name], most=2)
        like(served)
    finish()
