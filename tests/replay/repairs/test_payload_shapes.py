import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.core.errors import Refused
from papayya.core.repair.addresses import parse, spell
from papayya.core.repair.given import read_schema
from papayya.core.repair.payload_shapes import checked, shape_of
from papayya.core.repair.samples import HEALTHY_FORMS, healthy_shape, sample, variants_needed
from tests.replay.repairs.support import faults, learned, payloads


def test_a_shape_has_types_formats_and_arrays_and_no_value():
    payload = {"at": "2026-08-01T10:00:00Z", "lines": [{"n": 1}, {"n": 2}], "one": [1.5], "none": [], "mail": "a@b.co"}

    assert shape_of(payload) == {
        "at": "string:date-time",
        "lines": [{"n": "integer"}, {"n": "integer"}],
        "mail": "string:email",
        "none": [],
        "one": ["number"],
    }


@pytest.mark.parametrize(
    "key",
    ["ada@example.com", "1234", "cus_GXGFh0AGsHyIOh", "U024BE7LH", "0b9f4c1e-7d2a-4e6b-9c3f-5a8d1e2f3b4c", "\x00"],
)
def test_a_key_that_is_data_is_collapsed(key):
    assert shape_of({"by": {key: {"plan": "team"}}}) == checked({"by": {key: {"plan": "string"}}})
    assert shape_of({"by": {key: {"plan": "team"}}}) == {"by": {"*": [{"plan": "string"}]}}


def test_a_table_and_a_declared_object_are_collapsed_whatever_their_keys():
    words = [first + second for first in "abcdefghijkl" for second in "mnopqrstuvwx"]

    assert shape_of(dict.fromkeys(words, 1)) == {"*": ["integer", "integer"]}
    assert shape_of({"seats": {"ada": 1}}, {parse("$.seats")}) == {"seats": {"*": ["integer"]}}


def test_a_rare_element_of_a_long_list_is_kept():
    common = [{"a": 1} | {key: 1 for bit, key in enumerate("bcde") if n >> bit & 1} for n in range(16)]

    assert {"b": "integer"} in shape_of([*common, {"b": 1}])


@pytest.mark.parametrize("shape", [{"name": "Ada"}, {"n": 3}, {"*": "Ada"}, [None]])
def test_a_payload_sent_in_place_of_a_shape_is_refused_without_being_repeated(shape):
    with pytest.raises(Refused) as refusal:
        checked(shape)

    assert refusal.value.code == "not_a_shape"
    assert "Ada" not in refusal.value.message


def test_learning_finds_what_is_optional_and_what_may_be_null():
    schema = learned({"id": 1, "note": "x", "tag": "a", "gone": None}, {"id": 2.5, "note": None, "gone": None})

    assert faults({"id": 3, "note": None, "new": True}, schema) == []
    assert faults({"id": 3, "note": "y", "gone": {"any": "thing"}}, schema) == []
    assert faults({"id": None, "tag": 1}, schema) == [
        "$.note: expected string or null, produced nothing",
        "$.id: expected number, produced null",
        "$.tag: expected string, produced number",
    ]


@given(st.lists(payloads, min_size=1, max_size=3))
def test_what_was_learned_allows_its_own_payloads_their_samples_and_its_controls(healthy):
    schema = learned(*healthy)
    samples = [sample(shape_of(payload)) for payload in healthy]
    controls = [sample(healthy_shape(schema, form)) for form in HEALTHY_FORMS]

    assert [line for payload in samples + controls for line in faults(payload, schema)] == []
    assert [shape_of(each) for each in samples] == [shape_of(payload) for payload in healthy]


def test_no_two_paths_agree_in_every_variant_and_none_is_constant():
    shape = shape_of({f"flag_{letter}": True for letter in "abcdefg"} | {"a": "x", "b": "y", "m": 1, "n": 1})
    variants = [sample(shape, variant) for variant in range(variants_needed(shape))]
    series = [json.dumps([variant[key] for variant in variants]) for key in shape]

    assert len(set(series)) == len(shape)
    assert all(len(set(json.loads(values))) > 1 for values in series)


def test_a_json_schema_is_read_with_its_references_and_alternatives():
    node = {"properties": {"id": {"type": "integer"}, "next": {"$ref": "#/$defs/node"}}, "required": ["id"]}
    extra = {"properties": {"state": {"anyOf": [{"enum": ["on"]}, {"type": "null"}]}}, "required": ["state"]}
    schema = read_schema({"$defs": {"node": node}, "allOf": [{"$ref": "#/$defs/node"}, extra]})

    assert faults({"id": 1, "state": None, "next": {}}, schema) == []
    assert faults({"id": 1.5, "state": 1}, schema) == [
        "$.id: expected integer, produced number",
        "$.state: expected string or null, produced number",
    ]
    assert read_schema(schema) == schema


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"id": "c_1"}, "would allow anything"),
        ({"type": "text"}, "not one of"),
        ({"$ref": "other.json"}, "another document"),
        ({"$ref": "#/nowhere"}, "not in it"),
        ({"properties": []}, "malformed"),
    ],
)
def test_a_bad_json_schema_says_what_is_wrong(document, words):
    with pytest.raises(Refused, match=words):
        read_schema(document)


@pytest.mark.parametrize("text", ["$", "$.a.b", "$[].a[0]", "$.users.*.plan", r"$.odd\.key\[\*", "$.$ref"])
def test_a_path_is_spelt_as_it_was_read(text):
    assert spell(parse(text)) == text
