import json
import re
import uuid

import pytest
from rest_framework.test import APIClient

from papayya.core.fixture import read_fixture
from papayya.intake.urls import root
from papayya.ledger.keys import create_key
from papayya.ledger.models import ApiKey, Item
from signals.models import Signal
from tests.factories import ProjectFactory, make_item, make_items
from tests.replay.releases.support import GOOD, deploy, execute
from tests.sdk.support import chat
from tests.support import MARKER

RUNS = "/v1/durable/runs"


def begin(api, item_id="doc-1", **more):
    id = str(uuid.uuid4())
    body = {"run_id": id, "agent": "summarizer", "item_id": item_id, "partition_key": "acme", "metadata": None}
    assert api.post(RUNS, body | more).status_code == 201
    return id


def checkpoint(api, id, label, result, **more):
    body = {"label": label, "result": result, "execution_token": f"{label}|1", "outcome_status": "ok"}
    response = api.post(f"{RUNS}/{id}/checkpoints", body | more)
    assert response.status_code == 201, response.json()


def recorded(api, output, item_id="doc-1", **step):
    id = begin(api, item_id)
    checkpoint(api, id, "write", output, **{"input_snapshot": {"doc": item_id}} | step)
    assert api.patch(f"{RUNS}/{id}", {"status": "completed", "output": output}).json()["status"] == "completed"
    return Item.objects.get(uuid=id)


def lacks(accepted, ours, at=""):
    """Where our answer has no key, or another type of value, for something that the client was seen to accept."""
    if type(accepted) is dict and type(ours) is dict:
        inner = (lacks(value, ours.get(key, ...), f"{at}.{key}") for key, value in accepted.items())
        return [place for places in inner for place in places]
    if type(accepted) is list and type(ours) is list:
        return lacks(accepted[0], ours[0], f"{at}[]") if accepted and ours else []
    return [at] if ours is ... or (None not in (accepted, ours) and type(accepted) is not type(ours)) else []


def test_every_exchange_that_was_recorded_from_the_real_client(api, project, shared_data):
    lines = (shared_data / "published-client" / "exchanges.jsonl").read_text().splitlines()
    ours, answers = {}, []  # the ids that the server chooses: the recording's, and this server's
    deploy(project, "v2")
    for exchange in map(json.loads, lines):
        request, accepted = exchange["request"], exchange["accepted_response"]
        path = re.sub("[0-9a-f-]{36}", lambda id: ours.get(id[0], id[0]), request["path"])
        path = path.replace("from=2026-08-01", "from=2020-08-01")  # whatever today's date is
        response = api.generic(
            request["method"], path, json.dumps(request["body"]) if request["body"] else "", "application/json"
        )
        answers.append((path, body := response.json()))

        assert (response.status_code, lacks(accepted["body"], body)) == (accepted["status"], []), path
        if "/like" in path:
            [blank] = [each for each in body["proposals"] if each["field_key"] == "summary"]
            assert (blank["label"], blank["condition"], blank["count"]) == ("summarize", "field_blank", 1)
            ours[accepted["body"]["proposals"][0]["probe"]] = blank["probe"]
        elif "/replay" in path:
            ours[accepted["body"]["members"][0]["new_run_id"]] = body["members"][0]["new_run_id"]
            assert [work["input"] for work in execute()] == [{"url": "doc-1"}]
        elif request["method"] == "GET" and path.endswith("/checkpoints"):
            assert [{key: step[key] for key in accepted["body"][0]} for step in body] == accepted["body"]

    cohorts = [[member["item_id"] for member in body["members"]] for path, body in answers if "cohorts?" in path]
    assert cohorts == [["co_0001"], [], ["co_0001"]]  # the second asks for flags, and the flagged item is the other
    assert (answers[-1][1]["status"], answers[-1][1]["worst_outcome_status"]) == ("completed", "ok")
    assert Signal.objects.get().verdict == "corrected"


def test_our_fixture_of_its_run_keeps_to_the_format_that_it_writes(api, shared_data):
    theirs = json.loads((shared_data / "published-client" / "fixture-v2.json").read_text())
    recorded(api, "")
    preview = api.post("/api/v1/previews/", {"selection": {"agent": "summarizer"}}).json()["id"]
    ours = json.loads(b"".join(api.get(f"/api/v1/previews/{preview}/fixtures/")))

    assert ours.keys() - theirs.keys() == {"papayya"}
    assert (ours.keys() >= theirs.keys(), ours["steps"][0].keys()) == (True, theirs["steps"][0].keys())
    assert ours["papayya_fixture_version"] == theirs["papayya_fixture_version"]
    assert read_fixture(theirs).record["input"] == theirs["input"]


