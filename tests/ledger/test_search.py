from decimal import Decimal

import pytest
from django.core.management import call_command
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.errors import Refused
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Subject
from papayya.core.expressions.tree import holds
from papayya.core.facts import ItemFacts
from papayya.core.grading import grade
from papayya.ledger.models import Backfill, Item, SearchDocument, Shape
from papayya.ledger.search import scans
from papayya.ledger.search.queries import Scope, filters
from papayya.ledger.tasks import backfill_documents
from recovery.cohorts.selection import explain, select
from tests.core.test_expressions import FALSE, OUTPUT, STEPS, TRUE
from tests.factories import ProjectFactory, RecordFactory, store


def divided(project, text):
    expression, scope = parse(text), Scope(project.pk, list(project.agents.values_list("pk", flat=True)))
    scans.scan(expression, project.items.all(), scope)
    tests = filters(expression, scope)
    parts = {True: tests.true, False: tests.false, None: tests.unknown}
    found = [
        (pk, result) for result, test in parts.items() for pk in project.items.filter(test).values_list("pk", flat=True)
    ]
    assert len(found) == project.items.count()
    return dict(found)


def names(project, **terms):
    return sorted(select(project, terms).items.values_list("item_id", flat=True))


def test_the_table_of_terms_holds_in_sql(project):
    given = {"text": "A refund, please", "lang": "de"}
    [item] = store(
        project, [RecordFactory(input=given, steps=STEPS, output=OUTPUT, tags={"env": "prod", "git.sha": "7"})]
    )

    found = {text: divided(project, text)[item.pk] for text in TRUE + FALSE}

    assert found == dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)


leaves = st.sampled_from(
    [None, "", "N/A", "Ab_%", "ab\\\x00\n", " Äß.", "0", 0, -1, 2.5, True, "[redacted]", '{"a": 0}']
)
values = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("aA"), inner), max_leaves=4
)
steps = st.fixed_dictionaries(
    {"label": st.just("work")},
    optional={"output": values, "output_loss": st.just("redacted"), "error": st.just({"type": "OSError"})},
)
records = st.fixed_dictionaries(
    {"steps": st.lists(steps, max_size=2), "output": values, "input": values},
    optional={"tags": st.sampled_from([{"env": "prod"}, {"env": "[redacted]"}]), "duration_ms": st.integers(0, 9)},
)
places = st.sampled_from(
    ["output", "output.a", "output.A", "output[].a", "output.*", "step.work", "step.work.a", "input"]
)
tests = st.sampled_from(
    ["~ab", '~"_%"', '~"\\\\"', "~äss", "^ä", "^b", "0", '"0"', "true", "null", "<0", ">=0", "/^A/", "~red"]
)
terms = st.builds("{}:{}".format, places, tests) | st.sampled_from(
    ["tag.env:prod", "is:placeholder", "step.work:is:placeholder", "field_blank:a", "step.work:below_size_floor:2",
     "type:number", "step_absent:work", "step_runs_over:1:work", "duration_above:4", "step.work:error:OSError"]
)  # fmt: skip
expressions = st.recursive(
    terms,
    lambda inner: (
        st.builds("-({})".format, inner) | st.builds("({} {} {})".format, inner, st.sampled_from(["", "OR"]), inner)
    ),
    max_leaves=3,
)


def test_sql_and_python_agree_on_whole_expressions(project):
    seen = set()

    @settings(max_examples=15)
    @given(st.lists(records, min_size=8, max_size=12), st.lists(expressions, min_size=8, max_size=10))
    def check(sent, texts):
        with transaction.atomic():
            subjects = {}
            for item in store(project, [RecordFactory(**fields) for fields in sent]):
                record = item.record.load()
                subjects[item.pk] = Subject(record, ItemFacts(grade(record).steps, item.cost, item.duration_ms))
            for text in texts:
                expected = {pk: holds(parse(text), subject) for pk, subject in subjects.items()}
                assert divided(project, text) == expected, text
                seen.update(expected.values())
            transaction.set_rollback(True)

    check()
    assert seen == {True, False, None}


