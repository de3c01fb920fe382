import json
import logging
from types import SimpleNamespace

import pytest
from django.db import OperationalError
from rest_framework.test import APIClient

from papayya.ledger import api as ledger_api
from papayya.ledger import tasks
from papayya.ledger.keys import create_key
from papayya.site.api import throttling
from papayya.site.logs import JsonLines
from tests.factories import RecordFactory
from tests.support import MARKER


@pytest.fixture
def clock(monkeypatch, settings):
    settings.RATE_LIMIT = 0.3  # three requests in a window
    clock = SimpleNamespace(now=1002.5, time=lambda: clock.now, monotonic=lambda: 1)
    monkeypatch.setattr(throttling, "time", clock)
    return clock


def test_a_key_past_its_rate_waits_and_other_keys_do_not(api, project, clock):
    other = APIClient(headers={"X-Api-Key": create_key(project, "other", ["read"], actor="tests")[1]})

    *allowed, refused = (api.get("/api/v1/project/") for _ in range(4))

    assert [response.status_code for response in allowed] == [200] * 3
    assert (refused.status_code, refused["Retry-After"], refused.json()["error"]["code"]) == (429, "8", "rate_limited")
    assert other.get("/api/v1/project/").status_code == 200
    clock.now += 8
    assert api.get("/api/v1/project/").status_code == 200


def test_the_cli_waits_as_long_as_it_is_told(cli, api, clock, monkeypatch):
    def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr("papayya.cli.client.time", SimpleNamespace(sleep=sleep))
    for _ in range(3):
        api.get("/api/v1/project/")

    assert cli("rates", "set", "house", "--input", 1, "--output", 2).code == 0
    assert clock.now == 1010.5


def test_a_body_past_the_limit_is_refused_before_it_is_read(api):
    response = api.post("/api/v1/ingest/", {"items": []}, CONTENT_LENGTH=str(10**10))

    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(JsonLines())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_crash_is_logged_with_its_place_and_request_but_no_value(api, key, logged, monkeypatch):
    def crash(project, sent, **options):
        try:
            int(sent[0]["input"])
        except ValueError as error:
            raise KeyError(sent) from error

    monkeypatch.setattr(ledger_api, "ingest", crash)
    api.raise_request_exception = False
    response = api.post("/api/v1/ingest/", {"items": [RecordFactory(input=MARKER)]})
    api.get(f"/api/v1/items/{MARKER}/")

    failure, request, missing = logged()
    assert [link["error"] for link in failure["errors"]] == ["KeyError", "ValueError"]
    assert failure["errors"][0]["at"][-1].endswith("in crash")
    assert failure["request_id"] == request["request_id"] == response["X-Request-Id"]
    assert (request["route"], request["status"], request["actor"]) == ("/api/v1/ingest/", 500, "key:tests")
    assert missing["status"] == 404
    assert MARKER not in str(logged())
    assert key not in str(logged())


def test_a_task_that_crashes_is_logged_without_its_value(db, logged, monkeypatch):
    monkeypatch.setattr(
        tasks, "Repricing", SimpleNamespace(objects=SimpleNamespace(select_related=lambda _: int(MARKER)))
    )

    tasks.reprice.apply()

    (line,) = logged()
    assert line["message"] == "Task papayya.ledger.tasks.reprice raised unexpected"
    assert MARKER not in str(line)


def test_a_lost_connection_is_told_without_its_password(key, logged):
    logging.getLogger("any").error("%s, %r", key, OperationalError("redis://:hunter2@cache/0 refused\nDETAIL: a row"))

    assert logged()[0]["message"] == "[hidden], 'OperationalError: redis://[hidden]@cache/0 refused'"
