from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.conditions import KINDS, ItemCondition, Threshold, kinds
from papayya.core.errors import Refused
from papayya.core.times import iso
from papayya.ledger.models import Item
from recovery.cohorts.selection import explain, select
from recovery.drift.models import Baseline
from recovery.drift.scanning import scan
from recovery.drift.thresholds import Thresholds
from recovery.probes.search import search_like
from tests.factories import RecordFactory, make_item, make_items, store
from tests.ledger.test_matching import steps, values

HOLLOW = {"summary": ""}


def like(item, **options):
    """The proposals about shape. `test_content.py` has the others."""
    search = search_like(item, actor="tests", **options)
    search.proposals = [proposal for proposal in search.proposals if not proposal.is_about_content]
    return search


def counts(search):
    return {(p.probe.label, str(p.condition)): p.count for p in search.proposals}


def days_ago(days):
    return iso(timezone.now() - timedelta(days=days))


def test_each_count_equals_its_cohort_and_an_untriaged_example_is_in_it(project, monkeypatch):
    learned = {kind.name: 5 if kind.ceiling else 2 for kind in kinds(Threshold)}
    monkeypatch.setattr("recovery.probes.candidates.thresholds_for", lambda *_: Thresholds(True, 200, learned))
    proposed = set()
    items = st.fixed_dictionaries(
        {
            "steps": st.lists(steps, max_size=3),
            "output": values,
            "partition_key": st.sampled_from(["acme", "acme", None]),
            "created_at": st.sampled_from([days_ago(1), days_ago(2), days_ago(70)]),
        }
    )

    @settings(max_examples=20)
    @given(st.lists(items, min_size=4, max_size=8), st.booleans(), st.booleans())
    def check(drawn, all_tenants, include_triaged):
        with transaction.atomic():
            stored = store(project, [RecordFactory(**fields) for fields in drawn * 2])
            Item.objects.filter(pk__in=[item.pk for item in stored[2::3]]).update(triage="dismissed")
            for example in stored[:2]:
                search = search_like(example, actor="tests", all_tenants=all_tenants, include_triaged=include_triaged)
                for proposal in search.proposals:
                    cohort = list(select(project, proposal.selection).items)
                    assert proposal.count == len(cohort), proposal
                    assert proposal.count + proposal.triaged == proposal.probe.items.count(), proposal
                    assert (example in cohort) == (example.created_at >= search.since), proposal
                    proposed.add(proposal.condition.name if proposal.condition else "a phrase")
            transaction.set_rollback(True)

    check()
    assert proposed >= {*KINDS, "a phrase"} - {kind.name for kind in kinds(ItemCondition)}


def test_an_ok_item_finds_the_others_and_its_echo_is_shown_once(project):
    def through_a_step(number, output, **fields):
        return make_items(project, number, steps=[{"label": "summarize", "output": output}], output=output, **fields)

    through_a_step(6, {"summary": "Fine."})
    example, _ = through_a_step(2, HOLLOW)
    through_a_step(3, HOLLOW, partition_key="globex")
    through_a_step(1, HOLLOW, agent="translator")

    [proposal] = like(example).proposals
    assert (example.outcome, proposal.count, proposal.share) == ("ok", 2, 0.25)
    assert proposal.probe.why == 'every item of the tenant "acme" whose "summarize" step gave no value for "summary"'
    assert counts(like(example, all_tenants=True)) == {("summarize", "field_blank:summary"): 5}


def test_verdicts_come_first_and_what_holds_for_nearly_all_comes_last(project):
    make_items(project, 20, steps=[{"label": "fetch", "output": {"etag": None}}], output={"lines": [{"amount": 1}]})
    steps = [{"label": "fetch", "output": {"etag": None}}, {"label": "output", "output": {"lines": [{"amount": ""}]}}]
    steps[1]["checks"] = [{"reason": "no total"}]
    [example] = store(project, [{k: v for k, v in RecordFactory(steps=steps).items() if k != "output"}])

    assert [(str(p.condition), p.nearly_all) for p in like(example).proposals] == [
        ("verdict:user:no total", False),
        ("field_blank:lines[].amount", False),
        ("field_blank:etag", True),
    ]


def test_field_missing_is_hidden_only_when_it_selects_what_field_blank_does(project):
    make_items(project, 5, output={"title": "t", "summary": "Fine."})
    example = make_item(project, output={"title": "t"})
    assert counts(like(example)) == {("output", "field_blank:summary"): 1}

    make_item(project, output={"title": "t", "summary": ""})
    assert counts(like(example)) == {("output", "field_blank:summary"): 2, ("output", "field_missing:summary"): 1}


