import pytest

from papayya.core import jsontext
from papayya.core.grading import grade
from papayya.core.validation import clean_record
from tests.factories import RecordFactory

NAN = jsontext.tag_float(float("nan"))


def graded(output, **step):
    return grade(clean_record(RecordFactory(steps=[{"label": "work", "output": output, **step}])))


@pytest.mark.parametrize(
    ("output", "step", "reason"),
    [
        (None, {}, "empty_none"),
        (False, {}, "empty_false"),
        (" \n", {}, "empty_string"),
        ([], {}, "empty_sequence"),
        ({}, {}, "empty_dict"),
        (0, {}, ""),
        ({"summary": ""}, {}, ""),
        ([], {"contract": {"allow_empty": True}}, ""),
        ({"summary": ""}, {"contract": {"expect_fields": ["summary"]}}, "conservation:field:summary"),
        ({"n": 0, "sure": False}, {"contract": {"expect_fields": ["n", "sure"]}}, ""),
        ([{"id": 1}, {}], {"contract": {"expect_fields": ["id"]}}, "conservation:field:id"),
        ({"a": [{"b": 1}, {"b": None}]}, {"contract": {"expect_fields": ["a[].b"]}}, "conservation:field:a[].b"),
        ([1, 2], {"contract": {"expect_count": 3}}, "conservation:count_short"),
        ({"rows": [1, 2]}, {"contract": {"expect_count": 1}}, "conservation:count_over"),
        ([{"id": 1}, {"id": 1}], {"contract": {"expect_coverage": [1, 2]}}, "conservation:coverage"),
        ({"1": "a", "2": "b"}, {"contract": {"expect_coverage": [1, 2]}}, ""),
        ([0.0] * 8, {}, "degenerate_embedding"),
        ([[0.5] * 8, [0.5] * 7 + [NAN]], {}, "degenerate_embedding"),
        ([0] * 8, {}, ""),
        ("fine", {"checks": [{"name": "a"}, {"name": "b", "reason": "rude"}]}, "user:rude"),
        ("fine", {"checks": [{"name": "a", "error": "KeyError"}]}, ""),
        ("", {"llm": {"stop_reason": "length"}, "contract": {"expect_count": 1}}, "llm_stop_reason:length"),
        ([], {"contract": {"expect_count": 1}, "checks": [{"reason": "x"}]}, "conservation:count_short"),
        ({"id": "envelope"}, {"llm": {"answer": ""}}, "empty_string"),
        ({"id": "envelope"}, {"llm": {"answer": None, "stop_reason": "tool_call"}}, ""),
    ],
)
def test_the_first_matching_reason_wins(output, step, reason):
    result = graded(output, **step)
    assert (result.outcome, result.reason) == ("degraded" if reason else "ok", reason)


def test_only_an_exception_that_leaves_the_agent_fails_the_item():
    step = {"label": "fetch", "error": {"type": "TimeoutError"}}
    caught = grade(clean_record(RecordFactory(steps=[step])))
    escaped = grade(clean_record(RecordFactory(steps=[step], error={"type": "TimeoutError"})))

    assert (caught.outcome, caught.steps[0].outcome) == ("ok", "failed")
    assert (escaped.outcome, escaped.reason) == ("failed", "error:TimeoutError")


def test_content_that_was_not_captured_is_not_empty():
    result = grade(clean_record({"id": RecordFactory()["id"], "agent": "a", "steps": [{"label": "ask"}]}))
    assert (result.outcome, [step.size for step in result.steps]) == ("ok", [None, None])


def test_facts_collapse_data_keys_and_keep_the_worst_state():
    output = {
        "fields": {"1041": "x", "a@example.com": ""},
        "lines": [{"amount": 1, "sku": "a"}, {"sku": "b"}],
        "a.b": 1,
    }
    facts = graded(output).steps[0]

    assert facts.paths == {
        "fields": "filled",
        "lines": "filled",
        "a\\.b": "filled",
        "fields.*": "blank",
        "lines[].amount": "absent",
        "lines[].sku": "filled",
    }
    assert (facts.size, facts.count) == (5, 2)


def test_ten_thousand_keys_make_one_path():
    facts = graded({f"word{chr(0x4E00 + n)}": 1 for n in range(10_000)}).steps[0]
    assert (facts.paths, facts.partial) == ({"*": "filled"}, True)


def test_a_models_json_text_has_paths():
    assert graded('```json\n{"summary": ""}\n```', llm={"model": "m"}).steps[0].paths == {"summary": "blank"}
