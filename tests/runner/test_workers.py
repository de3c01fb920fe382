"""The server's side of `papayya worker`."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.ledger.models import Agent, AgentVersion
from papayya.runner import jobs, queue, readiness, runs
from papayya.runner.models import WorkerLease
from replay.releases.models import Release
from tests.factories import VersionFactory, make_item, make_items
from tests.replay.releases.support import GOOD, bad_items, preview_of, results, start


def offer(version):
    return {"agents": [{"name": "summarizer", "version": version}]}


@pytest.fixture
def register(api):
    def register(version, **more):
        return api.post("/api/v1/workers/register/", offer(version) | more).json()["agents"][0]["current_version"]

    return register


@pytest.fixture
def take(api):
    def take(version):
        leases = api.post("/api/v1/leases/", offer(version)).json()["leases"]
        return leases and f"/api/v1/leases/{leases[0]['token']}/"

    return take


def test_only_a_new_version_becomes_current_unless_it_is_a_rollback(project, register):
    make_item(project, agent_version="old")

    assert [register(version) for version in ("v1", "v2", "v1", "old")] == ["v1", "v2", "v2", "v2"]
    assert [register("v1", make_current=True), register("v2")] == ["v1", "v1"]


def test_a_deployed_version_cannot_be_taken_over(project, api):
    VersionFactory(agent__project=project, name="v1")

    assert api.post("/api/v1/workers/register/", offer("v1")).status_code == 409
    assert api.post("/api/v1/leases/", offer("v1")).json()["error"]["code"] == "not_registered"


def test_each_worker_gets_the_items_of_its_own_version_and_celery_none(project, api, register, take):
    bad_items(project, 2, agent_version="v1")
    bad_items(project, 1, agent_version="v2")
    register("v1"), register("v2")
    start(project, latest=False)

    assert jobs.waiting_versions() == {}
    for version, count in (("v1", 2), ("v2", 1)):
        lease = take(version)
        assert not take(version)
        works = api.post(f"{lease}claim/", {"limit": 10}).json()["items"]
        assert [(work["agent_version"], work["mode"]) for work in works] == [(version, "redrive")] * count
        for _ in range(2):
            assert api.post(f"{lease}record/", {"items": results(works, GOOD)}).status_code == 204
    assert Release.objects.values_list("state", "done").get() == ("finished", 3)


def test_a_worker_that_comes_back_late_has_lost_its_items(project, api, register, take):
    register("v1")
    bad_items(project, 1)
    start(project)
    late = take("v1")
    works = api.post(f"{late}claim/", {"limit": 1}).json()["items"]
    WorkerLease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    queue.requeue_expired()

    assert api.post(f"{take('v1')}claim/", {"limit": 1}).json()["items"] == works
    assert api.post(f"{late}record/", {"items": results(works, GOOD)}).json()["error"]["code"] == "lost"
    assert Release.objects.get().done == 0


def test_a_release_says_that_no_worker_is_connected_before_it_is_confirmed(project, cli, api, register, take):
    def warned():
        return "No worker is connected" in cli("release", "--agent", "summarizer", "--latest").err

    bad_items(project, 1)
    register("v1")
    assert not warned()
    AgentVersion.objects.update(worker_seen_at=timezone.now() - timedelta(minutes=1))
    assert warned()
    take("v1")
    assert not warned()
    api.post("/api/v1/workers/leave/", offer("v1"))
    assert warned()
    assert not Release.objects.exists()
    assert "No worker is connected" in cli("releases", "show", start(project, preview_of(project))).out


def test_a_run_may_hold_references_in_place_of_inputs(project, api, register, take):
    register("v1")
    run = runs.draft(project, "summarizer", uuid.uuid4())
    stage = f"/api/v1/runs/{run}/items/"

    assert api.post(stage, {"offset": 0, "items": [{"input_ref": "x" * 5_000}]}).status_code == 400
    assert api.post(stage, {"offset": 0, "items": [{"input_ref": 1, "input": 1}]}).status_code == 400
    api.post(stage, {"offset": 0, "items": [{"input_ref": "s3://notes/7"}]})
    runs.start(run, 1, actor="tests")

    [work] = api.post(f"{take('v1')}claim/", {"limit": 1}).json()["items"]
    assert (work["input_ref"], work["mode"]) == ("s3://notes/7", "live")


@pytest.mark.parametrize("few", [10_000, 2], ids=["small", "large"])
def test_readiness_is_the_share_of_recent_items_with_a_usable_input(project, monkeypatch, register, few):
    monkeypatch.setattr(readiness, "_FEW", few)
    monkeypatch.setattr(readiness, "RECENT", 4)
    make_items(project, 3, input_loss="cut")
    bad_items(project, 2)
    make_item(project, input_loss="redacted")
    make_item(project, input_source="none", input_ref=7)
    make_item(project, agent="other", input_loss="lossy")
    assert "No version can run" in readiness.of(Agent.objects.get(name="summarizer")).warning
    register("v1")
    start(project)

    found = readiness.of(Agent.objects.get(name="summarizer"))

    assert (found, found.share) == ((4, 3, {"redacted": 1}, ""), 0.75)
