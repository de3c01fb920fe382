from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import pytest
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.money import to_pico
from papayya.ledger import quota
from papayya.ledger.models import AuditEntry, Item, Rate
from papayya.runner import queue
from papayya.runner.models import Job
from recovery.triage import actions
from replay.releases import controls
from replay.releases.again import preview_again
from replay.releases.results.reports import verdict_counts
from replay.releases.tasks import steer_releases
from tests.factories import ProjectFactory, make_items
from tests.replay.releases.support import (
    CRASH,
    EMPTY,
    GOOD,
    bad_items,
    call,
    deploy,
    execute,
    preview_of,
    results,
    start,
)


@pytest.fixture
def version(project):
    return deploy(project)


def now(release):
    release.refresh_from_db()
    return release.state, release.pause_code


def test_a_bad_fix_on_a_thousand_items_runs_only_its_canary_and_cancel_restores_the_rest(db):
    project = ProjectFactory(monthly_quota=1500)
    deploy(project)
    items = [item for tenant in "abcd" for item in bad_items(project, 250, partition_key=tenant)]
    actions.triage(project, Item.objects.filter(pk=items[-1].pk), "acknowledge", actor="tests")
    release = start(project, preview_of(project, agent="summarizer", include_triaged=True), canary=20)

    ran = execute(EMPTY)

    assert sorted(work["partition_key"] for work in ran) == sorted("abcd" * 5)
    assert now(release) == ("paused", "canary")
    assert "0 of its 20 bad items recovered, and 80% must" in release.pause_reason
    assert quota.remaining(project) == 500

    assert controls.cancel(release, actor="tests").state == "cancelled"

    assert (quota.remaining(project), execute()) == (1480, [])
    sources = Item.objects.exclude(origin="release")
    assert set(sources.filter(triage="replayed").values_list("item_id", flat=True)) == {w["item_id"] for w in ran}
    assert (sources.filter(triage="").count(), sources.get(triage="acknowledged")) == (979, items[-1])
    assert verdict_counts(release)["cancelled"] == 980


@pytest.mark.parametrize(("recovering", "state"), [(8, ("finished", "")), (7, ("paused", "canary"))])
def test_the_rest_follow_a_canary_that_recovers_enough(project, version, recovering, state):
    bad_items(project, 30)
    release = start(project, canary=10)
    answers = iter([GOOD] * recovering + [EMPTY] * 30)

    execute(lambda work: next(answers))

    assert now(release) == state


@pytest.mark.parametrize(("result", "ran"), [(GOOD, 9), (EMPTY, 3)])
def test_a_canary_with_no_bad_item_passes_only_if_none_broke(project, version, result, ran):
    make_items(project, 9)
    start(project, preview_of(project, outcome="ok"), canary=3)
    assert len(execute(result)) == ran


def test_needs_review_counts_against_the_canary_until_a_person_decides(project, version):
    make_items(project, 6, steps=[{"label": "renamed", "output": {"summary": ""}}])
    preview = preview_of(project, outcome="ok")
    preview.symptom = {"signs": [{"label": "renamed", "condition": "field_blank:summary"}]}
    preview.save()
    release = start(project, preview, canary=2)
    execute()
    assert now(release) == ("paused", "canary")

    first = release.members.filter(pk=release.members.filter(verdict="needs_review")[0].pk)
    assert controls.review(release, first, accept=True, actor="tests") == 1
    assert controls.review(release, release.members.all(), accept=False, actor="tests") == 1

    counts = verdict_counts(release)
    assert (counts["recovered"], counts["still_not_ok"], counts["pending"]) == (1, 1, 4)


def test_hold_waits_for_a_person_after_a_good_canary(project, version):
    bad_items(project, 10)
    release = start(project, canary=2, hold=True)

    assert (len(execute()), now(release)) == (2, ("paused", "hold"))
    controls.resume(release, actor="user:ops")

    assert (len(execute()), now(release)) == (8, ("finished", ""))
    assert list(AuditEntry.objects.filter(subject=release).order_by("pk").values_list("action", "actor")) == [
        ("release.admit", "tests"),
        ("release.pause", "system"),
        ("release.resume", "user:ops"),
        ("release.finish", "system"),
    ]


