import random

from papayya.ledger.recording.ingest import ingest
from recovery.drift.scanning import scan
from tests.factories import RecordFactory

GOOD, BLANK = {"summary": "A fine day, with a light wind."}, {"summary": ""}


def records(outputs, tenants=("acme",), **fields):
    """A record for each output, with the tenants taking turns."""
    return [
        RecordFactory.build(output=output, partition_key=tenants[at % len(tenants)], **fields)
        for at, output in enumerate(outputs)
    ]


def send(project, batch):
    for start in range(0, len(batch), 1000):
        assert ingest(project, batch[start : start + 1000]).rejected == []
    return [record["id"] for record in batch]


def feed(project, outputs, tenants=("acme",), **fields):
    """Store and scan. Returns the items' ids."""
    ids = send(project, records(outputs, tenants, **fields))
    scan(project)
    return ids


def texts(count, median, seed=0, spread=0.4):
    chance = random.Random(f"{seed}:{median}")
    return ["x" * max(1, round(median * chance.lognormvariate(0, spread))) for _ in range(count)]


def ids_of(items):
    return [str(id) for id in items.order_by("sequence").values_list("uuid", flat=True)]