def test_a_run_is_recorded_in_parts_and_a_resent_part_adds_nothing(api):
    id = begin(api, agent_version="v1", metadata={"batch": 3}, a_newer_key=1)
    for _ in range(2):
        assert api.post(RUNS, {"run_id": id, "agent": "summarizer"}).status_code == 201
        checkpoint(api, id, "fetch", "text", input_snapshot={"url": "a"})
        checkpoint(api, id, "fetch", "more", input_snapshot={"url": "b"}, execution_token="fetch|2")

    resumed = api.get(f"{RUNS}/{id}").json()
    assert (resumed["status"], resumed["metadata"], resumed["agent_version"]) == ("running", {"batch": 3}, "v1")
    assert [(step["execution_token"], step["result"]) for step in resumed["checkpoints"]] == [
        ("fetch|1", "text"),
        ("fetch|2", "more"),
    ]

    for _ in range(2):
        api.patch(f"{RUNS}/{id}", {"status": "completed", "output": "more"})
    item = Item.objects.get()
    record = item.record.load()
    assert (item.outcome, item.tenant, item.sequence) == ("ok", "acme", 1)
    assert record["steps"][2:] == [{"label": "output", "echo": True}]
    assert (record["input"], record["input_source"]) == ({"url": "a"}, "first_checkpoint_snapshot")


def test_a_later_checkpoints_input_is_never_taken_for_the_runs(api):
    id = begin(api)
    checkpoint(api, id, "fetch", "text", input_snapshot=None)
    checkpoint(api, id, "write", "done", input_snapshot={"text": "text"})
    assert Item.objects.get().input_problem == "none"


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ({"summary": ""}, "conservation:field:summary"),
        ([1], "conservation:count_short"),
        ("Dear {name}", "user:a placeholder is left"),
        ("", "empty_string"),
    ],
)
def test_the_clients_verdict_is_kept_though_its_contract_is_not_sent(api, result, reason):
    assert recorded(api, result, outcome_status="degraded", outcome_reason=reason).reason == reason


def test_a_model_call_is_graded_and_priced_here(api):
    usage = {"llm_model": "gpt-4o", "llm_prompt_tokens": 100, "llm_completion_tokens": 20}
    cut, empty = recorded(api, "It was", llm_stop_reason="max_tokens", **usage), recorded(api, chat(""), **usage)

    assert (cut.reason, empty.reason) == ("llm_stop_reason:length", "empty_string")
    assert api.get(f"{RUNS}/{cut.uuid}").json()["budget_consumed_usd"] == 0.00045


@pytest.mark.parametrize(
    ("ending", "reason", "category"),
    [
        ({"error": "openai.RateLimitError: slow"}, "error:RateLimitError", "rate_limit"),
        ({"output": "it broke: badly"}, "error:Error", "code"),
    ],
)
def test_a_failed_run_keeps_its_error(api, ending, reason, category):
    id = begin(api)
    assert api.patch(f"{RUNS}/{id}", {"status": "failed"} | ending).json()["status"] == "failed"
    assert (Item.objects.get().reason, api.get(f"{RUNS}/{id}").json()["error_category"]) == (reason, category)


def test_what_it_cannot_mean_is_refused_by_name(api):
    id = begin(api)
    refusals = [
        (api.post(RUNS, {"run_id": "seven", "agent": "a"}), 400, "run_id"),
        (api.post(f"{RUNS}/{uuid.uuid4()}/checkpoints", {"label": "a"}), 404, "no run"),
        (api.patch(f"{RUNS}/{id}", {"status": "paused"}), 400, "paused"),
        (api.get("/v1/durable/cohorts?tennant=acme"), 400, 'Did you mean "tenant"?'),
        (api.post("/v1/durable/cohorts/replay"), 400, "everything that is not ok"),
    ]
    for response, status, words in refusals:
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True), response.json()


def test_a_cohort_holds_items_from_any_way_in_and_says_when_it_is_cut(api, project):
    make_items(project, 3, output="", created_at="2026-01-02")
    make_item(project, output="", created_at="2026-03-01")
    make_item(project, output="", created_at="2026-01-02", partition_key="globex")

    cohort = api.get("/v1/durable/cohorts?agent=summarizer&tenant=acme&from=2026-01-01&to=2026-02-01&limit=2").json()

    assert (len(cohort["members"]), cohort["total"], cohort["truncated"]) == (2, 3, True)
    assert cohort["members"][0]["input"] == {"doc": cohort["members"][0]["item_id"]}


def test_from_one_bad_run_to_a_release_that_it_can_follow(api, project):
    bad, _ = recorded(api, {"summary": ""}, "bad"), recorded(api, {"summary": "Fine."}, "good")
    assert api.post("/v1/durable/signals", {"item_id": "bad", "partition_key": "acme"}).status_code == 201
    [proposal] = api.post(f"/v1/durable/cohorts/like?record={bad.uuid}").json()["proposals"]
    selection = f"probe={proposal['probe']}&flagged=true"
    assert [each["item_id"] for each in api.get(f"/v1/durable/cohorts?{selection}").json()["members"]] == ["bad"]
    assert "deploy the agent" in api.post(f"/v1/durable/cohorts/replay?{selection}").json()["error"]["message"]

    deploy(project, "v2")
    [member] = api.post(f"/v1/durable/cohorts/replay?{selection}&latest=true").json()["members"]
    queued = api.get(f"{RUNS}/{member['new_run_id']}").json()
    execute()
    done = api.get(f"{RUNS}/{member['new_run_id']}").json()

    assert (member["source_id"], member["agent_version"]) == (str(bad.uuid), "v2")
    assert (queued["status"], done["status"], done["output"]) == ("queued", "completed", GOOD["output"])
    assert api.post(f"/v1/durable/cohorts/replay?{selection}&latest=true").status_code == 409


