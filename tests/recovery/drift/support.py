import random
from itertools import accumulate

from papayya.ledger.recording.ingest import ingest
from recovery.drift.scanning import scan
from tests.factories import RecordFactory

GOOD, BLANK = {"summary": "A fine day, with a light wind."}, {"summary": ""}
_LETTERS = "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=10_000))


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


def filler(length):
    """One long word, which has no trait and no phrase."""
    return _LETTERS[:length]


def texts(count, median, seed=0, spread=0.4):
    chance = random.Random(f"{seed}:{median}")
    return [filler(max(1, round(median * chance.lognormvariate(0, spread)))) for _ in range(count)]


def ids_of(items):
    return [str(id) for id in items.order_by("sequence").values_list("uuid", flat=True)]


_WORDS = ["".join(random.Random(n).choices("abcdeghilmnoprstuw", k=3 + n % 6)) for n in range(3_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def prose(chance, words):
    """Made-up words, of which a few are common and most are rare."""
    return " ".join(chance.choices(_WORDS, cum_weights=_ZIPF, k=words))
