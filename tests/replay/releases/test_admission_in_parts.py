"""A large release on SQLite is queued in several transactions, and is still all or nothing."""

import pytest
from django.db import connection

from papayya.core.errors import Refused
from papayya.ledger import quota
from papayya.ledger.models import Item
from recovery.triage.actions import triage
from replay.releases import controls
from replay.releases.admission import admit
from replay.releases.models import Release
from replay.releases.tasks import resume_admissions, steer_releases
from tests.faults.checker import Acknowledged, check
from tests.faults.test_checker import query
from tests.replay.releases.support import bad_items, deploy, execute, preview_of, start

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL admits in one transaction")


@pytest.fixture
def items(project, monkeypatch):
    monkeypatch.setattr(admit, "PART", 3)
    deploy(project)
    steps = [{"label": label, "output": label} for label in "abc"]
    return bad_items(project, 9, steps=steps) + bad_items(project, 1, steps=steps, partition_key="rare")


@pytest.fixture
def crashed(project, items, monkeypatch):
    """A release whose process died in the second part."""
    queue_a_part = admit._queue_a_part

    def die(release, progress):
        second = progress["after"]
        queue_a_part(release, progress)
        if second:
            raise SystemExit

    monkeypatch.setattr(admit, "_queue_a_part", die)
    with pytest.raises(SystemExit):
        start(project)
    monkeypatch.setattr(admit, "_queue_a_part", queue_a_part)
    monkeypatch.setattr(admit, "ABANDONED_SECONDS", 0)
    return Release.objects.get()


def test_every_item_is_queued_once_and_the_canary_first(project, items):
    release = start(project, canary=2)

    ran = [work["item_id"] for work in execute()]

    assert (release.released, ran[:2]) == (10, [items[0].item_id, items[9].item_id])
    assert sorted(ran) == sorted(item.item_id for item in items)
    assert check(query, Acknowledged(), {}) == {}


def test_too_little_quota_queues_nothing(project, items):
    quota.set_quota(project, 9, actor="tests")

    with pytest.raises(Refused, match="Nothing was started"):
        start(project)

    assert (Release.objects.count(), Item.objects.filter(triage="").count(), Item.objects.count()) == (0, 10, 10)


@pytest.mark.parametrize("resend", [False, True], ids=["sweep", "resend"])
def test_after_a_crash_nothing_runs_until_all_are_queued_on_the_version_that_was_current(project, crashed, resend):
    version = crashed.versions[0]["version"]
    controls.resume(controls.pause(crashed, actor="tests"), actor="tests")
    assert (crashed.members.count(), execute()) == (3, [])
    deploy(project)

    start(project, crashed.preview) if resend else resume_admissions()

    assert [work["agent_version"] for work in execute()] == [version] * 10
    assert check(query, Acknowledged(), {}) == {}


def test_what_is_triaged_or_taken_meanwhile_is_left_out_and_refunded(project, items, crashed):
    triage(project, Item.objects.filter(pk=items[7].pk), "dismiss", actor="tests")
    start(project, preview_of(project, tenant="rare"))

    resume_admissions()

    crashed.refresh_from_db()
    assert (crashed.released, crashed.skipped["triaged"], crashed.skipped["already_released"]) == (8, 1, 1)
    assert (len(execute()), quota.used(project)) == (9, 9)


def test_a_cancel_meanwhile_takes_all_the_items(project, crashed):
    controls.cancel(crashed, actor="tests")
    steer_releases()

    resume_admissions()

    assert Release.objects.values_list("state", "cancelled").get() == ("cancelled", 10)
    assert (execute(), quota.used(project), Item.objects.filter(triage="replayed").count()) == ([], 0, 0)
