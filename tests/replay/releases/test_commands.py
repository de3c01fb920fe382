"""Steering a release from the command line."""

from decimal import Decimal

import pytest
from django.utils import timezone

from papayya.core.money import to_pico
from replay.releases.models import Release
from signals.recording import record_signal
from tests.factories import make_item
from tests.replay.releases.support import EMPTY, GOOD, bad_items, call, deploy, execute, preview_of, start

RELEASE = ("release", "--agent", "summarizer", "--latest", "-y", "--no-wait", "--json")


@pytest.fixture(autouse=True)
def _deployed(cli, project):
    deploy(project)


def test_pause_holds_the_items_and_resume_lets_them_go(cli, project):
    bad_items(project, 3)
    release = start(project)

    paused = cli("releases", "pause", release)

    assert (paused.code, f"Release {release} is paused" in paused.out, execute()) == (0, True, [])
    assert cli("releases", "pause", release).code == 2
    resumed = cli("releases", "resume", release, "--no-wait", "--json")
    assert (resumed.code, resumed.json["state"], len(execute())) == (0, "running", 3)


def test_resume_keeps_a_cost_limit_unless_it_is_changed_or_lifted(cli, project):
    bad_items(project, 6)
    release = cli(*RELEASE, "--max-cost", "2").json["release"]
    dear = call(1_000_000, "gpt-4o")  # $2.50
    assert len(execute(dear)) == 1

    refused = cli("releases", "resume", release, "--no-wait")
    assert (refused.code, "higher --max-cost" in refused.err) == (2, True)

    assert cli("releases", "resume", release, "--no-wait", "--max-cost", "5").code == 0
    assert (Release.objects.get().max_cost, len(execute(dear))) == (to_pico(Decimal(5)), 1)

    assert cli("releases", "resume", release, "--no-wait", "--max-cost", "none").code == 0
    assert (Release.objects.get().max_cost, len(execute(dear))) == (None, 4)


def test_accept_and_reject_settle_only_what_needs_review(cli, project):
    for name in "abc":
        record_signal(project, {"item": make_item(project, item_id=name)}, actor="tests")
    release = start(project, preview_of(project, flagged=True, outcome="any"))
    execute(GOOD)

    assert cli("releases", "accept", release).code == 2
    assert cli("releases", "accept", release, "a").out == "Now recovered: 1 item.\n"
    assert "1 item did not need review" in cli("releases", "reject", release, "a", "b").err
    assert cli("releases", "reject", release, "--all", "--json").json["reviewed"] == 1

    verdicts = dict(release.members.values_list("source__item_id", "verdict"))
    assert verdicts == {"a": "recovered", "b": "still_not_ok", "c": "still_not_ok"}


@pytest.mark.parametrize(
    ("share", "state"),
    [("50%", "finished"), ("0.5", "finished"), ("1%", "finished"), ("51", "paused"), ("1", "paused")],
)
def test_min_recovered_decides_whether_the_rest_follow_the_canary(cli, project, share, state):
    bad_items(project, 4)
    cli(*RELEASE, "--canary", "2", "--min-recovered", share)
    answers = iter([GOOD, EMPTY, GOOD, GOOD])

    execute(lambda work: next(answers))

    assert Release.objects.get().state == state


@pytest.mark.parametrize("share", ["most", "101%", "-1", "nan"])
def test_min_recovered_must_be_a_share(cli, project, share):
    bad_items(project, 1)
    refused = cli(*RELEASE, "--min-recovered", share)
    assert (refused.code, "from 0% to 100%" in refused.out + refused.err, Release.objects.count()) == (2, True, 0)


def test_a_release_that_cannot_be_followed_is_not_called_refused(cli, project, monkeypatch):
    bad_items(project, 2)

    def revoke_the_key(*_):
        project.keys.update(revoked_at=timezone.now())

    monkeypatch.setattr("papayya.cli.commands.releases.diffs.time.sleep", revoke_the_key)
    result = cli(*(flag for flag in RELEASE if flag != "--no-wait"))

    assert (result.code, result.json["error"]["release"]) == (1, str(Release.objects.get()))
