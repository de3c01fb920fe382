"""What Papayya derives from two shapes, and what its fixtures let through."""

import json

import pytest
from hypothesis import given

from papayya.core.repair.choices import updated
from tests.replay.repairs.support import Trial, faults, learned, payloads, run

RESTORED = {
    "rename": ({"first_name": "a", "last_name": "b"}, {"firstName": "a", "lastName": "b"}),
    "rename by fields": ({"author": {"id": 1, "login": "a"}}, {"writer": {"id": 1, "login": "a"}}),
    "rename by elements": ({"lines": [{"sku": "a", "n": 1}]}, {"entries": [{"sku": "a", "n": 1}]}),
    "rename by format": ({"email": "a@b.co", "site": "https://b.co"}, {"contact": "a@b.co", "site": "https://b.co"}),
    "rename a link": ({"site": "https://b.co"}, {"homepage": "https://b.co"}),
    "rename and cast": ({"user_id": "7"}, {"userId": 7}),
    "cast": ({"n": 12.5, "on": True, "id": "18446744073709551617"}, {"n": "12.5", "on": "true", "id": 2**64 + 1}),
    "nest": ({"email": "a@b.co", "n": 1}, {"contact": {"email": "a@b.co"}, "n": 1}),
    "flatten": ({"address": {"city": "a", "zip": "b"}}, {"address_city": "a", "address_zip": "b"}),
    "wrap in a list": ({"tags": ["a"]}, {"tag": "a"}),
    "wrap in an object": ({"price": {"amount": 5}}, {"price": 5}),
    "unwrap a list": ({"owner": "a"}, {"owner": ["a"]}),
    "unwrap an object": ({"salary": 5, "currency": "a"}, {"salary": {"amount": 5, "currency": "a"}}),
    "unwrap elements": ({"labels": ["a", "b"]}, {"labels": [{"name": "a", "id": 1}, {"name": "b", "id": 2}]}),
    "envelope": ({"id": 1, "name": "a"}, {"data": {"id": 1, "name": "a"}, "meta": {}}),
    "list in an envelope": ([{"id": 1}], {"results": [{"id": 1}], "next": None}),
    "payload in a list": ({"id": 1}, [{"id": 1}]),
    "in lists": ({"lines": [{"sku": "a", "price": 1}] * 2}, {"items": [{"sku": "a", "unit_price": 1}] * 2}),
    "under data keys": ({"by": {"a@b.co": {"plan": "a"}}}, {"by": {"a@b.co": {"plan_name": "a"}}}),
    "to the first element": ({"ends": 5}, {"items": [{"id": 1, "ends": 5}]}),
    "one for a list": ({"items": [{"id": 1}]}, {"items": {"id": 1}}),
    "out of the elements": ({"lines": [{"currency": "a"}] * 2}, {"currency": "a", "lines": [{}, {}]}),
    "a field that existed": ({"account_balance": 5, "balance": 5}, {"balance": 5}),
    "left null": ({"title": "a"}, {"title": None, "title_text": "a"}),
}


@pytest.mark.parametrize(("healthy", "failing"), RESTORED.values(), ids=RESTORED)
def test_the_derived_repair_passes_and_restores_the_real_values(healthy, failing):
    trial = Trial(healthy, failing)

    assert (trial.unresolved, trial.mismatches(), trial.report()["passed"]) == ({}, [], True)
    assert not trial.report([])["passed"]
    repaired = run(trial.derived, failing)
    assert (repaired if type(healthy) is list else {key: repaired[key] for key in healthy}) == healthy
    assert run(trial.derived, healthy) == healthy


UNRESOLVED = {
    "two sources": ({"name": "a"}, {"first_name": "a", "last_name": "b"}, {"$.name": ["$.first_name", "$.last_name"]}),
    "two targets": ({"low": 1, "high": 2}, {"bound": 1}, {"$.high": ["$.bound"], "$.low": ["$.bound"]}),
    "another unit": ({"amount": 1}, {"amount_cents": 100}, {"$.amount": ["$.amount_cents"]}),
    "perhaps inverted": ({"enabled": True}, {"disabled": False}, {"$.enabled": ["$.disabled"]}),
    "one of many": ({"ends": 1}, {"items": [{"ends": 1}, {"ends": 2}]}, {"$.ends": ["$.items[0].ends"]}),
    "someone else's id": ({"id": 1, "n": "a"}, {"n": "a", "owner": {"id": 2}}, {"$.id": ["$.owner.id"]}),
    "another format": ({"email": "a@b.co"}, {"locale": "en"}, {"$.email": ["$.locale"]}),
    "an unrelated id": ({"summary": "a"}, {"trace_id": "b"}, {"$.summary": ["$.trace_id"]}),
    "an error in its place": ({"id": 1, "summary": "a"}, {"id": 1, "error": "a"}, {"$.summary": ["$.error"]}),
    "its error": ({"summary": "a"}, {"summary_error": "a"}, {"$.summary": ["$.summary_error"]}),
    "an error inside it": ({"summary": "a"}, {"summary": {"error": "a"}}, {"$.summary": ["$.summary.error"]}),
    "any number": ({"created": 1}, {"discount": 1}, {"$.created": ["$.discount"]}),
    "any time": ({"created": "2026-08-01"}, {"expires": "2026-08-01"}, {"$.created": ["$.expires"]}),
    "the other end": ({"max_price": 1}, {"min_price": 1}, {"$.max_price": ["$.min_price"]}),
    "another of its kind": (
        {"support_email": "a@b.co"},
        {"billing_email": "a@b.co"},
        {"$.support_email": ["$.billing_email"]},
    ),
    "gone": ({"id": 1, "email": "a@b.co"}, {"id": 1}, {"$.email": []}),
    "not its own id": ({"id": 1, "customer_id": 2}, {"id": 1}, {"$.customer_id": []}),
    "a time as a number": ({"at": "2026-08-01T10:00:00Z"}, {"at": 1785578400}, {"$.at": []}),
    "text as a number": ({"n": 1}, {"n": "many"}, {"$.n": []}),
}


