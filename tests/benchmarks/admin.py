"""How long each admin page takes to draw.

    python -m tests.benchmarks.admin [ITEMS]

The items (100,000 by default) all fall in the overview's default week. They belong to 2 agents and 200 tenants; a tenth
are not ok and 500 are flagged, with an open episode and a finished release. SQLite, unless DATABASE_URL is set.
"""

import os
import random
import statistics
import sys
import time
import uuid
from datetime import timedelta
from functools import partial

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.conf import settings  # noqa: E402
from django.db import connection  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from django.utils import timezone  # noqa: E402

from papayya.ledger.recording.ingest import ingest  # noqa: E402
from recovery.drift.scanning import scan  # noqa: E402
from signals.recording import record_signals  # noqa: E402
from tests.console.support import every_page, signed_in  # noqa: E402
from tests.factories import ProjectFactory  # noqa: E402
from tests.replay.releases.support import deploy, execute, preview_of, start  # noqa: E402

TARGET_MS = 300


def fill(items):
    project, chance, now = ProjectFactory(), random.Random(7), timezone.now()

    def record(n):
        broken = chance.random() < (0.5 if n > items * 0.8 else 0.002)
        output = {"summary": "" if broken else "word " * chance.randint(20, 30)}
        call = {"model": "gpt-4o", "input_tokens": chance.randint(500, 1500), "output_tokens": 60}
        return {
            "id": str(uuid.UUID(int=chance.getrandbits(128))),
            "agent": "summarizer" if n % 10 else "classifier",
            "item_id": f"doc-{n}",
            "partition_key": f"tenant-{int(200 * chance.random() ** 3)}",
            "created_at": (now - timedelta(days=6) * (1 - n / items)).isoformat(),
            "input": {"text": "word " * 100},
            "steps": [
                {"label": "summarize", "output": output, "contract": {"expect_fields": ["summary"]}, "llm": call}
            ],
            "output": output,
        }

    for first in range(0, items, 1_000):
        ingest(project, [record(n) for n in range(first, min(items, first + 1_000))])
    scan(project)
    flagged = project.items.select_related("agent").order_by("uuid")[:500]
    record_signals(project, [{"item": item, "reason": "Wrong."} for item in flagged], actor="benchmark")
    deploy(project)
    start(project, preview_of(project, agent="summarizer", tenant="tenant-0"))
    execute()
    preview_of(project, agent="summarizer")
    return project


def measure(project):
    client = signed_in("administrator", project)
    example = project.items.filter(outcome="degraded", tenant="tenant-0", agent__name="summarizer").last()
    requests = {name: lambda url=url: client.get(url) for name, url in every_page(project).items()}
    for name, scope in (("proposals", {}), ("proposals, all tenants", {"all_tenants": "on"})):
        search = {"like": example.uuid, **scope}
        requests[name] = partial(client.post, "/admin/recovery/preview/search/", search, follow=True)
    print(f"{'page':<22}{'median ms':>10}{'CPU ms':>8}{'queries':>9}")
    slow = []
    for name, request in requests.items():
        with CaptureQueriesContext(connection) as queries:
            assert request().status_code == 200, name
        count, walls, cpus = len(queries), [], []
        for _ in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            request()
            walls.append((time.perf_counter() - wall) * 1_000)
            cpus.append((time.process_time() - cpu) * 1_000)
        print(f"{name:<22}{statistics.median(walls):>10.0f}{statistics.median(cpus):>8.0f}{count:>9}")
        slow += [name] if statistics.median(walls) >= TARGET_MS else []
    print(f"Over {TARGET_MS} ms: {', '.join(slow) or 'none'}")
    sys.exit(bool(slow))


if __name__ == "__main__":
    settings.ALLOWED_HOSTS.append("testserver")
    database = connection.creation.create_test_db(verbosity=0)
    try:
        measure(fill(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
    finally:
        connection.creation.destroy_test_db(database, verbosity=0)