numbers = (
    st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0, 1, 10, -10, -1.5, 1.05])
)


@given(numbers, numbers, st.sampled_from(["<", "<=", ">", ">=", ""]))
def test_numbers_compare_as_numbers(value, bound, operator):
    one, other = Decimal(str(value)), Decimal(str(bound))
    expected = {"<": one < other, "<=": one <= other, ">": one > other, ">=": one >= other, "": one == other}[operator]

    assert parse(f"output:{operator}{bound}").matches(("", value)) is expected


def test_a_phrase_is_found_at_the_end_of_a_long_text_and_only_in_its_own_project(project):
    store(project, [RecordFactory(item_id="long", output="word " * 100_000 + "Sorry"), RecordFactory(output="fine")])
    store(ProjectFactory(), [RecordFactory(output="Sorry")])

    assert names(project, where="output:~sorry") == names(project, where="output:/Sorry$/") == ["long"]


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("output.sumary:x", 'Did you mean "output.summary"'),
        ("output.lines.amount:0", 'Did you mean "output.lines[].amount"'),
        ("field_blank:sumary", 'Did you mean "summary"'),
        ("step.prase:~x", 'Did you mean "parse"'),
        ("step_absent:prase", 'Did you mean "parse"'),
        ("step.parse.summary:x", "step.parse.total"),
        ("-input.lnag:de", 'Did you mean "input.lang"'),
        ("tag.enf:prod", 'Did you mean "env"'),
        ("output.by_id.99999:x", "has ever had"),
        ("output.only_theirs:1", "has ever had"),
    ],
)
def test_a_name_that_no_item_in_scope_has_had_is_refused(project, where, said):
    store(
        project, [RecordFactory(agent="ours", input={"lang": "de"}, steps=STEPS, output=OUTPUT, tags={"env": "prod"})]
    )
    store(project, [RecordFactory(agent="theirs", output={"only_theirs": 1})])

    with pytest.raises(Refused) as refusal:
        select(project, {"where": where, "agent": "ours"})

    assert said in refusal.value.message


def test_a_long_scan_is_answered_in_turns_and_takes_in_what_changes(project, monkeypatch):
    monkeypatch.setattr(scans, "SECONDS", -1)
    store(project, [RecordFactory(item_id=name, input=name, output="x") for name in ("refund 1", "other", "refund 2")])

    left = []
    for _ in range(2):
        with pytest.raises(Refused) as refusal:
            select(project, {"where": "input:~refund"})
        left.append(refusal.value.details["left"])

    assert left == [2, 1]
    assert names(project, where="input:~refund") == ["refund 1", "refund 2"]
    store(project, [RecordFactory(item_id="refund 3", input="refund", output="x")])
    assert len(names(project, where="input:~refund")) == 3


@pytest.mark.parametrize("run", [backfill_documents, lambda: call_command("backfill")])
def test_stored_items_are_unsearchable_until_the_backfill_which_changes_no_outcome(project, run):
    store(project, [RecordFactory(item_id=str(n), output=text) for n, text in enumerate(["I cannot help.", "Yes", ""])])
    SearchDocument.objects.all().delete()
    for shape in Shape.objects.all():
        Shape.objects.filter(pk=shape.pk).update(marks=None, digest=f"old{shape.pk}", reason="as it was")
    Item.objects.update(reason="as it was")
    Backfill.objects.create(below=10**9)

    for where in ("is:declines", "-is:declines", "-output:~help"):
        cohort = select(project, {"where": where})
        assert (cohort.items.count(), cohort.unsearchable_count) == (0, 3)
    assert any("still being made searchable" in note for note in explain(cohort, 0))

    run()

    assert names(project, where="is:declines output:~help") == ["0"]
    assert names(project, where="-is:declines") == ["1", "2"]
    assert set(Item.objects.values_list("reason", "steps__shape__reason")) == {("as it was", "as it was")}
    assert not Backfill.objects.exists()
