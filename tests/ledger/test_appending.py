import json
import random
import uuid

from django.db import connection
from django.test.utils import CaptureQueriesContext

from papayya.core import limits
from papayya.ledger.costs.rates import set_rate
from papayya.ledger.models import AppendedStep, Item, ItemRecord
from papayya.ledger.recording import appending
from papayya.ledger.recording.ingest import ingest

LONG = "x" * 9_000
ITEM = ("state", "outcome", "reason", "cost", "unpriced", "model")
CALLS = [{"llm": {"model": "house", "input_tokens": 5, "output_tokens": 1}}, {"llm": {"model": "unknown"}}, {}]


def part(rng):
    def step():
        sent = {"label": rng.choice("ab"), "output": rng.choice(["", "\ud83d", {"a": None}])} | rng.choice(CALLS)
        return sent | {"key": rng.choice([*"0123456789", "\x00", None]), "echo": rng.random() < 0.1}

    return (
        {"output": 1} if rng.random() < 0.05 else {"running": True, "steps": [step() for _ in range(rng.randrange(4))]}
    )


def begin(project):
    about = {"id": str(uuid.uuid4()), "agent": "a"}
    ingest(project, [about | {"running": True, "steps": [{"label": "a", "key": "0", "output": LONG}]}])
    return about


def add(project, about, key):
    return ingest(project, [about | {"running": True, "steps": [{"label": "a", "key": str(key), "output": LONG}]}])


def history(project, batches):
    """All that can be seen after each batch."""
    about, seen = begin(project), []
    for batch in batches:
        receipt = ingest(project, [about | part for part in batch])
        item = Item.objects.get(uuid=about["id"])
        steps = item.steps.order_by("position").values_list("position", "shape", "size", "cost")
        counts = receipt.stored, receipt.duplicates, [rejected["message"] for rejected in receipt.rejected]
        body = json.loads(item.record.body) | {"id": None}
        seen.append((counts, [getattr(item, name) for name in ITEM], list(steps), body, item.record.size))
    return seen


def test_appending_gives_what_rewriting_the_record_gives(project, monkeypatch):
    set_rate(project, model="house", input=3, output=15, actor="tests")
    rng = random.Random(0)
    items = [[[part(rng) for _ in range(rng.randint(1, 2))] for _ in range(5)] for _ in range(10)]

    appended = [history(project, batches) for batches in items]
    assert AppendedStep.objects.count() > 10

    monkeypatch.setattr(appending, "applies", lambda *_: False)
    assert [history(project, batches) for batches in items] == appended


def test_a_step_rewrites_no_other_and_the_ending_gathers_them(project):
    about = begin(project)
    add(project, about, 1)
    with CaptureQueriesContext(connection) as queries:
        assert add(project, about, 2).stored == 1
    assert not [query for query in queries if query["sql"].startswith("DELETE")]
    read_before_the_end = ItemRecord.objects.get()

    ingest(project, [about | {"output": "Done."}])

    assert not AppendedStep.objects.exists()
    for stored in (ItemRecord.objects.get(), read_before_the_end):
        assert [step.get("key") for step in stored.load()["steps"]] == ["0", "1", "2", None]


def test_the_limits_on_an_item_hold_for_appended_steps(project, monkeypatch):
    about = begin(project)
    add(project, about, 1)
    monkeypatch.setattr(limits, "VALUE_BYTES", 10_000)
    monkeypatch.setattr(limits, "RECORD_BYTES", 25_000)
    monkeypatch.setattr(limits, "STEPS_PER_ITEM", 3)

    assert add(project, about, 2).stored == 1
    assert [step.get("output_loss") for step in ItemRecord.objects.get().load()["steps"]] == ["cut", None, None]
    assert "the limit is 3" in add(project, about, 3).rejected[0]["message"]
