"""The vocabulary's guard, and the child's limits, which are tried with programs that the vocabulary cannot spell."""

import json

import pytest

from papayya.core.errors import Refused
from papayya.core.repair.vocabulary import compiled, operations_of
from replay.repairs import sandbox


def outcomes(body, payloads=("0",), **limits):
    program = f"function adapt(operations, payload) {{ {body} }}"
    found = sandbox.run("[]", payloads, program=program, limits=sandbox.Limits(**limits))
    return [outcome.error or json.loads(outcome.text) for outcome in found]


@pytest.mark.parametrize(
    "names", ["std, os, require, process, fetch, setTimeout, console", "Date, performance, crypto, Math.random"]
)
def test_there_is_no_host_clock_or_chance(names):
    types = ", ".join(f"typeof {name}" for name in names.split(", "))

    assert outcomes(f"return JSON.stringify([...new Set([{types}])])") == [["undefined"]]


def test_each_payload_has_a_fresh_interpreter():
    assert outcomes("globalThis.n = (globalThis.n ?? 0) + 1; return String(n)", ["0"] * 3) == [1, 1, 1]


@pytest.mark.parametrize(
    ("body", "limits", "error"),
    [
        ("for (;;);", {"seconds": 0.05}, "time_limit"),
        ("for (;;);", {"seconds": 600, "kill_seconds": 1}, "time_limit"),
        ("const a = []; for (;;) a.push('x'.repeat(1e5) + a.length);", {"memory_bytes": 4_000_000}, "memory_limit"),
        ("return JSON.stringify('x'.repeat(200));", {"output_bytes": 100}, "output_limit"),
        ("throw new Error('no');", {}, "adapter_error"),
    ],
    ids=["interrupted", "killed", "memory", "output", "thrown"],
)
def test_a_limit_costs_only_its_own_payload(body, limits, error):
    assert outcomes(f"if (JSON.parse(payload) == 2) {{ {body} }} return payload", ["1", "2", "3"], **limits) == [
        1,
        error,
        3,
    ]


def test_a_candidate_that_doubles_for_ever_ends_in_errors():
    doubling = [{"op": "copy", "from": one, "to": f"{other}.k{n}"} for n in range(40) for one, other in ("ab", "ba")]
    limits = sandbox.Limits(seconds=0.05)

    found = sandbox.run(compiled(operations_of(doubling)), ['{"a": {}, "b": {}}'] * 7, limits=limits)

    assert [outcome.error for outcome in found] == ["time_limit"] * 5 + ["not_run"] * 2


@pytest.mark.parametrize(
    "candidate",
    [
        "payload => payload",
        {"source": "payload => payload"},
        {"vocabulary": 2, "operations": []},
        [{"op": "eval", "code": "1"}],
        [{"op": "drop", "path": "a", "when": "true"}],
        [{"op": "drop", "path": "a", "from": "b"}],
        [{"op": "drop", "path": "$"}],
        [{"op": "drop", "path": "a[?(@.b)]"}],
        [{"op": "drop", "path": ["a"]}],
        [{"op": "cast", "path": "a", "to": "function"}],
        [{"op": "move", "from": "a[].b", "to": "c"}],
        [{"op": "copy", "from": "a", "to": "a.b"}],
        [{"op": "map", "path": "a", "values": [[{}, 1]]}],
        [{"op": "wrap", "path": "a", "key": 1}],
        [{"op": "drop", "path": "a"}] * 1001,
    ],
    ids=range(15),
)
def test_anything_outside_the_vocabulary_is_unsafe(candidate):
    with pytest.raises(Refused) as refusal:
        operations_of(candidate)

    assert refusal.value.code == "unsafe_repair"