def test_every_route_needs_its_scope_and_keeps_to_the_keys_project(api, project):
    def client(owner, scopes):
        client = APIClient(headers={"X-Api-Key": create_key(owner, "k", scopes, actor="tests")[1]})
        client.default_format = "json"
        return client

    item = recorded(api, {"summary": "", "secret": MARKER}, outcome_status="degraded")
    deploy(project)
    body = {"run_id": str(item.uuid), "agent": "summarizer", "item_id": "x", "label": "late", "status": "failed"}
    queries = {"like": f"?record={item.uuid}", "replay": "?tenant=acme&latest=true"}
    before = list(Item.objects.filter(project=project).values("triage", "record__plain"))
    for route in root[1:]:
        for method, action in list(route.callback.actions.items()):
            url = f"/{route.pattern}".replace("<uuid:id>", str(item.uuid)) + queries.get(action, "")
            lacking = client(project, set(ApiKey.SCOPES) - {route.callback.cls.scopes[action]})
            stranger = client(ProjectFactory(), ApiKey.SCOPES)
            answer = getattr(stranger, method)(url, None if method in ("get", "head") else body)

            assert getattr(lacking, method)(url).status_code == 403, url
            assert MARKER not in answer.content.decode(), url
            assert (answer.status_code == 404) == (str(item.uuid) in url), url

    assert list(Item.objects.filter(project=project).values("triage", "record__plain")) == before
    assert MARKER in api.get("/v1/durable/cohorts").content.decode()


def test_a_run_that_ends_with_null_has_an_output_that_was_not_captured(api):
    id = begin(api)
    checkpoint(api, id, "write", "A fine day.")
    api.patch(f"{RUNS}/{id}", {"status": "completed", "output": None})

    item = Item.objects.get()
    assert (item.outcome, item.record.load()["steps"][-1]) == ("ok", {"label": "output"})


def test_any_value_can_be_a_name_and_two_never_become_one(api):
    names = ["Dear team,\nplease help", "Dear team,\tplease help", "x" * 300, "x" * 301, " ", "a\x00", {"doc": 1}]
    for name in names:
        id = begin(api, name, partition_key="acme\n")
        checkpoint(api, id, "step\n1", "", outcome_status="degraded", outcome_reason="has\x00nul")
        api.patch(f"{RUNS}/{id}", {"status": "completed"})
    signal = api.post("/v1/durable/signals", {"item_id": names[0], "partition_key": "acme\n"}).json()
    [flagged] = api.get("/v1/durable/cohorts", {"flagged": "true", "tenant": "acme\n"}).json()["members"]

    assert len(set(Item.objects.values_list("item_id", flat=True))) == len(names)
    assert signal["note"] is None
    assert re.fullmatch("Dear team, please help#[0-9a-f]{12}", flagged["item_id"])


def test_an_input_that_is_only_a_checkpoints_is_left_for_the_client_to_rebuild(api):
    item = recorded(api, "")
    [member] = api.get("/v1/durable/cohorts").json()["members"]
    [first] = api.get(f"{RUNS}/{item.uuid}/checkpoints").json()
    assert ("input" in member, first["input_snapshot"]) == (False, {"doc": "doc-1"})


def test_a_mark_keeps_its_reason_under_one_label(api):
    for reason in ("stale", "user:stale"):
        id = begin(api)
        checkpoint(api, id, "write", "A fine day.")
        for _ in range(2):
            checkpoint(
                api, id, f"papayya.mark/{uuid.uuid4().hex}", None, outcome_status="degraded", outcome_reason=reason
            )
        api.patch(f"{RUNS}/{id}", {"status": "completed", "output": None})

    assert list(Item.objects.values_list("reason", flat=True)) == ["user:stale"] * 2
    assert set(Item.objects.values_list("steps__shape__label", flat=True)) == {"write", "papayya.mark", "output"}


def test_its_run_id_selects_that_item(api, project):
    wanted, _ = recorded(api, ""), recorded(api, "")
    deploy(project)
    members = api.get(f"/v1/durable/cohorts?run_id={wanted.uuid}").json()["members"]
    released = api.post(f"/v1/durable/cohorts/replay?run_id={wanted.uuid}&latest=true").json()["members"]

    assert [each["id"] for each in members] == [each["source_id"] for each in released] == [str(wanted.uuid)]
    assert api.get(f"/v1/durable/cohorts?run_id={uuid.uuid4()}").status_code == 400
