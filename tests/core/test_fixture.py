import json

import pytest

from papayya.core.errors import Refused
from papayya.core.fixture import file_name, read_fixture
from recovery.cohorts.fixtures import fixtures_of
from tests.factories import make_item
from tests.replay.releases.support import preview_of

STEPS = [
    {"label": "fetch", "input": None, "output": {"n": 2**64}, "duration_ms": 1.25, "effect": True},
    {"label": "fetch", "error": {"type": "OSError", "message": "gone"}},
    {"label": "ask", "output": "", "llm": {"model": "m", "input_tokens": 3}, "contract": {"expect_count": 1}},
]


def pulled(project, **fields):
    item = make_item(project, **({"steps": STEPS, "created_at": "2026-08-01T00:00:00Z", "output": ""} | fields))
    return item, json.loads(json.dumps(next(fixtures_of(preview_of(project), [item.pk]))))


@pytest.mark.parametrize("fields", [{}, {"output": None}, {"error": "boom"}, {"input_loss": "lossy"}, {"extra": [1]}])
def test_a_fixture_holds_the_whole_record(project, fields):
    item, document = pulled(project, **fields)
    fixture = read_fixture(document)

    assert fixture.record == item.record.load()
    assert (fixture.outcome, fixture.reason) == (item.outcome, item.reason)


def test_a_lossy_input_is_not_offered_as_the_original(project):
    _, document = pulled(project, input_loss="lossy")
    assert (document["input"], document["input_source"]) == (None, "none")


def test_ours_is_a_superset_of_the_published_format(project, shared_data):
    theirs = json.loads((shared_data / "published-client" / "fixture-v2.json").read_text())
    _, ours = pulled(project)

    assert set(ours) - set(theirs) == {"papayya"}
    assert set(theirs) <= set(ours)
    assert all(set(step) == set(theirs["steps"][0]) for step in ours["steps"])
    assert read_fixture(theirs).reason == "conservation:field:summary"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"papayya_fixture_version": 3}, "newer Papayya"),
        ({"papayya": {"version": 3}}, "newer Papayya"),
        ({"papayya_fixture_version": None}, "not a fixture"),
        ({"steps": 7}, "damaged"),
    ],
)
def test_an_unreadable_fixture_says_why(project, change, words):
    with pytest.raises(Refused, match=words):
        read_fixture(pulled(project)[1] | change)


@pytest.mark.parametrize("item_id", ["../../etc/passwd", "CON", "-rf", "é" * 300, ".", None])
def test_file_names_are_safe(item_id):
    name = file_name(item_id, "45296ed2-3802-4060-a414-0c546eedeaaa")
    assert name.removesuffix(".json").replace("-", "").isalnum()
    assert (name.isascii(), name[0].isalnum(), len(name) < 100) == (True, True, True)
