"""OTLP ingest, first start and idle memory beside Phoenix; batch ingest beside bare `executemany`."""

import json
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.benchmarks import servers
from tests.benchmarks.common import LABELS, REPEATS, finish, memory, peer_python, record, seconds, show, target, value
from tests.faults.processes import free_port
from tests.server import wait_for

TRACES, SPANS_A_POST = 2_000, 512
ITEMS, BATCH = 20_000, 500
# Its gRPC listener would bind every interface.
PHOENIX = """
from unittest import mock
import phoenix.server.grpc_server, phoenix.server.main
with mock.patch.object(phoenix.server.grpc_server.GrpcServer, "__aenter__", mock.AsyncMock()):
    phoenix.server.main.main()
"""
OFFLINE = dict.fromkeys(("TELEMETRY_ENABLED", "ALLOW_EXTERNAL_RESOURCES", "ENABLE_MCP_SERVER"), "false") | {
    "DISABLE_AGENT_ASSISTANT": "true",
    "ALLOWED_SANDBOX_PROVIDERS": "NONE",
}


def traces():
    provider = TracerProvider()
    provider.add_span_processor(export.SimpleSpanProcessor(kept := InMemorySpanExporter()))
    tracer = provider.get_tracer(__name__)

    def span(name, n, **more):
        content = {"openinference.span.kind": "CHAIN", "output.value": json.dumps(value(n, name))}
        return tracer.start_as_current_span(name, attributes=content | more)

    for n in range(TRACES):
        with span("output", n, **{"input.value": json.dumps(value(n, "input"))}):
            for label in LABELS:
                with span(label, n):
                    pass
    spans = kept.get_finished_spans()
    return [
        encode_spans(spans[at : at + SPANS_A_POST]).SerializeToString() for at in range(0, len(spans), SPANS_A_POST)
    ]


@contextmanager
def phoenix():
    python = peer_python("phoenix")
    with servers.serving() as served:
        settings = OFFLINE | {
            "WORKING_DIR": served.folder,
            "HOST": "127.0.0.1",
            "PORT": served.port,
            "GRPC_PORT": free_port(),
        }
        served.processes.env |= {f"PHOENIX_{name}": str(given) for name, given in settings.items()}
        served.processes.env |= {"HOME": str(served.folder), "PYTHONPATH": ""}
        served.started_in = seconds(
            lambda: (served.processes.start("up", python, "-c", PHOENIX, "serve"), served.wait())
        )

        def selectable():
            query = '{projects {edges {node {recordCount(timeRange: {start: "2020-01-01T00:00:00Z"})}}}}'
            projects = served.http.post(f"{served.url}/graphql", json={"query": query}).json()["data"]["projects"]
            spans = sum(edge["node"]["recordCount"] for edge in projects["edges"])
            time.sleep(0 if spans == 4 * TRACES else 1)  # asking more often would slow it
            return spans // 4

        served.selectable = selectable
        yield served


def otlp():
    bodies, figures = traces(), defaultdict(list)
    for _ in range(REPEATS):
        for name, server in (("Papayya", servers.up), ("Phoenix", phoenix)):
            with server() as served:
                time.sleep(5)
                figures[name, "start"].append(served.started_in)
                figures[name, "idle"].append(memory(served.processes.family("up")))
                began, kind = time.perf_counter(), {"Content-Type": "application/x-protobuf"}
                for body in bodies:
                    served.http.post(f"{served.url}/v1/traces", content=body, headers=kind).raise_for_status()
                wait_for(lambda served=served: served.selectable() == TRACES, timeout=900)
                figures[name, "otlp"].append(TRACES / (time.perf_counter() - began))

    def ratio(measure, title, unit):
        ours, theirs = (show(f"{title}, {name}", figures[name, measure], unit) for name in ("Papayya", "Phoenix"))
        return ours / theirs

    target("OTLP against Phoenix", ratio("otlp", "OTLP until selectable, SQLite", "items/s"), least=50)
    target("first start against Phoenix", ratio("start", "first start", "s"), most=1 / 3)
    target("idle memory against Phoenix", ratio("idle", "idle memory", "MiB"), most=1 / 2)


def bare_inserts(url, records):
    """Two tables with their keys, and JSON that is serialised already."""
    items = [(n, json.dumps(item["input"]), json.dumps(item["output"])) for n, item in enumerate(records)]
    steps = [
        [(n, at, s["label"], json.dumps(s["output"])) for at, s in enumerate(r["steps"])] for n, r in enumerate(records)
    ]
    with psycopg.connect(url) as database, database.cursor() as cursor:
        cursor.execute("CREATE TABLE items (id int PRIMARY KEY, input jsonb, output jsonb)")
        cursor.execute(
            "CREATE TABLE steps (item int REFERENCES items, at int, label text, output jsonb, PRIMARY KEY (item, at))"
        )
        began = time.perf_counter()
        for at in range(0, len(items), BATCH):
            cursor.executemany("INSERT INTO items VALUES (%s, %s, %s)", items[at : at + BATCH])
            cursor.executemany(
                "INSERT INTO steps VALUES (%s, %s, %s, %s)", [s for of in steps[at : at + BATCH] for s in of]
            )
            database.commit()
        return time.perf_counter() - began


def batches():
    figures = defaultdict(list)
    with servers.split() as served:

        def send(body):
            served.http.post("ingest/", content=body, headers={"Content-Type": "application/json"}).raise_for_status()

        for repeat in range(REPEATS):
            for senders in (1, 2):
                records, had = [record(n) for n in range(ITEMS)], served.selectable()
                bodies = [json.dumps({"items": records[at : at + BATCH]}) for at in range(0, ITEMS, BATCH)]
                began = time.perf_counter()
                with ThreadPoolExecutor(senders) as pool:
                    list(pool.map(send, bodies))
                assert served.selectable() == had + ITEMS
                figures[senders].append(ITEMS / (time.perf_counter() - began))
                served.post("drift/scan/")  # now, so that it does not run beside the peer
            figures["bare"].append(ITEMS / bare_inserts(served.postgres.database(f"bare{repeat}"), records))
    ours = show("batch ingest until selectable, PostgreSQL, one sender", figures[1], "items/s")
    show("the same, two senders", figures[2], "items/s")
    target("one sender against executemany", ours / show("bare executemany", figures["bare"], "items/s"), least=0.25)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("otlp", "batches"):
        {"otlp": otlp, "batches": batches}[part]()
    finish()
