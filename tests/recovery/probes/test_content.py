"""Search by example on what the items say."""

import json
import random
import statistics

import pytest

from papayya.core.errors import Refused
from recovery.cohorts.selection import explain, select
from recovery.probes.search import search_like
from tests.factories import RecordFactory, store

TEXT = "parcel refund invoice late driver address order broken customer asks wants says about the a for was not box"


def prose(seed):
    return " ".join(random.Random(seed).choices(TEXT.split(), k=14)).capitalize() + f" ({seed})."


def fill(project, fault, *, count=150, every=10, tenants=("acme",)):
    """Returns the bad items and the good. `fault` turns a good record's fields into a bad one's."""
    records = []
    for n in range(count):
        fields = {"output": {"summary": prose(n), "total": n + 1}, "partition_key": tenants[n // every % len(tenants)]}
        fields |= {"steps": [{"label": "lookup", "output": n + 1}], "duration_ms": 900 + n, "input": f"Ticket {n}"}
        records.append(RecordFactory(**fields | (fault(fields["output"]) if n % every == 3 else {})))
    items = store(project, records)
    return items[3::every], [item for n, item in enumerate(items) if n % every != 3]


def proposals(example, **options):
    return [each for each in search_like(example, actor="test", **options).proposals if not each.folded_into]


def members(project, **terms):
    return set(select(project, terms).items)


def summary(change):
    return lambda output: {"output": output | {"summary": change(output["summary"])}}


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        (summary(lambda text: "I cannot summarize this."), "is:declines"),
        (summary(lambda text: f"{text}<|im_end|>"), "is:leaks"),
        (summary(lambda text: f"Certainly! Here you go: {text}"), "ertainly"),
        (summary(lambda text: f"{text} Written by AcmeBot, free edition."), "acmebot"),
        (summary(lambda text: f"{text}以上内容仅供参考"), ""),
        (summary(lambda text: text.partition(" (")[0]), "-output:~"),
        (summary(lambda text: text.replace("e", "\ufffd")), "\ufffd"),
        (lambda output: {"output": output | {"total": 0}}, "output.total:0"),
        (lambda output: {"output": output | {"total": -output["total"]}}, "output.total:<0"),
        (lambda output: {"output": output | {"total": str(output["total"])}}, "type:text:total"),
        (lambda output: {"steps": []}, "step_absent:lookup"),
        (lambda output: {"steps": [{"label": "lookup", "output": 1}] * 9}, "step_runs_over:3:lookup"),
        (lambda output: {"duration_ms": 60_000}, "duration_above:"),
    ],
)
def test_the_fault_comes_first_and_its_expression_selects_the_same_items(project, fault, where):
    bad, _ = fill(project, fault)

    first = proposals(bad[4])[0]

    assert where.lower() in first.where.lower()
    assert members(project, **first.selection) == members(project, where=first.where) == set(bad)
    assert first.count == len(bad)
    assert len(first.members) == 3
    assert set(first.members) < set(bad)


def test_a_search_of_one_tenant_says_how_many_more_there_are(project):
    bad, _ = fill(project, summary(lambda text: f"Certainly! {text}"), tenants=("acme", "globex", "initech"))

    first = proposals(bad[0])[0]

    assert (first.count, first.other_tenants) == (5, 10)
    assert 'every item of the tenant "acme" where' in first.probe.why
    for terms in (first.selection, {"where": first.where, "tenant": "acme"}):
        assert any("There are 10 more in other tenants" in note for note in explain(select(project, terms), 5))
    assert proposals(bad[0], all_tenants=True)[0].count == 15


def test_more_examples_narrow_it(project):
    texts = ["Note: stock low. {}", "Note: price unknown. {}"]
    items = store(
        project, [RecordFactory(output=(texts[n % 2] if n < 30 else "{}").format(prose(n))) for n in range(150)]
    )

    both = proposals(items[0], also_like=[items[1]])
    one = proposals(items[0], unlike=[items[1]])

    assert members(project, **both[0].selection) == set(items[:30])
    assert members(project, **one[0].selection) == set(items[:30:2])
    assert all(items[1] in members(project, **each.selection) for each in both)
    assert not any(items[1] in members(project, **each.selection) for each in one)
    with pytest.raises(Refused, match="Keep to one agent"):
        proposals(items[0], unlike=store(project, [RecordFactory(agent="other")]))


def test_a_condition_on_shape_that_is_folded_is_still_listed(project):
    records = [RecordFactory(output={"a": "x", "b": "y"} if n % 4 else {"a": "", "b": ""}) for n in range(40)]

    first, second = search_like(store(project, records)[0], actor="test").proposals

    assert (first.where, second.where, second.folded_into) == ("field_blank:a", "field_blank:b", first.probe)


@pytest.mark.parametrize("name", ["declines", "fences", "loops"])
def test_real_failures_are_found_from_one_bad_item(project, shared_data, name):
    rows = [json.loads(line) for line in (shared_data / f"failures/{name}.jsonl").read_text().splitlines()]
    items = store(project, [RecordFactory(input=row["input"], output=row["output"]) for row in rows])
    bad = {item for item, row in zip(items, rows, strict=True) if row["bad"]}

    scores = []
    for example in random.Random(0).sample(sorted(bad, key=lambda item: item.pk), 5):
        found = [members(project, **each.selection) for each in search_like(example, actor="test").proposals[:5]]
        scores.append(max(2 * len(bad & each) / (len(bad) + len(each)) for each in found))

    assert statistics.median(scores) >= 0.9
