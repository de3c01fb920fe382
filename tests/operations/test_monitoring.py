from datetime import timedelta

from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from papayya.operations.models import Heartbeat
from tests.factories import ProjectFactory, make_items
from tests.replay.releases.support import bad_items, deploy, start
from tests.server import PAPAYYA, plain_env, run, wait_for


def scrape(client, key):
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/openmetrics-text;version=1.0.0"}
    families = text_string_to_metric_families(client.get("/metrics", headers=headers).text)
    return {
        (sample.name.removeprefix("papayya_"), *(v for k, v in sample.labels.items() if k != "project")): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_need_a_key_and_count_its_project_alone(client, project, key):
    deploy(project)
    bad_items(project, 3)
    start(project)
    bad_items(project, 2)
    make_items(project, 1)
    make_items(ProjectFactory(), 7, output="")

    figures = scrape(client, key)

    assert client.get("/metrics").status_code == 401
    assert figures["items_finished_total",] == figures["drift_unscanned_items",] == 6
    assert (figures["items_unfinished", "queued"], figures["items_untriaged", "degraded"]) == (3, 2)
    assert (figures["releases", "running"], figures["releases", "paused"]) == (1, 0)


def test_readyz_tells_a_silent_queue_and_answers_any_host(client, db):
    Heartbeat("work", timezone.now()).save()
    Heartbeat("upkeep", timezone.now() - timedelta(minutes=5)).save()

    response = client.get("/readyz", headers={"Host": "pod-7.internal"})

    assert (response.status_code, response.json()["queues"]) == (200, {"work": "ok", "upkeep": "silent"})
    assert client.get("/api/v1/project/", headers={"Host": "pod-7.internal"}).status_code == 400


def test_a_database_that_is_behind_is_not_ready(client, db):
    MigrationRecorder(connection).record_unapplied("ledger", "0001_initial")

    response = client.get("/readyz")

    assert response.status_code == 503
    assert "papayya manage migrate" in response.json()["error"]["message"]
    assert client.get("/healthz").status_code == 200


def test_a_database_that_cannot_be_opened_is_not_ready(tmp_path):
    ask = "from django.test import Client; print(Client().get('/readyz').status_code)"
    env = plain_env(PAPAYYA_HOME=tmp_path, DATABASE_URL=f"sqlite:///{tmp_path}/absent/db")

    result = run([*PAPAYYA, "manage", "shell", "--no-imports", "-c", ask], cwd=tmp_path, env=env)

    assert result.out.strip() == "503"
    assert "unable to open database file" in result.err


def test_both_queues_of_a_real_server_have_a_heartbeat(server):
    assert wait_for(lambda: set(server.http.get(f"{server.url}/readyz").json()["queues"].values()) == {"ok"})


def test_the_deployment_checks_are_clean_behind_tls(tmp_path):
    env = plain_env(PAPAYYA_HOME=tmp_path, PAPAYYA_PUBLIC_URL="https://papayya.example.com")
    ask = (
        "from django.core.management import call_command; from django.test import Client\n"
        "call_command('check', deploy=True, fail_level='WARNING')\n"
        "web = Client(headers={'Host': 'localhost'})\n"
        "print(web.get('/admin/').get('Location'), web.get('/api/v1/project/').status_code)"
    )

    result = run([*PAPAYYA, "manage", "shell", "--no-imports", "-c", ask], cwd=tmp_path, env=env)

    assert "no issues (0 silenced)" in result.out, result.err
    assert result.out.split()[-2:] == ["https://papayya.example.com/admin/", "401"]
