"""An incident takes several releases, and no item is lost or paid for twice between them."""

from importlib import import_module

import pytest
from django.apps import apps

from papayya.core.errors import Refused
from papayya.ledger.models import Item
from recovery.cohorts.selection import select
from recovery.probes.search import search_like
from recovery.triage.actions import feed, preview_picked, triage
from replay.releases import controls
from replay.releases.again import preview_again
from signals.recording import record_signal
from tests.factories import make_item, make_items
from tests.replay.releases.support import CRASH, EMPTY, GOOD, bad_items, deploy, execute, preview_of, start

HOLLOW, OTHER = {"output": {"summary": ""}}, {"output": {"summary": "Other."}}
FLAGGED = {"flagged": True, "outcome": "any"}


@pytest.fixture(autouse=True)
def deployed(project):
    deploy(project)


def flag(*items):
    for item in items:
        record_signal(item.project, {"item": item}, actor="tests")
    return items


def mark(item, action):
    triage(item.project, Item.objects.filter(pk=item.pk), action, actor="tests")


def offered(project, **terms):
    return set(select(project, terms or {"agent": "summarizer"}).items)


def released(project, preview, result, **options):
    release = start(project, preview, **options)
    execute(result)
    return release


def review(release, accept):
    controls.review(release, release.members.all(), accept=accept, actor="tests")


def like(item):
    return search_like(item, actor="tests").proposals[0]


def test_flagged_items_are_outstanding_after_a_crash_and_then_a_rejected_fix(project, admin_client):
    items = flag(*make_items(project, 12))
    first = released(project, preview_of(project, **FLAGGED), CRASH)
    assert feed(project, {}).count() == 12
    second = released(project, preview_again(first, actor="tests"), OTHER)
    assert feed(project, {}).count() == 0

    review(second, accept=False)

    assert set(feed(project, {})) == offered(project, **FLAGGED) == set(items)
    assert "12 items are flagged" in admin_client.get("/admin/").text


def test_hollow_items_are_all_offered_after_a_failed_canary(project, admin_client):
    items = make_items(project, 9, **HOLLOW)
    selection = like(items[0]).selection
    controls.cancel(released(project, preview_of(project, **selection), HOLLOW, canary=4), actor="tests")

    assert offered(project, **selection) == set(items)
    assert "left 4 items outstanding" in admin_client.get("/admin/").text
    afresh = like(Item.objects.get(pk=items[0].pk))
    assert afresh.count == len(offered(project, **afresh.selection))
    assert released(project, preview_of(project, **selection), GOOD).members.filter(verdict="recovered").count() == 9
    assert "outstanding" not in admin_client.get("/admin/").text


@pytest.mark.parametrize("way", ["cohort", "again", "feed"])
def test_one_action_takes_the_failed_canary_and_the_cancelled_rest(project, way):
    items = bad_items(project, 9)
    first = controls.cancel(released(project, None, EMPTY, canary=4), actor="tests")
    assert feed(project, {}).count() == 9

    preview = {
        "cohort": lambda: preview_of(project),
        "again": lambda: preview_again(first, actor="tests"),
        "feed": lambda: preview_picked(project, feed(project, {}), by_name=False, flagged=False, actor="tests"),
    }[way]()

    assert {member.source for member in released(project, preview, GOOD).members.all()} == set(items)
    assert not feed(project, {}).exists()


def test_a_source_picked_through_its_redrive_keeps_its_symptom(project):
    item = make_item(project, **HOLLOW)
    released(project, preview_of(project, **like(item).selection), CRASH)

    preview = preview_picked(project, feed(project, {}), by_name=True, flagged=False, actor="tests")

    assert released(project, preview, HOLLOW).members.get().verdict == "still_not_ok"


def test_a_flagged_redrive_makes_its_source_outstanding_and_its_output_must_not_return(project):
    [item] = bad_items(project, 1)
    flag(released(project, None, GOOD).run.items.get())

    assert offered(project) == {item}
    assert released(project, None, GOOD).members.get().verdict == "still_not_ok"


