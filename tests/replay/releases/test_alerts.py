from papayya.alerts.models import Alert
from replay.releases import controls
from tests.replay.releases.support import EMPTY, bad_items, deploy, execute, start


def test_a_release_sends_one_alert_for_each_pause_and_one_when_it_finishes(project, admin_client):
    deploy(project)
    bad_items(project, 5, input={"text": "a private marker"})
    release = start(project, canary=2)

    execute(EMPTY)
    controls.pause(controls.resume(release, actor="tests"), actor="tests")
    controls.resume(release, actor="tests")
    execute()

    canary, operator, finished = Alert.objects.order_by("pk")
    assert [canary.kind, operator.kind, finished.kind] == ["release.paused", "release.paused", "release.finished"]
    assert "0 of its 2 bad items recovered" in canary.title
    assert dict(operator.facts)["cause"] == "operator"
    assert dict(finished.facts)["counts"] == {"recovered": 3, "still_not_ok": 2}
    assert "marker" not in str(list(Alert.objects.values()))
    assert str(release)[:8] in admin_client.get(finished.path, follow=True).text


def test_a_cancelled_release_sends_an_alert(project):
    deploy(project)
    bad_items(project, 3)

    controls.cancel(start(project), actor="tests")

    alert = Alert.objects.get()
    assert (alert.kind, dict(alert.facts)["counts"]) == ("release.cancelled", {"cancelled": 3})
