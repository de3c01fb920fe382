from decimal import Decimal

import pytest

import papayya
from papayya.core import values
from papayya.core.errors import Refused
from papayya.ledger.models import AuditEntry
from replay.releases import controls
from replay.releases.results import delivery
from tests.factories import make_item
from tests.replay.releases.support import EMPTY, GOOD, bad_items, deploy, execute, preview_of, start


def names(api, **terms):
    return [result["item_id"] for result in api.get("/api/v1/results/", terms).json()["results"]]


def test_only_good_results_come_unless_others_are_asked_for(project, api):
    deploy(project)
    for name, before in [("recovered", EMPTY), ("still_not_ok", EMPTY), ("newly_broken", GOOD), ("still_ok", GOOD)]:
        make_item(project, item_id=name, **before)
    release = start(project, preview_of(project, outcome="any"))
    assert names(api) == []

    execute(lambda work: GOOD if work["item_id"] in ("recovered", "still_ok") else EMPTY)

    assert names(api) == names(api, release=str(release)[:8], agent="summarizer") == ["recovered", "still_ok"]
    assert names(api, verdict="newly_broken") == ["newly_broken"]
    assert api.get("/api/v1/results/", {"agent": "sumarizer"}).status_code == 400


def test_a_result_stays_until_it_is_acknowledged_once(project, api):
    deploy(project)
    source, _ = bad_items(project, 2)
    release = start(project)
    execute(GOOD)
    first, second = api.get("/api/v1/results/").json()["results"]

    answers = [api.post("/api/v1/results/acknowledge/", {"ids": [first["id"]]}).json() for _ in range(2)]

    assert [first[key] for key in ("source", "tenant", "verdict", "output")] == [
        str(source.uuid),
        "acme",
        "recovered",
        GOOD["output"],
    ]
    assert (answers, names(api)) == ([{"acknowledged": 1}, {"acknowledged": 0}], [second["item_id"]])
    assert api.get(f"/api/v1/releases/{release}/").json()["feed"] == {"not_applied": 1, "applied": 1, "superseded": 0}
    assert AuditEntry.objects.get(action="release.applied").detail == {"items": 1}


@pytest.mark.parametrize(("include", "waiting"), [(False, 0), (True, 1)])
def test_a_result_that_was_superseded_after_the_release_is_withheld(project, api, include, waiting):
    deploy(project)
    make_item(project, item_id="co_41", **EMPTY)
    release = start(project, include_superseded=include)
    execute(GOOD)

    make_item(project, item_id="co_41")

    assert len(names(api)) == waiting
    assert delivery.progress(release) == {"not_applied": waiting, "applied": 0, "superseded": 1 - waiting}


def test_a_result_comes_once_a_person_accepts_it(project, api):
    deploy(project)
    make_item(project, item_id="co_41")
    preview = preview_of(project, outcome="any")
    preview.symptom = {"flagged_output": "another"}
    preview.save()
    release = start(project, preview)
    execute(GOOD)
    assert names(api) == []

    controls.review(release, release.members.all(), accept=True, actor="tests")

    assert names(api) == ["co_41"]


@pytest.mark.usefixtures("cli")
def test_the_sdk_goes_on_where_a_crash_left_it(project, monkeypatch):
    monkeypatch.setattr("papayya.sdk.results.PAGE", 2)
    deploy(project)
    expected = [item.item_id for item in bad_items(project, 7)]
    start(project)
    execute({"output": values.encode({"total": Decimal("1.10")})[0]})
    table = []

    def apply(crash_at=None):
        for result in papayya.results(agent="summarizer"):
            if result.item_id == crash_at:
                raise ConnectionError
            table.append((result.item_id, result.output))
            result.acknowledge()

    with pytest.raises(ConnectionError):
        apply(crash_at=expected[3])
    apply()

    assert table == [(name, {"total": Decimal("1.10")}) for name in expected]
    assert list(papayya.results()) == []


@pytest.mark.usefixtures("cli")
def test_an_output_that_is_not_the_original_cannot_be_written_back(project):
    deploy(project)
    bad_items(project, 1)
    start(project)
    execute({"steps": [{"label": "output", "output": "[email]", "output_loss": "redacted"}]})

    [result] = papayya.results()

    assert result.output_problem == "redacted"
    with pytest.raises(Refused, match="must not be written back"):
        result.output  # noqa: B018
    result.acknowledge()
    assert list(papayya.results()) == []
