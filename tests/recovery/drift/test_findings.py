"""Drift in the findings of the user's own checks."""

import pytest

from papayya.ledger.models import Check, CheckVersion, Item
from recovery.checks.findings import store
from recovery.drift import tasks
from recovery.drift.episodes import items_of, symptom_of
from recovery.drift.models import Episode
from recovery.drift.scanning import scan
from recovery.drift.selecting import where_of
from tests.console.support import see, signed_in
from tests.recovery.drift.support import BLANK, GOOD, feed, ids_of


@pytest.fixture
def watch(project, monkeypatch):
    """Items arrive and are scanned, and only then does the check judge every second one."""
    check = Check.objects.create(project=project, name="adds_up")
    monkeypatch.setattr(tasks, "after_commit", lambda task, project_id: task(project_id))

    def watch(count, result, version="a", output=GOOD, watched=True):
        check.current = CheckVersion.objects.get_or_create(owner=check, name=version)[0]
        check.save()
        ids = feed(project, [output] * 2 * count)[::2]
        keys = Item.objects.filter(uuid__in=ids).values_list("pk", flat=True)
        store(project, check.current, {key: {"result": result} for key in keys}, watched=watched)
        tasks.scan_projects()
        return ids

    return watch


def test_a_rise_in_a_checks_findings_opens_an_episode_which_closes_when_they_stop(project, watch):
    watch(200, "passed")
    bad = watch(5, "found") + watch(3, "found")

    episode = Episode.objects.get()
    assert (ids_of(items_of(episode)), episode.count, episode.rate_after) == (bad, 8, 1)
    assert symptom_of(episode) == {"where": where_of(episode), "checks": {"adds_up": "a"}}
    assert where_of(episode) == "check:adds_up"
    assert 'The check "adds_up"' in see(signed_in("administrator", project), f"/admin/drift/episode/{episode}/change/")
    watch(60, "passed")
    assert Episode.objects.get().state == "closed"


@pytest.mark.parametrize("how", [{"version": "b"}, {"watched": False}], ids=["an edited check", "a run over old items"])
def test_findings_that_say_nothing_of_a_change_open_nothing(project, watch, how):
    watch(200, "passed")
    watch(10, "found", **how)
    scan(project)

    assert not Episode.objects.exists()


def test_a_fault_that_a_step_shows_too_is_told_once(watch):
    watch(200, "passed")
    watch(10, "found", output=BLANK)

    assert Episode.objects.get().conditions == ["field_blank:summary"]
