import pytest

from papayya.core.fixture import read_fixture
from papayya.ledger.models import Item, ItemTag, Tag
from papayya.ledger.recording.regrading import regrade
from papayya.operations import purging, tasks
from recovery.cohorts.fixtures import fixtures_of
from tests.factories import ProjectFactory, make_item, make_items
from tests.intake.support import call, new_trace, pairs, span
from tests.replay.releases.support import bad_items, deploy, execute, preview_of, start


def listed(api):
    return {item["item_id"]: item["tags"] for item in api.get("/api/v1/items/?outcome=any").json()["results"]}


def test_a_tag_is_stored_once_a_project_and_survives_regrading(project, api):
    make_item(project, item_id="a", tags={"env": "prod", "shard": 7, "beta": False, "user": None})
    make_item(project, item_id="b", tags={"env": "prod", "shard": "7"})
    make_item(ProjectFactory(), tags={"env": "prod"})
    list(regrade(project))
    assert listed(api) == {"a": {"env": "prod", "shard": "7", "beta": "false"}, "b": {"env": "prod", "shard": "7"}}
    assert (project.tags.count(), Tag.objects.count(), ItemTag.objects.count()) == (3, 4, 6)


@pytest.mark.parametrize(
    ("sent", "selectable"),
    [
        (["billing", "urgent"], 0),
        ({"env": "prod", "deep": {"a": 1}, "long": "x" * 256, "nul": "\0", "": "x", "user": "[redacted]"}, 1),
        ({f"t{number}": number for number in range(51)}, 50),
    ],
)
def test_what_cannot_be_a_tag_stays_in_the_record(project, sent, selectable):
    item = make_item(project, tags=sent)
    assert (item.record.load()["tags"], item.tag_rows.count()) == (sent, selectable)


@pytest.mark.parametrize("payloads_only", [True, False])
def test_a_purge_erases_the_values_that_no_other_item_has(project, payloads_only):
    make_items(project, 2, partition_key="leaving", tags={"env": "prod", "user": "u-17"})
    make_item(project, tags={"env": "prod"})
    purging.start(project, actor="tests", tenant="leaving", payloads_only=payloads_only)
    tasks.purge()
    assert list(Tag.objects.values_list("key", "value")) == [("env", "prod")]
    assert ItemTag.objects.count() == 1
    assert not Item.objects.filter(record__plain__contains="u-17").exists()


def test_tags_travel_with_fixtures_and_redrives(project):
    (item,) = bad_items(project, 1, tags={"env": "prod"})
    deploy(project)
    (document,) = fixtures_of(preview_of(project), [item.pk])
    assert read_fixture(document).record["tags"] == {"env": "prod"}
    start(project)
    execute(lambda work: {"output": "Fine.", "tags": work["tags"]})
    assert item.redrives.get().tag_rows.get().tag.value == "prod"


def test_a_trace_has_the_tags_of_its_resource_and_of_late_spans(api):
    trace = new_trace()
    for one in (
        span(trace, 1, attributes=call() | {"papayya.item_id": "a", "papayya.tag.prompt": 7}),
        span(trace, 2, 1, attributes={"papayya.tag.user": "u-17"}),
    ):
        resource = {"resource": {"attributes": pairs({"papayya.tag.env": "prod"})}, "scopeSpans": [{"spans": [one]}]}
        assert api.post("/v1/traces", {"resourceSpans": [resource]}).status_code == 200
    assert listed(api) == {"a": {"env": "prod", "prompt": "7", "user": "u-17"}}


def test_files_give_tags_and_a_bad_one_rejects_its_row(cli, api, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,output,Tag.env,Who,tags\na,x,prod,007,red\nb,x,,,\nc,x,{'y' * 256},,\n")
    result = cli("import", "a.csv", "--agent", "s", "--map", "tag.user=Who", "--dry-run")
    assert "Tag.env has 256 characters" in result.out
    (tmp_path / "a.csv").write_text("id,output,Tag.env,Who,tags\na,x,prod,007,red\nb,x,,,\n")
    (tmp_path / "b.jsonl").write_text(
        '{"id": "d", "output": "x", "tags": {"beta": true}}\n{"id": "e", "output": "x", "tags": ["red"]}\n'
    )
    assert cli("import", "a.csv", "--agent", "s", "--map", "tag.user=Who").code == 0
    assert cli("import", "b.jsonl", "--agent", "s").code == 0
    assert listed(api) == {"a": {"env": "prod", "user": "007"}, "b": {}, "d": {"beta": "true"}, "e": {}}


def test_a_run_hands_the_tags_of_a_row_to_the_executor(cli, project, tmp_path):
    deploy(project)
    (tmp_path / "a.csv").write_text("input,tag.env\nhello,prod\n")
    assert cli("run", "a.csv", "--agent", "summarizer", "--no-wait").code == 0
    assert [(work["input"], work["tags"]) for work in execute()] == [("hello", {"env": "prod"})]
