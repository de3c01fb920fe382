"""What a release tells a person before it starts, and while it waits for one."""

from django.utils import timezone

from papayya.runner.models import Job
from replay.releases import controls
from signals.recording import record_signal
from tests.factories import make_item, make_items
from tests.replay.releases.support import GOOD, bad_items, deploy, execute, preview_of, start


def reason_after(release, count, *, accept):
    chosen = list(release.members.filter(verdict="needs_review").values_list("pk", flat=True)[:count])
    controls.review(release, release.members.filter(pk__in=chosen), accept=accept, actor="tests")
    release.refresh_from_db()
    return release.pause_reason


def canary_in_review(project):
    deploy(project)
    for item in make_items(project, 7):
        record_signal(project, {"item": item, "verdict": "bad"}, actor="tests")
    release = start(project, preview_of(project, flagged=True, outcome="any"), canary=5)
    execute(GOOD)
    release.refresh_from_db()
    return release


def test_a_canary_that_awaits_review_says_so_until_it_has_passed(project):
    release = canary_in_review(project)

    assert "awaits review of 5 of its 5" in release.pause_reason
    assert "awaits review of 2 of its 5 bad items: 3 recovered" in reason_after(release, 3, accept=True)
    assert "passed" in reason_after(release, 1, accept=True)
    assert (release.state, execute()) == ("paused", [])


def test_a_canary_fails_once_no_review_could_save_it(project):
    release = canary_in_review(project)

    assert "awaits review of 4" in reason_after(release, 1, accept=False)
    assert "failed: 0 of its 5" in reason_after(release, 1, accept=False)


def test_a_faster_rate_applies_at_once(project):
    deploy(project)
    bad_items(project, 3)
    release = start(project, rate=1 / 600)
    execute()

    controls.resume(controls.pause(release, actor="tests"), actor="tests", rate=1000)

    assert Job.objects.filter(held=False, not_before__lte=timezone.now()).exists()


def test_the_confirmation_names_an_effect_that_the_sources_never_reached(project, cli, admin_client):
    deploy(project)
    make_item(project, steps=[{"label": "save_row", "output": 1, "effect": True}])
    make_item(project, agent="tagger", steps=[{"label": "send_mail", "output": 1, "effect": True}])
    make_item(project, error="boom")

    said = cli("release", "--agent", "summarizer", "--latest", "--dry-run").err
    page = admin_client.get(f"/admin/recovery/preview/{preview_of(project).pk}/", follow=True).text

    assert "save_row: will run" in said
    assert "<code>save_row</code> will run" in page
    assert "send_mail" not in said + page
