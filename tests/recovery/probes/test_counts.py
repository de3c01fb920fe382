"""Counts from tallies, outlines and variants, against each condition's own test on each item."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from papayya.core.conditions import KINDS, ItemCondition
from papayya.core.facts import ItemFacts
from papayya.core.grading import grade
from papayya.ledger import tasks
from papayya.ledger.counts import counting, tallies
from papayya.ledger.models import Block, Item, ItemRecord, SearchDocument, Sequence, Step, Tally
from papayya.ledger.recording import shapes
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.recording.regrading import regrade
from papayya.operations import purging
from papayya.operations import tasks as operations
from recovery.models import Probe
from recovery.probes.counts import Place, count_by_label
from tests.factories import RecordFactory, make_items, store
from tests.ledger.test_matching import conditions_for

START = datetime(2026, 3, 1, tzinfo=UTC)
VALUES = [None, "", "text", "N/A", 0, {"b": None}, {"b": 1}, [{"a": 1}, {}], [1] * 6]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tallies, "BLOCK", 10)
    monkeypatch.setattr(tallies, "FEWEST", 4)


def step(rng):
    answer = {key: rng.choice(VALUES) for key in "ab" if rng.random() < 0.8}
    odd = [
        {"error": {"type": "OSError"}},
        {"output": rng.choice(VALUES)},
        {},
        {"output": "", "llm": {"stop_reason": "length"}},
    ]
    return {"label": rng.choice(["work", "work", "other"])} | rng.choice([{"output": answer}] * 8 + odd)


def fill(project, count=65):
    rng = random.Random(0)
    for first in range(0, count, 5):
        records = [
            RecordFactory(
                agent="rare" if n == 7 else "summarizer",
                partition_key=rng.choice(["acme", "acme", "initech", None]),
                created_at=(START + timedelta(hours=n)).isoformat(),
                steps=[step(rng) for _ in range(rng.randrange(4))],
            )
            for n in range(first, first + 5)
        ]
        store(project, records)
    Item.objects.filter(sequence__in=range(0, count, 7)).update(triage=Item.Triage.DISMISSED)


def assert_exact(project, hours=(0, 99), last=None, agent="summarizer", tenant=None):
    since, until = (START + timedelta(hours=hour) for hour in hours)
    scope = Probe(project=project, agent=project.agents.get(name=agent), since=since, until=until)
    scope.sequence = last or Sequence.objects.get(project=project).last
    scope.tenant, scope.all_tenants = tenant or "", tenant is None
    items = Item.objects.filter(**{name: value for name, value in scope.scope.items() if name != "tenant"})
    facts = {item: ItemFacts(grade(item.record.load()).steps) for item in items.select_related("record")}
    conditions = [each for each in conditions_for(list(facts.values())) if not isinstance(each, ItemCondition)]

    counts = count_by_label(scope, {"work": conditions})["work"]

    for condition in (None, *conditions):
        expected = Counter(
            Place(tenant in (None, item.tenant), bool(item.triage))
            for item, own in facts.items()
            if any(step.label == "work" and (not condition or condition.holds(step)) for step in own.steps)
        )
        assert counts.count(condition) == expected, condition
    own = [
        item for item, own in facts.items() if ("work", "filled") in {(s.label, s.paths.get("a")) for s in own.steps}
    ]
    assert counts.in_scope.filled("a") == sum(tenant in (None, item.tenant) for item in own)


@pytest.mark.parametrize("most_shapes", [1_000, 3])
def test_counts_are_exact_with_and_without_tallies(project, monkeypatch, most_shapes):
    monkeypatch.setattr(shapes, "MOST_SHAPES", most_shapes)
    fill(project)
    assert Step.objects.exclude(variants=None).exists() == (most_shapes == 3)
    assert_exact(project, tenant="acme")

    tasks.tally_blocks()
    Block.objects.filter(number=3).delete()

    assert {None, "acme"} <= set(Tally.objects.values_list("tenant", flat=True))
    for tenant in (None, "acme", ""):
        assert_exact(project, tenant=tenant)
        assert_exact(project, hours=(14, 49), tenant=tenant)
    assert_exact(project, last=25, hours=(10, 99))
    assert_exact(project, agent="rare")


def test_a_search_reads_the_tallies_and_not_their_items(project):
    fill(project, 20)
    tasks.tally_blocks()
    scope = Probe(project=project, agent=project.agents.get(name="summarizer"), all_tenants=True, sequence=20)
    scope.since, scope.until = START, START + timedelta(days=9)
    Step.objects.filter(item__triage="").delete()

    assert count_by_label(scope, {"output": []})["output"].count().total() == 19


def late_step(project):
    item = Item.objects.get(sequence=12)
    late = {"label": "work", "key": "late", "error": "Too late."}
    assert ingest(project, [{"id": str(item.uuid), "agent": "summarizer", "running": True, "steps": [late]}]).stored


def purge(project):
    purging.start(project, actor="tests", item_id=Item.objects.get(sequence=12).item_id)
    operations.purge()


@pytest.mark.parametrize(("change", "left"), [(late_step, [0]), (purge, [0]), (lambda p: list(regrade(p)), [])])
def test_a_change_to_an_item_drops_its_block_until_it_is_tallied_again(project, change, left):
    fill(project, 20)
    tasks.tally_blocks()

    change(project)

    assert list(Block.objects.values_list("number", flat=True)) == left
    tasks.tally_blocks()
    assert not list(tallies.waiting())
    assert_exact(project)


def test_a_tally_is_thrown_away_if_an_item_changed_while_it_was_made(project, monkeypatch):
    fill(project, 20)
    monkeypatch.setattr(tallies, "count", lambda *given: (counting.count(*given), late_step(project))[0])

    tallies.tally(project, 1)

    assert not Tally.objects.exists()


def test_tallies_that_lack_a_kind_of_condition_are_made_again(project, monkeypatch):
    fill(project, 10)
    tasks.tally_blocks()
    before = set(Tally.objects.values_list("pk", flat=True))
    monkeypatch.setattr(tallies, "_KINDS", " ".join([*KINDS, "new"]))

    tasks.tally_blocks()

    assert Tally.objects.exclude(pk__in=before).count() == Tally.objects.count() == len(before)


def test_a_search_on_shape_alone_has_the_same_counts_and_reads_no_answer(cli, project):
    make_items(project, 20, output={"summary": "Fine.", "title": "A title"})
    example, *_ = make_items(project, 6, output={"summary": "", "title": "Untitled document"})
    whole = cli("pull", "--like", example.uuid, "--json").json["proposals"]
    SearchDocument.objects.all().delete()
    ItemRecord.objects.all().delete()

    shape = cli("pull", "--like", example.uuid, "--shape-only", "--json").json["proposals"]

    assert [(each["where"], each["count"]) for each in shape] == [("field_blank:summary", 6)]
    assert ("field_blank:summary", 6) in [(each["where"], each["count"]) for each in whole]
    assert cli("pull", "--shape-only").code == 2
