import random

from papayya.core import variants
from papayya.core.grading import grade
from papayya.ledger.models import Layout, Shape, ShapePath, Step
from papayya.ledger.recording import shapes
from tests.factories import RecordFactory, store


def invoice(rng):
    """Each of twenty fields is null, left out, a placeholder or a value, at random."""
    return {f"field_{n}": rng.choice([None, "N/A", "text", 7]) for n in range(20) if rng.random() < 0.9}


def assert_whole(items):
    for item in items:
        stored = [step.shape.facts(step.size, step.count, step.variants) for step in item.steps.order_by("position")]
        assert stored == grade(item.record.load()).steps


def test_outputs_that_vary_at_random_add_no_rows_and_keep_all_their_facts(project):
    rng = random.Random(0)
    items = store(project, [RecordFactory(output=invoice(rng)) for _ in range(30)])
    items += store(project, [RecordFactory(output=invoice(rng)) for _ in range(60)])
    rows = Shape.objects.count(), ShapePath.objects.count()

    items += store(project, [RecordFactory(output=invoice(rng) | {"late": ""}) for _ in range(60)])

    assert (Shape.objects.count(), ShapePath.objects.count()) == (rows[0], rows[1] + 1) == (31, rows[1] + 1)
    assert_whole(items)


def test_a_common_output_still_gets_a_shape_and_each_agent_its_own_layout(project, monkeypatch):
    monkeypatch.setattr(shapes, "MOST_SHAPES", 0)
    store(project, [RecordFactory(agent=name, output={name: 1}) for name in "ab"])
    store(project, [RecordFactory(agent="a", output={"usual": 1}) for _ in range(20)])

    assert sorted(list(layout.slots) for layout in Layout.objects.all()) == [["a", ""], ["b", ""]]
    assert Step.objects.filter(variants=None).count() == 20


def test_a_step_that_a_full_layout_cannot_hold_gets_a_shape(project, monkeypatch):
    monkeypatch.setattr(shapes, "MOST_SHAPES", 0)
    monkeypatch.setattr(variants, "MOST_SLOTS", 3)

    items = [store(project, [RecordFactory(output={name: 1})])[0] for name in "abcc"]

    assert [item.steps.get().variants for item in items] == ["aa", "-aa", None, None]
    assert_whole(items)
