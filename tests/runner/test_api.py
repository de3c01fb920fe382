import base64
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.ledger import quota
from papayya.ledger.models import AuditEntry, Bundle, Deployment, Item, ItemRecord, Run
from papayya.runner import tasks
from papayya.sdk.bundle import archive as bundle
from tests.factories import make_item


@pytest.fixture
def post_deploy(api, tmp_path):
    def post(source="# one", **changes):
        (tmp_path / "agent.py").write_text(source)
        archive = base64.b64encode(bundle.pack({"agent.py": tmp_path / "agent.py"})).decode()
        body = {"archive": archive, "entry": "agent.py", "agents": [{"name": "summarizer"}]}
        return api.post("/api/v1/deployments/", body | changes)

    return post


@pytest.fixture
def draft(api, post_deploy):
    post_deploy()
    return f"/api/v1/runs/{api.post('/api/v1/runs/', {'agent': 'summarizer'}).json()['id']}/"


def stage(api, draft, offset, *inputs):
    return api.post(draft + "items/", {"offset": offset, "items": [{"input": value} for value in inputs]})


def test_the_current_version_is_the_one_last_deployed(api, post_deploy):
    one, same, two, back = (post_deploy(source).json()["agents"][0] for source in ("# 1", "# 1", "# 2", "# 1"))
    assert one["version"] == same["version"] == back["version"] != two["version"]
    assert (one["previous_version"], back["previous_version"]) == (None, two["version"])
    assert api.get("/api/v1/agents/").json()["results"][0]["version"] == one["version"]
    assert (Bundle.objects.count(), Deployment.objects.count()) == (2, 3)
    assert AuditEntry.objects.filter(action="agent.deploy").count() == 3


def test_the_server_does_not_import_what_is_deployed(post_deploy, tmp_path):
    assert post_deploy(f"open({str(tmp_path / 'ran')!r}, 'w')").status_code == 200
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"archive": "not base64!"},
        {"archive": 7},
        {"archive": "AAAA"},
        {"entry": "../agent.py"},
        {"agents": []},
        {"agents": [{"name": "a"}, {"name": "a"}]},
        {"agents": [{"name": "a\n"}]},
        {"agents": [{"name": "a", "concurrency": 0}]},
        {"agents": [{"name": "a", "max_duration_seconds": "nan"}]},
    ],
)
def test_a_bad_deploy_stores_nothing(post_deploy, change):
    assert post_deploy(**change).status_code == 400
    assert not Bundle.objects.exists()


def test_an_archived_agent_takes_no_run_until_it_is_deployed_again(api, draft, post_deploy):
    stage(api, draft, 0, "a")
    assert api.post("/api/v1/agents/archive/", {"agent": "summarizer"}).json()["archived_at"]
    for refused in (api.post("/api/v1/runs/", {"agent": "summarizer"}), api.post(draft + "start/", {"total": 1})):
        assert refused.json()["error"]["code"] == "agent_archived"
    post_deploy()
    assert api.post(draft + "start/", {"total": 1}).status_code == 200


def test_an_agent_that_has_only_recorded_cannot_be_run(api, project):
    make_item(project, agent_version="abc")
    assert "papayya deploy" in api.post("/api/v1/runs/", {"agent": "summarizer"}).json()["error"]["message"]
    assert api.get("/api/v1/agents/").json()["results"][0]["version"] is None


def test_every_request_of_a_run_is_safe_to_send_again(api, post_deploy, project):
    post_deploy()
    project.monthly_quota = 10
    project.save()
    id = str(uuid.uuid4())
    run = f"/api/v1/runs/{id}/"
    for _ in range(2):
        assert api.post("/api/v1/runs/", {"id": id, "agent": "summarizer"}).status_code == 201
        assert stage(api, run, 2, None).status_code == stage(api, run, 0, "a", "b").status_code == 204
        assert api.post(run + "start/", {"total": 3}).status_code == 200
    assert [item.record.load()["input"] for item in Item.objects.order_by("created_at")] == ["a", "b", None]
    assert (api.get(run).json()["queued"], quota.remaining(project)) == (3, 7)
    assert stage(api, run, 3, "late").status_code == api.delete(run).status_code == 409


def test_a_run_that_lacks_a_batch_does_not_start(api, draft):
    stage(api, draft, 0, "a")
    assert "holds 1 item, not 2" in api.post(draft + "start/", {"total": 2}).json()["error"]["message"]
    assert (api.get(draft).json()["state"], Item.objects.get().state) == ("draft", "staged")


def test_a_run_that_does_not_fit_the_quota_queues_nothing(api, draft, project):
    project.monthly_quota = 2
    project.save()
    stage(api, draft, 0, "a", "b", "c")
    error = api.post(draft + "start/", {"total": 3}).json()["error"]
    assert (error["code"], error["needed"], error["remaining"]) == ("quota_exceeded", 3, 2)
    assert (Item.objects.filter(state="staged").count(), quota.remaining(project)) == (3, 2)


@pytest.mark.parametrize("bad", [None, {}, {"input": 1, "tenant": "a"}, {"input": 1, "item_id": "a\x00"}])
def test_a_bad_item_is_named_and_its_batch_is_not_stored(api, draft, bad):
    response = api.post(draft + "items/", {"offset": 0, "items": [{"input": 1}, bad]})
    assert response.json()["error"]["message"].startswith("items[1]: ")
    assert not Item.objects.exists()


def test_a_run_has_a_limit(api, draft):
    assert stage(api, draft, 1_000_000, "one too many").status_code == 413


def test_only_old_drafts_are_swept(api, draft, deploy, submit):
    stage(api, draft, 0, "a")
    deploy()
    started = submit("pass").get()
    tasks.tidy()
    assert Run.objects.count() == 2
    Run.objects.update(created_at=timezone.now() - timedelta(hours=25))
    tasks.tidy()
    assert (Run.objects.get(), ItemRecord.objects.get().item) == (started.run, started)


def test_a_recorded_run_can_be_read_but_not_changed(api, project):
    run = f"/api/v1/runs/{make_item(project, run=str(uuid.uuid4()), output='').run.uuid}/"
    assert api.get(run).json()["counts"] == {"ok": 0, "degraded": 1, "failed": 0}
    answers = (stage(api, run, 0, "a"), api.post(run + "start/", {"total": 1}), api.delete(run))
    assert [answer.status_code for answer in answers] == [409] * 3
