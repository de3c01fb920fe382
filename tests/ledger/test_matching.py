import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.conditions import KINDS, Condition, Example, kinds
from papayya.core.facts import ItemFacts
from papayya.core.grading import grade
from papayya.ledger.matching import item_matches
from papayya.ledger.models import Item
from papayya.ledger.recording import shapes
from tests.factories import RecordFactory, store

values = st.recursive(
    st.sampled_from([None, "", "text", "N/A", 0, False]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "12345"]), inner),
    max_leaves=6,
)
steps = st.fixed_dictionaries(
    {"label": st.sampled_from(["work", "other"])},
    optional={
        "output": values,
        "llm": st.just({"stop_reason": "length"}),
        "contract": st.just({"expect_fields": ["a"]}),
        "error": st.just({"type": "OSError", "category": "timeout"}),
    },
)
PATHS = ["a", "a.b", "[].a", "*", "never"]


def conditions_for(items):
    """What each registered kind would consider for these items, so that a new kind is covered with no entry here."""
    facts = [step for item in items for step in item.steps]
    examples = [Example(facts, PATHS, dict.fromkeys(KINDS, threshold), peers=items) for threshold in (1, 4)]
    examples += [Example((), item=item, peers=items) for item in items]
    return {condition for kind in KINDS.values() for example in examples for condition in kind.candidates(example)}


@pytest.mark.parametrize("most_shapes", [shapes.MOST_SHAPES, 2])
def test_the_sql_form_of_every_condition_equals_its_test_on_facts(project, monkeypatch, most_shapes):
    monkeypatch.setattr(shapes, "MOST_SHAPES", most_shapes)
    held = set()
    extreme = [{"label": "work", "llm": {"model": "gpt-4o", "input_tokens": 9_000, "output_tokens": 9}}] * 7
    ordinary = [{"label": "work", "llm": {"model": "gpt-4o", "input_tokens": 9, "output_tokens": 9}}]

    @settings(max_examples=15)
    @given(st.lists(st.lists(steps, max_size=3), min_size=5, max_size=15))
    def check(traces):
        with transaction.atomic():
            sent = [RecordFactory(steps=t, duration_ms=10 ** len(t)) for t in (*traces, ordinary, ordinary, extreme)]
            items = store(project, sent)
            facts = {item.pk: ItemFacts(grade(item.record.load()).steps, item.cost, item.duration_ms) for item in items}
            for condition in conditions_for(list(facts.values())):
                assert Condition.parse(str(condition)) == condition
                selected = Item.objects.filter(item_matches(items[0].agent_id, "work", condition))
                expected = {pk for pk, item in facts.items() if condition.holds_in(item, "work")}
                assert set(selected.values_list("pk", flat=True)) == expected, condition
                held.update([condition.name] if expected else [])
            transaction.set_rollback(True)

    check()
    assert held == set(KINDS), "No generated step meets this kind. Add one that does to `steps`."


def test_each_kind_has_its_own_order_and_the_released_ones_keep_theirs():
    released = "truncated verdict error error_category field_blank field_missing"
    released += " below_size_floor above_size_ceiling below_count_floor"  # baselines store their series in this order

    assert [kind.name for kind in kinds(Condition)][:9] == released.split()
    assert len({kind.order for kind in KINDS.values()}) == len(KINDS)