def test_resuming_an_operators_pause_does_not_skip_the_canary(project, version):
    bad_items(project, 10)
    release = start(project, canary=4)
    execute(EMPTY, batch=1, rounds=1)
    controls.pause(release, actor="tests")
    assert execute() == []

    controls.resume(release, actor="tests")

    assert (len(execute(EMPTY)), now(release)) == (3, ("paused", "canary"))


def test_a_release_that_only_fails_stops_exactly_at_its_limit(project, version):
    bad_items(project, 50)
    release = start(project)

    assert (len(execute(CRASH)), now(release)) == (20, ("paused", "max_failures"))
    controls.resume(release, actor="tests")
    assert (len(execute()), now(release)) == (30, ("finished", ""))


def test_scattered_failures_do_not_pause(project, version):
    bad_items(project, 30)
    release = start(project, max_failures=3)
    answers = iter([CRASH, CRASH, GOOD] * 10)

    execute(lambda work: next(answers))

    assert now(release) == ("finished", "")


def test_max_cost_pauses_and_resuming_needs_a_higher_one(project, version):
    Rate.objects.create(project=project, model="house", input=Decimal(1), output=Decimal(1))
    bad_items(project, 100)
    release = start(project, max_cost=to_pico(Decimal("0.25")))

    assert (len(execute(call(10_000))), now(release)) == (25, ("paused", "max_cost"))
    with pytest.raises(Refused, match="higher --max-cost"):
        controls.resume(release, actor="tests")

    controls.resume(release, actor="tests", max_cost=to_pico(Decimal("0.5")))
    assert len(execute(call(10_000))) == 25


def test_an_unpriced_call_pauses_under_max_cost(project, version):
    bad_items(project, 10)
    release = start(project, max_cost=to_pico(Decimal(5)))

    assert (len(execute(call(10, "nobody-sells-this"))), now(release)) == (1, ("paused", "unpriced"))


def test_a_rate_spaces_the_starts_and_a_stall_builds_no_backlog(project, version, monkeypatch):
    bad_items(project, 40)
    start(project, rate=5)
    offered = Job.objects.filter(held=False).order_by("pk")

    slots = list(offered.values_list("not_before", flat=True))
    assert {later - earlier for earlier, later in pairwise(slots)} == {timedelta(milliseconds=200)}

    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    steer_releases()
    assert offered.count() == len(slots) == 10
    assert len(execute()) == 11  # the two seconds that were scheduled, and the slot that is due now


def test_cancel_waits_for_what_has_started(project, version):
    bad_items(project, 5)
    release = start(project)
    lease = queue.Lease.take(version.pk)
    works = lease.claim(2)

    assert controls.cancel(release, actor="tests").state == "cancelling"
    lease.record(results(works[:1], GOOD))
    queue.expire_all()
    queue.requeue_expired()
    steer_releases()

    assert now(release) == ("cancelled", "")
    assert verdict_counts(release)["recovered"] == 1
    assert release.members.filter(verdict="cancelled", reason__contains="interrupted").count() == 1


def test_a_move_that_the_state_forbids_is_refused(project, version):
    bad_items(project, 1)
    release = start(project)
    with pytest.raises(Refused, match="is running; only one that is paused can resume"):
        controls.resume(release, actor="tests")
    execute()
    with pytest.raises(Refused, match="is finished"):
        controls.cancel(release, actor="tests")


def test_again_takes_the_originals_and_keeps_earlier_attempts(project, version):
    recovers, stays = bad_items(project, 2)
    breaks, _ = make_items(project, 2)
    first = start(project, preview_of(project, outcome="any"))
    execute(lambda work: EMPTY if work["item_id"] in (stays.item_id, breaks.item_id) else GOOD)

    second = start(project, preview_again(first, actor="tests"))
    execute()

    assert {m.source: m.verdict for m in second.members.all()} == {stays: "recovered", breaks: "still_ok"}
    assert [item.outcome for item in stays.redrives.order_by("pk")] == ["degraded", "ok"]
    assert (recovers.redrives.count(), verdict_counts(first)["still_not_ok"]) == (1, 1)
    assert not actions.feed(project, {}).exists()
    assert preview_again(first, actor="tests").total == 0
