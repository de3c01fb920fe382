"""Data that is neither small nor uniform, each kind beside its control, on `papayya up` unless it says otherwise."""

import json
import os
import random
import sqlite3
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from papayya.core import compression, limits
from tests.benchmarks import servers
from tests.benchmarks.common import finish, memory, record, seconds, show, target
from tests.conversations import conversation, prose
from tests.server import run, wait_for

SCALE = float(os.environ.get("BENCH_SCALE", 1))
CHATS, STEPS, INVOICES = (int(size * SCALE) for size in (400, 2_000, 25_000))
JSON = {"Content-Type": "application/json"}
QUIET = {"PAPAYYA_DRIFT_SCAN_SECONDS": 3600, "PAPAYYA_RATE_LIMIT": 0}
CHATTING = """
import sys, papayya
from tests.conversations import turns

@papayya.agent(name="chat")
def chat(run, n):
    for messages, reply in scripts[n]:
        run.llm_step("reply", lambda messages: reply)(messages)
    return reply

scripts = [list(turns(n, 30)) for n in range(int(sys.argv[1]))]
for n in range(len(scripts)):
    chat(n)
papayya.flush(float(sys.argv[2]))
"""


def ask(served, query):
    with closing(sqlite3.connect(served.folder / "home" / "papayya.sqlite3")) as database:
        return database.execute(query).fetchone()[0]


def rows(served, table):
    return ask(served, f"SELECT count(*) FROM {table}")


def database_bytes(served):
    pages, free, size = (ask(served, f"PRAGMA {name}") for name in ("page_count", "freelist_count", "page_size"))
    return (pages - free) * size


def chats():
    text = json.dumps(conversation(), separators=(",", ":")).encode()
    print(f"one chat: {len(text) / 1000:,.0f} KB, and {len(compression.compress(text)) / 1000:.0f} KB on the wire")
    with servers.up() as served:

        def talk(count, patience, **env):
            done = run([sys.executable, "-c", CHATTING, count, patience], cwd=served.folder, env=served.env | env)
            assert done.code == 0, done.err

        empty = database_bytes(served)
        print(f"{CHATS} chats through the SDK: {seconds(lambda: talk(CHATS, 600)):.1f} s")
        target("chats stored", served.selectable(), least=CHATS)
        target("KB of database for one chat", (database_bytes(served) - empty) / CHATS / 1000, most=80)
        talk(10, 0, PAPAYYA_API_KEY="cpk_unknown")
        held = served.cli("spool", "status", "--json").json
        target("KB of spool for one chat", held["bytes"] / held["items"] / 1000, most=80)


def flags():
    """A thousand flags or fewer are resolved at once, and more are looked up from each item."""
    took = {}
    for tenants in (400, 1_600, 6_400):
        for ids in ("distinct", "shared"):
            names = [
                {"item_id": "report" if ids == "shared" else f"doc-{n}", "partition_key": f"tenant-{n}"}
                for n in range(tenants)
            ]
            with servers.up(**QUIET) as served:
                served.ingest([record(n, **name) for n, name in enumerate(names)])
                for at in range(0, tenants, 400):
                    served.post("signals/batch/", signals=[name | {"agent": "bench"} for name in names[at : at + 400]])

                def count(served=served, tenants=tenants):
                    assert served.get("items/", flagged="true", total="true")["total"] == tenants

                title = f"--flagged, {tenants:,} tenants, {ids} ids"
                took[tenants, ids] = show(title, [1000 * seconds(count) for _ in range(5)], "ms")
        target("shared against distinct", took[tenants, "shared"] / took[tenants, "distinct"], most=1.5)
    target("four times the tenants", took[6_400, "shared"] / took[1_600, "shared"], most=6)


def nulls():
    """The same outputs, with each field null at random, or with the same half of the fields null in all."""
    found = {}
    for kind in ("uniform", "random"):
        with servers.up(**QUIET) as served:
            rng = random.Random(0)
            blank = (lambda n: n % 2) if kind == "uniform" else (lambda n, rng=rng: rng.random() < 0.5)
            outputs = [{f"field_{n}": None if blank(n) else "A value." for n in range(20)} for _ in range(INVOICES)]
            took = seconds(partial(served.ingest, [record(n, output=each) for n, each in enumerate(outputs)]))
            wait_for(lambda served=served: rows(served, "ledger_block WHERE kinds <> ''") == INVOICES // 10_000)
            shapes = rows(served, "ledger_shape"), rows(served, "ledger_shapepath")
            print(f"{INVOICES:,} {kind} outputs: {took:.1f} s to store; {shapes[0]} shapes, {shapes[1]} paths")
            found[kind, "rows"] = sum(shapes) + rows(served, "ledger_step")
            for name, options in (("search on shape", {"shape_only": True}), ("search with content", {})):
                search = partial(served.post, "probes/", like="doc-1", all_tenants=True, **options)
                found[kind, name] = show(f"  {name}", [1000 * seconds(search) for _ in range(5)], "ms")
    for name in ("rows", "search on shape", "search with content"):
        target(f"{name}, random against uniform", found["random", name] / found["uniform", name], most=2)


def steps():
    with servers.up(**QUIET) as served:
        id, took = str(uuid.uuid4()), []
        for n in range(STEPS):
            step = {"label": "turn", "key": str(n), "output": {"text": prose(n, 2_000)}}
            part = {"id": id, "agent": "bench", "running": True, "steps": [step]}
            took.append(1000 * seconds(lambda part=part: served.ingest([part])))
        ending = seconds(lambda: served.ingest([{"id": id, "agent": "bench", "output": "Done."}]))
        assert len(served.get(f"items/{id}/")["steps"]) == STEPS + 1
    first, last = show("steps 1 to 100", took[:100], "ms"), show(f"the last 100 of {STEPS:,}", took[-100:], "ms")
    print(f"the ending: {1000 * ending:,.0f} ms")
    target("the last against the first", last / first, most=1.5)


def batches():
    size = limits.REQUEST_BYTES // limits.BATCH_ITEMS - 4_000
    outputs = {
        "long texts": lambda: os.urandom(size // 2).hex(),
        "small objects": lambda: [{"sku": f"A-{n:05}", "amount": n} for n in range(size // 36)],
    }
    for kind, output in outputs.items():
        with servers.up(**QUIET) as served:
            items = [record(n, id=f"{n:08}-0000-4000-8000-SENDER000000", output=output()) for n in range(1_000)]
            body = json.dumps({"items": items}).encode()
            refusals = []

            def send(sender, served=served, body=body, refusals=refusals):
                own = body.replace(b"SENDER", b"%06d" % sender)
                while (answer := served.http.post("ingest/", content=own, headers=JSON)).status_code == 503:
                    refusals.append(sender)
                    time.sleep(int(answer.headers["Retry-After"]))
                assert answer.json()["stored"] == 1_000, answer.text

            with ThreadPoolExecutor(8) as pool:
                took = seconds(lambda pool=pool, send=send: list(pool.map(send, range(8))))
            print(f"8 batches of {len(body) / limits.MIB:.0f} MiB of {kind}: {took:.0f} s, {len(refusals)} retries")
            target("peak MiB of the server", memory(served.processes.family("up"), "VmHWM"), most=1e9 / limits.MIB)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chats, flags, nulls, steps, batches)}
    for name in sys.argv[1:] or parts:
        parts[name]()
    finish()