def test_a_recovered_item_runs_again_only_when_it_is_named(project):
    named, _other = bad_items(project, 2)
    released(project, None, GOOD)

    with pytest.raises(Refused) as refusal:
        start(project, preview_of(project, agent="summarizer", include_triaged=True))

    assert refusal.value.details["skipped_recovered"] == 2
    assert start(project, preview_of(project, ids=[named.item_id], include_triaged=True)).released == 1


def accepted_later_and_rejected_earlier(project):
    [item] = flag(make_item(project))
    first = released(project, preview_of(project, **FLAGGED), OTHER)
    review(released(project, preview_of(project, **FLAGGED, include_triaged=True), GOOD), accept=True)
    review(first, accept=False)
    return item


def test_rejecting_an_older_answer_leaves_the_item_recovered(project):
    accepted_later_and_rejected_earlier(project)

    assert not feed(project, {}).exists()


@pytest.mark.parametrize("action", ["dismiss", "acknowledge"])
def test_only_a_newer_flag_reopens_an_item(project, action):
    before, after = make_items(project, 2)
    flag(before)
    mark(before, action)
    mark(after, action)

    record_signal(project, {"item_id": after.item_id, "partition_key": "acme"}, actor="tests")
    record_signal(project, {"item": before, "verdict": "good"}, actor="tests")

    assert list(feed(project, {})) == [after]


@pytest.mark.parametrize("dismissed", [0, 1], ids=["source", "redrive"])
@pytest.mark.parametrize("flagged", [0, 1], ids=["source", "redrive"])
def test_a_source_and_its_failed_redrive_are_dismissed_and_reopened_together(project, dismissed, flagged):
    pair = [*bad_items(project, 1), released(project, None, CRASH).run.items.get()]

    mark(pair[dismissed], "dismiss")
    assert (offered(project), feed(project, {}).count()) == (set(), 0)

    flag(pair[flagged])
    assert (offered(project), feed(project, {}).count()) == ({pair[0]}, 1)


def test_a_flag_on_an_item_that_was_still_ok_is_in_the_feed(project):
    item = make_item(project)
    released(project, preview_of(project, agent="summarizer", outcome="any"), GOOD)

    flag(item)

    assert list(feed(project, {})) == [item]


@pytest.mark.parametrize("accept", [True, False])
def test_a_review_can_be_undone_until_the_item_is_released_again(project, accept):
    flag(make_item(project))
    release = released(project, preview_of(project, **FLAGGED), OTHER)
    doubt = release.members.get().reason
    review(release, accept)

    assert controls.undo_review(release, release.members.all(), actor="tests") == 1
    assert release.members.values_list("verdict", "reason", "doubt").get() == ("needs_review", doubt, "")
    assert not feed(project, {}).exists()

    review(release, accept=False)
    start(project, preview_again(release, actor="tests"))
    with pytest.raises(Refused, match="released again"):
        controls.undo_review(release, release.members.all(), actor="tests")


def test_the_marks_that_an_older_server_left_wrong_are_corrected(project):
    recovered = accepted_later_and_rejected_earlier(project)
    earlier, pinned, named = make_items(project, 3)
    flag(earlier)
    for item in (earlier, pinned, named):
        mark(item, "dismiss")
    flag(pinned)
    record_signal(project, {"item_id": named.item_id, "partition_key": "acme"}, actor="tests")
    Item.objects.filter(pk__in=[pinned.pk, named.pk]).update(triage="dismissed")
    Item.objects.filter(pk=recovered.pk).update(triage="")

    migration = import_module("replay.releases.migrations.0003_restate_items")
    migration.keep_the_recovered(apps, None)
    migration.reopen_the_flagged(apps, None)

    assert set(feed(project, {})) == {pinned, named}