@pytest.mark.parametrize(("healthy", "failing", "unresolved"), UNRESOLVED.values(), ids=UNRESOLVED)
def test_what_is_ambiguous_or_gone_is_said_and_not_guessed(healthy, failing, unresolved):
    trial = Trial(healthy, failing)

    assert (trial.unresolved, trial.derived, trial.report()["passed"]) == (unresolved, [], False)


def test_a_choice_settles_it_and_the_other_source_then_fails():
    trial = Trial({"name": "a"}, {"first_name": "a", "last_name": "b"}, updated({}, {"name": "last_name"}))

    assert trial.report()["passed"]
    assert trial.mismatches([{"op": "move", "from": "first_name", "to": "name"}]) == [
        "$.name: expected its source's string, produced another"
    ]


def test_a_table_of_values_is_proved_pair_by_pair():
    table = [[True, "open"], [False, "closed"]]
    trial = Trial({"state": "open"}, {"active": True}, updated({}, {"state": {"from": "active", "values": table}}))
    move, _ = trial.derived

    assert trial.report()["passed"]
    assert run(trial.derived, {"active": False}) == {"state": "closed"}
    assert not trial.report([move, {"op": "map", "path": "state", "values": table[:1]}])["passed"]
    wider = trial.report([move, {"op": "map", "path": "state", "values": [*table, ["open", "closed"]]}])
    assert (wider["passed"], wider["counts"]["pass"], len(wider["unproven"])) == (False, 1, 1)


def test_two_generations_of_a_name_are_both_repaired():
    trial = Trial({"id": 1, "name": "a"}, ({"id": 1, "full_name": "a"}, {"id": 1, "fullName": "a"}))

    assert (trial.report()["counts"]["pass"], len(trial.derived)) == (2, 2)


def test_an_optional_field_follows_its_name_and_one_that_was_only_null_may_go():
    healthy = ({"user_id": 1, "nick_name": "a", "fax": None}, {"user_id": 1, "fax": None})
    trial = Trial(healthy, {"userId": 1, "nickName": "a"})

    assert run(trial.derived, {"userId": 1, "nickName": "a"}) == {"user_id": 1, "nick_name": "a"}
    assert trial.report()["passed"]
    assert trial.report([*trial.derived, {"op": "default", "path": "fax", "value": None}])["passed"]


def with_phone(failing, **options):
    """`phone` is optional, and `n` has become text."""
    failing = failing if type(failing) is tuple else (failing,)
    return Trial(({"n": 1, "phone": "a"}, {"n": 1}), tuple({"n": "1"} | each for each in failing), **options)


def test_an_optional_field_follows_a_similar_name_and_a_repair_without_it_fails():
    trial = with_phone(({"phone_number": "a"}, {}))

    assert run(trial.derived, {"n": "1", "phone_number": "a"}) == {"n": 1, "phone": "a"}
    assert trial.report()["passed"]
    assert [result["outcome"] for result in trial.report(trial.derived[:1])["results"]] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("failing", "source"),
    [
        (({"mobile": "a"}, {}), "$.mobile"),
        (({"contact": {"phone": "a"}}, {}), "$.contact.phone"),
        (({"phone_number": "a"}, {"phone": "a"}), "$.phone_number"),
    ],
)
def test_an_optional_field_that_may_have_been_renamed_passes_only_once_someone_has_said(failing, source):
    asked, chosen = with_phone(failing), with_phone(failing, choices=updated({}, {"phone": source}))

    assert asked.unresolved == {"$.phone": [source]}
    assert [result["outcome"] for result in asked.report()["results"]] == ["fail", "pass"]
    assert run(chosen.derived, failing[0])["phone"] == "a"
    assert chosen.report()["passed"]
    assert with_phone(failing, optional=["$.phone"]).report()["passed"]