def test_ten_thousand_keys_give_a_short_list_that_starts_with_the_one_that_matters(project):
    def word(number):
        return "".join(chr(ord("g") + int(digit)) for digit in f"{number:04}")

    outputs = [{"summary": "Fine."} | {word(at * 50 + key): 1 for key in range(50)} for at in range(200)]
    store(project, [RecordFactory(output=output) for output in outputs])

    search = like(make_item(project, output={"title": "t"}))

    assert [p.condition.key for p in search.proposals if not p.nearly_all] == ["summary"]
    assert len(search.proposals) == 6
    assert "9,995 more keys" in search.notes[0]


def test_counting_opens_no_other_record_and_takes_no_query_a_proposal(project):
    def queries(fields):
        example = make_item(project, agent=f"agent-{fields}", output={f"key{at}": "" for at in range(fields)})
        with CaptureQueriesContext(connection) as captured:
            assert len(like(example).proposals) == fields
        return [query["sql"] for query in captured]

    few, many = queries(1), queries(20)
    assert len(few) == len(many)
    assert sum("itemrecord" in sql for sql in many) == 1  # the example's


def test_sizes_are_refused_until_a_baseline_is_armed_and_then_frozen(project):
    def refusals(item):
        return {refusal.reason for refusal in like(item).refusals}

    make_items(project, 57, output="x" * 100)
    assert refusals(make_item(project, agent="new")) == {
        "no baseline exists for this step yet, so there is nothing to compare with"
    }
    scan(project)
    assert refusals(Item.objects.earliest("pk")) == {"this step's baseline is still learning, 57 of 200 items"}

    make_items(project, 150, output="x" * 100)
    scan(project)
    short, _, long = (make_item(project, output="x" * size) for size in (79, 80, 126))
    assert (counts(like(long)), refusals(long)) == ({("output", "above_size_ceiling:125"): 1}, set())
    [proposal] = like(short).proposals
    assert str(proposal.condition) == "below_size_floor:80"

    Baseline.objects.update(size_floor=500)
    assert list(select(project, proposal.selection).items) == [short]


def test_an_example_that_is_triaged_or_old_says_which_flag_admits_it(project):
    example = make_item(project, output=HOLLOW, created_at="2020-02-03T10:00:00Z")
    Item.objects.update(triage="dismissed")
    example.refresh_from_db()

    search = like(example)
    assert search.proposals[0].count == 0
    assert "--include-triaged to count it" in search.notes[0]
    assert "--since 2020-02-03 to count it" in search.notes[1]

    [left_out] = like(example, since="2020-02-03").proposals
    assert (left_out.count, left_out.triaged) == (0, 1)
    admitted = like(example, since="2020-02-03", include_triaged=True)
    assert (admitted.proposals[0].count, admitted.notes) == (1, [])
    assert admitted.proposals[0].command.endswith(" --include-triaged")


def test_a_probe_can_only_shrink(project):
    _, middle, recent = (make_item(project, output=HOLLOW, created_at=days_ago(days)) for days in (30, 5, 1))
    probe = like(recent, since="10d").proposals[0].selection
    make_item(project, output=HOLLOW, created_at=days_ago(3))

    wider = select(project, probe | {"since": "90d"})
    assert set(wider.items) == {middle, recent}
    assert "selects nothing outside its own window" in " ".join(explain(wider, 2))
    assert list(select(project, probe | {"until": "2d"}).items) == [middle]
    for term in ({"agent": "summarizer"}, {"outcome": "any"}, {"drift_episode": "abcd"}):
        with pytest.raises(Refused, match="frozen selection"):
            select(project, probe | term)


def test_an_unfinished_item_is_no_example(project):
    [running] = store(project, [{k: v for k, v in RecordFactory(running=True).items() if k != "output"}])
    with pytest.raises(Refused, match="is running"):
        like(running)


def test_of_very_many_steps_those_that_are_not_ok_are_searched(project):
    trace = [{"label": f"step-{at}", "output": {"note": ""} if at else ""} for at in range(80)]
    search = like(make_item(project, steps=trace))

    assert str(search.proposals[0].condition) == "verdict:empty_string"
    assert search.notes == ["Searched 50 of the example's 81 steps: those not ok first, then the latest."]
