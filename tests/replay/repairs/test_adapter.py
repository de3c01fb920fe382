import copy
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import papayya
from papayya.core.repair.adapters import adapter_text
from tests.replay.repairs.support import HEALTHY, RENAMED, REPAIR


@pytest.fixture
def write(tmp_path):
    def write(operations):
        (path := tmp_path / "ats.adapter.json").write_text(
            adapter_text(operations, integration="a", proposal="p", dataset="d")
        )
        return path

    return write


def test_untouched_and_moved_values_are_exact(write):
    odd = {"z": [2**53 + 1, -(2**70), 1.0, -0.0, 1e22, 1e-7], "9": "\x00\ud83d é", "1": None, "__proto__": {"a": 1}}
    foreign = {"nan": float("inf"), "money": Decimal("1.10"), "pair": (1, 2), "by": {1: 2}}
    payload = {"odd": odd, "foreign": foreign, "candidate": {"full_name": [2**64 + 1, 2.0], "salary": 2**64 + 1}}
    before = copy.deepcopy(payload)

    repaired = papayya.adapter(write(REPAIR))(payload)

    assert json.dumps(repaired["odd"]) == json.dumps(odd)
    assert repr(repaired["foreign"]) == repr(foreign)
    assert (
        json.dumps(repaired["candidate"]) == '{"salary": "18446744073709551617", "name": [18446744073709551617, 2.0]}'
    )
    assert payload == before


def test_a_healthy_payload_comes_back_itself_on_any_thread(write):
    repair = papayya.adapter(write(REPAIR))

    with ThreadPoolExecutor(4) as pool:
        repaired = list(pool.map(repair, [RENAMED] * 40))

    assert repaired == [{"id": "c_2", "candidate": {"name": "Bo", "salary": "80000"}}] * 40
    assert repair(HEALTHY) is HEALTHY


@pytest.mark.parametrize(
    ("operation", "before", "after"),
    [
        ({"op": "rename", "from": "a", "to": "b"}, {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        ({"op": "move", "from": "a", "to": "b.c"}, {"a": 1, "b": None}, {"a": 1, "b": None}),
        ({"op": "move", "from": "a", "to": "__proto__.c"}, {"a": 1}, {"__proto__": {"c": 1}}),
        ({"op": "copy", "from": "constructor", "to": "b"}, {}, {}),
        ({"op": "cast", "path": "$[]", "to": "integer"}, ["7", 2.0, "1.5", "007", None], [7, 2, "1.5", "007", None]),
        ({"op": "cast", "path": "$[]", "to": "boolean"}, ["true", 0, "no", 2], [True, False, "no", 2]),
        ({"op": "wrap", "path": "$[]"}, [1, [1], None], [[1], [1], None]),
        ({"op": "unwrap", "path": "$[]"}, [[1], [1, 2], []], [1, [1, 2], []]),
        ({"op": "default", "path": "$[].a", "value": [0]}, [{}, {"a": None}, 1], [{"a": [0]}, {"a": None}, 1]),
        ({"op": "map", "path": "*", "values": {"1": "one"}}, {"a": "1", "b": 1}, {"a": "one", "b": 1}),
        ({"op": "drop", "path": "$[].a"}, [{"a": 1, "b": 2}, {}], [{"b": 2}, {}]),
    ],
)
def test_each_operation_leaves_alone_what_it_does_not_fit(write, operation, before, after):
    assert json.dumps(papayya.adapter(write([operation]))(before)) == json.dumps(after)


def test_a_file_that_was_edited_after_approval_is_refused(write):
    path = write(REPAIR)
    path.write_text(path.read_text().replace("salary", "bonus"))

    with pytest.raises(ValueError, match="were changed after approval"):
        papayya.adapter(path)


def test_a_missing_quickjs_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)

    with pytest.raises(ImportError, match="pip install quickjs-ng"):
        papayya.adapter(write(REPAIR))
