import pytest

from tests.surface.listing import breaks, current, released


def test_everything_released_is_still_there():
    assert not "\n".join(breaks(released(), current()))


@pytest.mark.parametrize(
    ("had", "has", "said"),
    [
        ("1=a! b", "1=a! b c", []),
        ("1=a! b!", "1=a 2=b!", []),
        ("1=a! b", "1=a!", ["f lost b"]),
        ("1=a 2=b", "1=b 2=a", ["f lost 1=a", "f lost 2=b"]),
        ("a", "a! b!", ["f now requires a", "f now requires b"]),
    ],
)
def test_adding_is_free_but_removing_and_requiring_are_not(had, has, said):
    assert list(breaks({"f": set(had.split())}, {"f": set(has.split()), "g": {"a!"}})) == said


@pytest.mark.parametrize("thing", ["python gone()", "url /api/v1/gone/", "url /admin/ledger/item/a.b/gone/"])
def test_a_missing_thing_is_named_even_where_a_catch_all_would_answer(thing):
    assert list(breaks({thing: set()}, {})) == [f"{thing} is gone"]
