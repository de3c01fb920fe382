import json

import pytest

from papayya.ledger import quota
from papayya.ledger.models import Item
from replay.releases import controls
from replay.releases.admission.options import Options
from replay.releases.admission.planning import Plan
from replay.releases.again import preview_again
from replay.releases.superseding import superseded
from tests.factories import make_item, make_items
from tests.replay.releases.support import EMPTY, GOOD, deploy, execute, preview_of, start

MONDAY, TUESDAY, WEDNESDAY = (f"2026-03-0{day}T09:00:00Z" for day in (2, 3, 4))


def skipped(project):
    return Plan.of(preview_of(project, agent="summarizer", tenant="acme"), Options(latest=True)).skipped()["superseded"]


@pytest.mark.parametrize(
    ("other", "count"),
    [
        ({}, 1),
        ({"created_at": TUESDAY}, 1),  # at the same moment, the one that arrived later
        ({"created_at": MONDAY}, 0),  # it only arrived later
        (EMPTY, 0),
        ({"partition_key": "globex"}, 0),
        ({"agent": "tagger"}, 0),
        ({"item_id": "other"}, 0),
    ],
)
def test_only_a_later_ok_item_of_the_same_name_supersedes(project, other, count):
    deploy(project)
    make_item(project, item_id="co_41", created_at=TUESDAY, **EMPTY)
    make_item(project, **{"item_id": "co_41", "created_at": WEDNESDAY} | other)

    assert skipped(project) == count


def test_items_with_no_name_supersede_nothing(project):
    deploy(project)
    make_item(project, item_id=None, created_at=MONDAY, **EMPTY)
    make_item(project, item_id=None, created_at=TUESDAY)

    assert skipped(project) == 0


def test_it_is_counted_left_unmarked_and_taken_when_asked(project):
    deploy(project)
    stale = make_item(project, item_id="co_41", **EMPTY)
    make_item(project, item_id="co_41")
    make_item(project, **EMPTY)

    release = start(project)
    stale.refresh_from_db()

    assert (release.released, release.skipped["superseded"], stale.triage) == (1, 1, "")
    assert "--include-superseded" in release.notes[0]
    assert start(project, include_superseded=True).members.get().source == stale


@pytest.mark.parametrize(("first", "count"), [(MONDAY, 0), (WEDNESDAY, 1)])
def test_a_redrive_is_as_old_as_its_source(project, first, count):
    deploy(project)
    make_item(project, item_id="co_41", created_at=first, **EMPTY)
    start(project)
    execute(GOOD)
    make_item(project, item_id="co_41", created_at=TUESDAY, **EMPTY)

    assert skipped(project) == count


def test_its_own_redrive_does_not_keep_an_item_from_a_second_try(project):
    deploy(project)
    make_item(project, output={"summary": "", "id": 1})
    preview = preview_of(project, outcome="any")
    preview.symptom = {"signs": [{"label": "output", "condition": "field_blank:summary"}]}
    preview.save()
    release = start(project, preview)
    execute({"output": {"summary": "", "id": 1}})

    assert release.members.values_list("after_outcome", "verdict").get() == ("ok", "still_not_ok")
    assert start(project, preview_again(release, actor="tests")).released == 1


def test_the_check_goes_by_the_index_of_names_before_there_are_statistics(project):
    make_items(project, 1_000, **EMPTY)

    plan = Item.objects.annotate(stale=superseded()).values("stale").explain()

    assert ("item_name" in plan, "item_scope" in plan) == (True, False), plan


@pytest.mark.parametrize("options", [{}, {"canary": 1}, {"max_failures": 1}])
def test_an_item_that_is_superseded_while_its_release_waits_never_starts(project, api, options):
    deploy(project)
    stale, other = (make_item(project, item_id=name, **EMPTY) for name in ("co_41", "co_42"))
    release = controls.pause(start(project, **options), actor="tests")
    make_item(project, item_id="co_41")

    controls.resume(release, actor="tests")
    ran = execute(GOOD)

    shown = api.get(f"/api/v1/releases/{release}/").json()
    assert [work["item_id"] for work in ran] == [other.item_id]
    assert (shown["state"], shown["skipped_superseded"], shown["superseded_at_start"]) == ("finished", 1, 1)
    assert quota.used(project) == 1
    assert Item.objects.get(pk=stale.pk).triage == ""


def test_a_release_that_includes_superseded_items_still_starts_them(project):
    deploy(project)
    make_item(project, item_id="co_41", **EMPTY)
    start(project, include_superseded=True)
    make_item(project, item_id="co_41")

    assert len(execute(GOOD)) == 1


def test_an_export_marks_a_result_that_was_superseded_after_it_ran(project, api):
    deploy(project)
    for name in ("co_41", "co_42"):
        make_item(project, item_id=name, **EMPTY)
    release = start(project)
    execute(GOOD)
    make_item(project, item_id="co_41")

    rows = map(json.loads, api.get(f"/api/v1/releases/{release}/export/").streaming_content)

    assert {row["item_id"]: row["superseded"] for row in rows} == {"co_41": True, "co_42": False}


@pytest.mark.parametrize(("include", "stale"), [(False, 1), (True, 0)])
def test_the_totals_count_a_result_that_was_superseded_after_it_ran(project, api, include, stale):
    deploy(project)
    for name in ("co_41", "co_42", "co_43"):
        make_item(project, item_id=name, **EMPTY)
    release = start(project, include_superseded=include)
    execute(GOOD)
    make_item(project, item_id="co_41")

    feed = api.get(f"/api/v1/releases/{release}/").json()["feed"]

    assert feed == {"not_applied": 3 - stale, "applied": 0, "superseded": stale}
