import gzip
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from papayya.core import limits
from papayya.ledger.models import Item, Shape
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.tasks import finish_silent_items
from tests.factories import ProjectFactory, RecordFactory, make_item, make_items


def post(api, *items, **headers):
    return api.post("/api/v1/ingest/", json.dumps({"items": items}), content_type="application/json", **headers)


def test_a_batch_is_graded_and_numbered_in_order(api):
    receipt = post(api, RecordFactory(), RecordFactory(output=""), RecordFactory(error="boom")).json()

    assert receipt == {"stored": 3, "duplicates": 0, "rejected": [], "counts": {"ok": 1, "degraded": 1, "failed": 1}}
    assert list(Item.objects.order_by("created_at").values_list("sequence", "outcome", "reason")) == [
        (1, "ok", ""),
        (2, "degraded", "empty_string"),
        (3, "failed", "error:Error"),
    ]


def test_sending_a_batch_again_adds_nothing(api):
    record = RecordFactory()
    assert post(api, record, record).json()["stored"] == 1

    receipt = post(api, record, record | {"output": "changed"}).json()

    assert (receipt["stored"], receipt["duplicates"]) == (0, 2)
    assert Item.objects.get().record.load()["steps"] == [{"label": "output", "output": record["output"]}]


def test_two_projects_may_use_one_id(project):
    record = RecordFactory()
    assert [ingest(each, [record]).stored for each in (project, ProjectFactory())] == [1, 1]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"partition_key": "a\x00b"}, "partition_key holds the character U+0000"),
        ({"item_id": "half \ud83d"}, "item_id holds the character U+D83D"),
        ({"agent": "x" * 256}, "agent has 256 characters"),
        ({"id": "doc-1"}, "id must be a UUID"),
        ({"created_at": "yesterday"}, "created_at"),
        ({"steps": [{"label": "ask", "llm": {"input_tokens": -1}}]}, "steps[0].llm.input_tokens"),
        ({"steps": [{"label": "ask", "contract": {"expect_count": "3"}}]}, "steps[0].contract.expect_count"),
        ({"steps": [{"label": "ask", "echo": True}]}, "steps[0].echo"),
        ({"input": json.loads("[" * 300 + "]" * 300)}, "nested over 200 levels"),
    ],
)
def test_a_bad_record_is_named_and_costs_no_other(api, change, named):
    receipt = post(api, RecordFactory(), RecordFactory(**change), RecordFactory()).json()

    assert receipt["stored"] == 2
    assert receipt["rejected"][0]["index"] == 1
    assert named in receipt["rejected"][0]["message"]


def test_a_batch_takes_the_same_number_of_queries_whatever_its_size(db):
    def queries(size):
        project = ProjectFactory()
        records = [
            RecordFactory(agent=f"a{n}", agent_version=f"v{n}", steps=[{"label": "fetch", "output": {f"k{n}": 1}}])
            for n in range(size)
        ]
        with CaptureQueriesContext(connection) as captured:
            assert ingest(project, records).stored == size
        return len(captured)

    assert queries(2) == queries(400)


def test_steps_with_the_same_facts_share_a_shape(project):
    make_items(project, 5, output={"a": "x", "b": "y"})
    make_items(project, 5, output={"b": "longer", "a": "text"})
    assert Shape.objects.count() == 1


def test_an_output_that_repeats_the_last_step_is_stored_once(project):
    item = make_item(project, steps=[{"label": "write", "output": "the marker"}], output="the marker")

    assert item.record.body.count("the marker") == 1
    assert [step.size for step in item.steps.all()] == [10, 10]


def test_a_value_past_the_limit_is_cut_and_keeps_its_facts(project):
    large, too_large = "x" * 5_000_000, "x" * (limits.VALUE_BYTES + 1)
    whole = make_item(project, input=large, output=large)
    cut = make_item(project, input=too_large, output={"summary": "", "text": too_large})

    assert (whole.record.load()["input"], whole.input_problem) == (large, "")
    assert cut.input_problem == "cut"
    assert cut.record.load()["input"]["size"] == len(too_large) + 2
    assert cut.steps.get().shape.paths == {"summary": "blank", "text": "filled"}


def test_steps_arrive_while_an_item_runs_and_a_late_one_regrades_it(project):
    start = RecordFactory(running=True, steps=[{"label": "fetch", "key": "1", "output": "text"}])
    del start["output"]
    ingest(project, [start, start])
    assert list(Item.objects.values_list("state", "outcome", "sequence")) == [("running", "", None)]

    make_item(project)
    ingest(project, [start | {"running": False, "output": "text"}])
    ingest(project, [start | {"steps": [{"label": "parse", "key": "2", "output": []}]}])

    item = Item.objects.get(uuid=start["id"])
    assert (item.sequence, item.reason) == (2, "empty_sequence")
    assert [(s["label"], s["output"]) for s in item.record.load()["steps"]] == [
        ("fetch", "text"),
        ("parse", []),
        ("output", "text"),
    ]


def test_a_silent_item_finishes_as_incomplete_until_its_ending_arrives(project):
    start = {key: value for key, value in RecordFactory(running=True).items() if key != "output"}
    ingest(project, [start])
    finish_silent_items()
    assert Item.objects.get().state == "running"

    Item.objects.update(updated_at=timezone.now() - timedelta(hours=2))
    finish_silent_items()
    assert Item.objects.get().reason == "error:Incomplete"

    ingest(project, [start | {"running": False, "output": "done"}])
    assert list(Item.objects.values_list("outcome", "sequence", "tenant")) == [("ok", 1, "acme")]


def test_gzipped_bodies_are_read_and_bounded(api):
    def send(body):
        return api.post("/api/v1/ingest/", body, content_type="application/json", headers={"Content-Encoding": "gzip"})

    body = gzip.compress(json.dumps({"items": [RecordFactory()]}).encode())

    assert send(body).json()["stored"] == 1
    assert "cut off" in send(body[:-12]).json()["error"]["message"]
    assert send(gzip.compress(b" " * (limits.REQUEST_BYTES + 1), 1)).status_code == 413


def test_too_many_items_are_refused_with_the_limit(api):
    response = post(api, *[{}] * 1001)
    assert (response.status_code, "1,000" in response.json()["error"]["message"]) == (413, True)