@pytest.mark.parametrize(
    "failing", [{}, {"verified": True}, {"mobile": None}, ({"phone": "a", "fax": "a"}, {"fax": "a"})]
)
def test_a_new_field_that_cannot_be_the_optional_one_raises_no_question(failing):
    trial = with_phone(failing)

    assert (trial.unresolved, len(trial.derived), trial.report()["passed"]) == ({}, 1, True)


def test_a_new_field_that_restores_a_required_one_is_not_also_an_optional_ones():
    trial = Trial(({"name": "a", "note": "a"}, {"name": "a"}), {"full_name": "a"})

    assert (trial.unresolved, trial.report()["passed"]) == ({}, True)


def test_a_json_schema_may_supply_a_default_and_forbid_a_new_field():
    schema = {"properties": {"tier": {"type": "string", "default": "free"}}, "required": ["tier"]}
    trial = Trial((), {"seats": []}, schema=schema | {"additionalProperties": False})

    assert run(trial.derived, {"seats": []}) == {"tier": "free"}
    assert trial.report()["passed"]


@pytest.mark.parametrize("value", ["text", 1, True, []])
def test_a_swap_fails(value):
    trial = Trial(dict.fromkeys(("a_b", "c_d", "e_f"), value), dict.fromkeys(("aB", "cD", "eF"), value))
    swapped = [{"op": "move", "from": old, "to": new} for old, new in (("aB", "e_f"), ("cD", "c_d"), ("eF", "a_b"))]

    assert trial.report()["passed"]
    assert {line.partition(":")[0].partition("[")[0] for line in trial.mismatches(swapped)} == {"$.a_b", "$.e_f"}


@pytest.mark.parametrize("value", ["text", 1, True, None, []])
def test_a_constant_fails_even_when_it_is_copied_from_the_dataset(value):
    trial = Trial(({"a_b": value}, {"a_b": "text" if value is None else value}), {"aB": value})
    constant = {"op": "default", "path": "a_b", "value": trial.content["cases"][0]["expected"]["a_b"]}

    assert trial.report()["passed"]
    assert not trial.report([constant])["results"][0]["passed"]


def test_a_path_with_no_source_fails_whatever_fills_it():
    trial = Trial({"id": "a", "email": "b"}, {"id": "a"})

    for filler in ({"op": "default", "path": "email", "value": ""}, {"op": "copy", "from": "id", "to": "email"}):
        assert trial.mismatches([filler]) == [
            "$.email: expected string from an observed path, produced a value with no source"
        ]


def test_a_copy_passes_as_well_as_a_move():
    assert Trial({"a_b": 1}, {"aB": 1}).report([{"op": "copy", "from": "aB", "to": "a_b"}])["passed"]


def test_a_repair_that_changes_healthy_payloads_fails_though_its_fixtures_pass():
    trial = Trial(({"a_b": 1, "note": "x"}, {"a_b": 1}), {"aB": 1, "note": "x"})

    report = trial.report([*trial.derived, {"op": "default", "path": "note", "value": ""}])

    assert (report["passed"], report["counts"]["pass"]) == (False, 1)
    assert {line for c in report["controls"] for line in c["mismatches"]} == {
        "$.note: expected nothing, produced string"
    }


def test_a_mismatch_names_its_path():
    assert Trial({"candidate": {"salary": "9"}}, {"candidate": {"salary": 9}}).mismatches([]) == [
        "$.candidate.salary: expected string, produced number"
    ]


@given(payloads, payloads, payloads)
def test_quickjs_and_the_expected_results_agree_on_any_two_shapes(healthy, other, failing):
    trial = Trial((healthy, other), failing)
    report = trial.report()

    gaps = {at for case in trial.content["cases"] for at in case["gaps"] | case["doubts"]}
    assert {line.partition(": expected")[0] for line in trial.mismatches()} <= gaps
    assert report["unproven"] == []
    assert not gaps or trial.unresolved


def stripe(shared_data, name):
    folder = shared_data / "payloads" / "stripe"
    before, after = (json.loads((folder / f"{name}.{when}.json").read_text()) for when in ("before", "after"))
    return Trial(before, after), after


def test_stripes_api_changes(shared_data):
    customer, after = stripe(shared_data, "customer")
    assert run(customer.derived, after | {"balance": 7})["account_balance"] == 7
    assert set(customer.unresolved) == {f"$.{name}.total_count" for name in ("sources", "subscriptions", "tax_ids")}

    subscription, after = stripe(shared_data, "subscription")
    assert run(subscription.derived, after)["current_period_end"] == after["items"]["data"][0]["current_period_end"]
    assert subscription.report()["passed"]

    intent, _ = stripe(shared_data, "payment_intent")
    assert (intent.unresolved, intent.derived) == ({"$.charges": []}, [])


def test_githubs_variation_is_learned(shared_data):
    events = [json.loads(file.read_text()) for file in sorted((shared_data / "payloads" / "github-issues").iterdir())]

    schema = learned(*events)

    assert [line for event in events for line in faults(event, schema)] == []
    assert any(faults(event, learned(events[0])) for event in events)
