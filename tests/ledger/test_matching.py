from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.conditions import KINDS, Condition
from papayya.core.grading import grade
from papayya.ledger.matching import item_matches
from papayya.ledger.models import Item
from tests.factories import RecordFactory, store

values = st.recursive(
    st.sampled_from([None, "", "text", 0, False]),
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
CONDITIONS = [
    *(f"{name}:{path}" for name in ("field_missing", "field_blank") for path in ("a", "a.b", "[].a", "*", "never")),
    *(f"{name}:{n}" for name in ("below_size_floor", "above_size_ceiling", "below_count_floor") for n in (1, 4)),
    "verdict:conservation:field:a",
    "verdict:empty_none",
    "error:OSError",
    "error_category:timeout",
    "truncated",
]


def test_the_sql_form_of_every_condition_equals_its_test_on_facts(project):
    held = set()

    @settings(max_examples=25)
    @given(st.lists(st.lists(steps, max_size=3), min_size=5, max_size=15))
    def check(traces):
        with transaction.atomic():
            items = store(project, [RecordFactory(steps=trace) for trace in traces])
            facts = {item.pk: [f for f in grade(item.record.load()).steps if f.label == "work"] for item in items}
            for condition in map(Condition.parse, CONDITIONS):
                selected = Item.objects.filter(item_matches(items[0].agent_id, "work", condition))
                expected = {pk for pk, found in facts.items() if any(map(condition.holds, found))}
                assert set(selected.values_list("pk", flat=True)) == expected, condition
                held.update([condition.name] if expected else [])
            transaction.set_rollback(True)

    check()
    assert held == set(KINDS)
