import enum
import json
import math
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.core import jsontext, limits, paths
from papayya.core.errors import Refused
from papayya.core.jsontext import TAG
from papayya.core.values import decode, encode, plain


class Colour(enum.StrEnum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int = 0


@dataclass(frozen=True, slots=True)
class Line:
    amount: Decimal
    tags: list = field(default_factory=list)


class Score(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")
    score: float = pydantic.Field(alias="Score")
    history: list[float] = []
    note: str | None = None
    line: Line | None = None


class Names(pydantic.RootModel[list[str]]):
    pass


def through_json(value):
    encoded, loss = encode(value)
    assert loss is None
    return decode(json.loads(json.dumps(encoded, allow_nan=False)), globals())


EXACT = [
    {(1, 2), (3, 4)},
    frozenset({"a"}),
    {1: "int", "1": "text", (1, 2): "tuple", None: "none"},
    Decimal("1.10"),
    Fraction(1, 3),
    1 + 2j,
    datetime(2026, 8, 1, 12, tzinfo=UTC),
    datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
    date(2026, 8, 1),
    time(12, 30),
    timedelta(days=-1, microseconds=1),
    UUID(int=7),
    b"\x00\xff",
    bytearray(b"a"),
    Path("a/b.txt"),
    [2**53 + 1, 2**64, 2**64 + 1, 1.0, -0.0, True],
    ["\x00", "\\u0000", "half \ud83d", {"\x00": 1}],
    [math.inf, -math.inf, math.nan],
    {TAG: "tuple", "value": [1]},
    {TAG: "lossy", "value": 1, f"{TAG}'": 2, "keys": {}},
    OrderedDict(b=1, a=2),
    Counter("aab"),
    defaultdict(list, a=[1]),
    deque([1], maxlen=3),
    SimpleNamespace(a=(1,)),
    Colour.RED,
    Point(1, 2),
    Line(Decimal("2.50"), [Colour.RED]),
    Score(Score=math.nan, history=[math.inf], line=Line(Decimal(1)), extra=(1,)),
    Names(["a"]),
]


@pytest.mark.parametrize("value", EXACT, ids=lambda value: type(value).__name__)
def test_a_value_comes_back_exactly(value):
    back = through_json(value)
    assert type(back) is type(value)
    assert back == value if isinstance(value, set) else repr(back) == repr(value)


hashables = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text("a\x00\ud83d1", max_size=2)
    | st.binary()
    | st.sampled_from([TAG, "value", "keys"]),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)


@given(
    st.recursive(
        hashables,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(hashables, inner, max_size=3),
        max_leaves=5,
    )
)
def test_any_nesting_of_builtin_values_comes_back(value):
    assert through_json(value) == value


def test_an_integer_too_long_to_print_comes_back():
    assert through_json([10**5000]) == [10**5000]


def test_a_model_remembers_which_fields_were_given():
    assert through_json(Score(Score=1)).model_dump(exclude_unset=True) == {"score": 1}


def test_arrays_come_back_with_their_type_and_shape():
    numpy = pytest.importorskip("numpy")
    array, number = through_json([numpy.zeros((2, 0), dtype="float32"), numpy.float32(0.1)])
    assert (array.shape, array.dtype, number, type(number)) == ((2, 0), "float32", numpy.float32(0.1), numpy.float32)


def test_facts_see_the_fields_of_a_model_and_of_a_dict_that_holds_the_tag():
    found, _ = paths.paths_of(encode(Score(Score=1, note=""))[0])
    assert found == {"score": "filled", "note": "blank", "history": "blank"}
    assert paths.state_at(encode({TAG: "x", "value": "", "summary": "s"})[0], "summary") == "filled"


def cycle():
    value = {"name": "loop"}
    value["self"] = value
    return value


class Text(str):
    pass


@pytest.mark.parametrize("make", [cycle, threading.Lock, lambda: Text("a"), lambda: [len], lambda: (n for n in "a")])
def test_what_cannot_be_rebuilt_is_marked_and_never_passes_for_the_original(make):
    encoded, loss = encode(make())
    assert loss == "lossy"
    with pytest.raises(Refused, match="cannot stand for the original"):
        decode(encoded)


def test_an_open_file_is_not_read(tmp_path):
    (tmp_path / "a").write_text("content")
    with open(tmp_path / "a") as file:
        assert encode(file)[1] == "lossy"
        assert file.read() == "content"


def test_an_unknown_object_shows_its_data_but_no_secret_and_its_repr_is_not_called():
    class Client:
        def __init__(self):
            self.author, self.max_tokens, self.api_key, self.token, self._own = "a", 5, "sk-1", "sk-2", "sk-3"

        def __repr__(self):
            raise SystemExit("this would have run a query")

    assert plain(encode(Client())[0]) == {"author": "a", "max_tokens": 5}


def test_a_part_that_appears_twice_is_not_a_cycle():
    part = [1]
    assert through_json([part, part]) == [[1], [1]]


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: (v,), lambda v: {1: v}, lambda v: Score(Score=1, more=v)])
def test_nesting_past_the_limit_is_cut_to_what_the_server_takes(wrap):
    value = 1
    for _ in range(400):
        value = wrap(value)
    encoded, loss = encode(value)
    assert loss == "cut"
    jsontext.check_depth(encoded, limits.VALUE_DEPTH)


def test_shared_parts_that_multiply_without_end_are_cut():
    value = ["x"] * 1000
    for _ in range(30):
        value = [value] * 100
    assert encode(value)[1] == "cut"


def test_decoding_imports_nothing_and_calls_nothing_that_a_file_names():
    with pytest.raises(Refused, match="not loaded"):
        decode({TAG: "dataclass", "class": "this:Anything", "value": {}})
    with pytest.raises(Refused, match="no longer the kind of class"):
        decode({TAG: "enum", "class": "threading:Thread", "value": None})


def test_a_field_gained_since_the_recording_gets_its_default():
    assert decode({TAG: "dataclass", "class": "moved:Line", "value": {"amount": 1}}, globals()) == Line(1, [])
