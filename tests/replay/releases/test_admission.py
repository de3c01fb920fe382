import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger import quota
from papayya.ledger.models import Agent, AuditEntry, Item
from papayya.ledger.recording.ingest import ingest
from recovery.triage import actions
from replay.releases.models import Release
from replay.releases.results.reports import verdict_counts
from tests.factories import ProjectFactory, RecordFactory, make_item, store
from tests.replay.releases.support import EMPTY, GOOD, bad_items, deploy, execute, preview_of, start


def test_sources_leave_triage_and_redrives_link_back(project):
    deploy(project)
    sources = bad_items(project, 3)
    release = start(project)

    ran = execute()

    assert [work["input"] for work in ran] == [source.record.load()["input"] for source in sources]
    assert [source.redrives.get().outcome for source in sources] == ["ok"] * 3
    assert not actions.feed(project, {}).exists()
    assert Release.objects.get().state == "finished"
    assert list(AuditEntry.objects.filter(subject=release).values_list("action", flat=True).order_by("pk")) == [
        "release.admit",
        "release.finish",
    ]


def test_each_of_the_four_verdicts(project):
    deploy(project)
    for name, before in [("recovered", EMPTY), ("still_not_ok", EMPTY), ("newly_broken", GOOD), ("still_ok", GOOD)]:
        make_item(project, item_id=name, **before)
    release = start(project, preview_of(project, outcome="any"))

    execute(lambda work: GOOD if work["item_id"] in ("recovered", "still_ok") else EMPTY)

    assert all(member.verdict == member.source.item_id for member in release.members.all())
    assert sum(verdict_counts(release).values()) == 4


def test_a_redrive_that_fails_enters_triage_and_stays_out_of_predicates(project):
    deploy(project)
    [source] = bad_items(project, 1)
    start(project)
    execute(EMPTY)

    assert [item.replayed_from for item in actions.feed(project, {})] == [source]
    assert list(preview_of(project, outcome="any", include_triaged=True).items) == [source]


def test_items_run_on_their_own_versions_unless_latest(project):
    for name in ("v1", "v2", "v3"):
        deploy(project, name)
    bad_items(project, 2, agent_version="v1")
    bad_items(project, 1, agent_version="v2")

    release = start(project, latest=False)

    assert sorted(work["agent_version"] for work in execute(EMPTY)) == ["v1", "v1", "v2"]
    assert 'Warning: 2 items of "summarizer" will run on v1, though v3 is the current version' in release.notes[0]
    start(project, preview_of(project, agent="summarizer", include_triaged=True))
    assert [work["agent_version"] for work in execute()] == ["v3"] * 3


def test_a_deploy_after_the_confirmation_refuses_the_release(project):
    deploy(project, "seen")
    bad_items(project, 1)
    deploy(project, "unseen")

    with pytest.raises(Refused, match="now at unseen, not seen"):
        start(project, versions={"summarizer": "seen"})


def test_without_quota_for_all_nothing_is_released(db):
    project = ProjectFactory(monthly_quota=4)
    deploy(project)
    bad_items(project, 5)

    with pytest.raises(Refused, match="quota for 5 items, and this month has 4 left"):
        start(project)

    assert (Release.objects.count(), Item.objects.count(), quota.remaining(project)) == (0, 5, 4)
    assert actions.feed(project, {}).count() == 5


def test_skips_are_counted_by_cause_and_left_unmarked(project):
    deploy(project, "v1")
    deploy(project, "v1", agent="retired")
    Agent.objects.filter(name="retired").update(archived_at=timezone.now())
    [fine, dismissed] = bad_items(project, 2, agent_version="v1")
    bad_items(project, 1, agent="retired", agent_version="v1")
    bad_items(project, 1, agent_version="never-deployed")
    bad_items(project, 1)
    bad_items(project, 1, agent_version="v1", input_loss="redacted")
    store(project, [{key: value for key, value in RecordFactory(agent_version="v1").items() if key != "input"}])
    ingest(project, [{"id": RecordFactory()["id"], "agent": "summarizer", "running": True}])
    preview = preview_of(project, outcome="any")
    actions.triage(project, Item.objects.filter(pk=dismissed.pk), "dismiss", actor="tests")

    release = start(project, preview, latest=False)

    assert {cause: n for cause, n in release.skipped.items() if n} == {
        "running": 1,
        "triaged": 1,
        "agent_gone": 1,
        "no_version": 2,
        "no_input": 2,
    }
    assert list(Item.objects.filter(triage="replayed")) == [fine]
    assert any("--latest" in note for note in release.notes)


def test_an_item_that_arrives_after_the_preview_is_not_released(project):
    deploy(project)
    seen = bad_items(project, 2)
    preview = preview_of(project)
    bad_items(project, 1, created_at="2020-01-01")

    assert [member.source for member in start(project, preview).members.order_by("source")] == seen


def test_a_resent_request_returns_the_first_release(api, project):
    deploy(project)
    bad_items(project, 10)
    body = {"preview": str(preview_of(project)), "latest": True}

    first, second = api.post("/api/v1/releases/", body), api.post("/api/v1/releases/", body)

    assert (first.status_code, second.status_code, second.json()["id"]) == (201, 200, first.json()["id"])
    assert len(execute()) == 10


def test_an_overlapping_preview_skips_what_was_released_since(project):
    deploy(project)
    bad_items(project, 3, partition_key="acme")
    bad_items(project, 2, partition_key="globex")
    narrow, wide = preview_of(project, tenant="acme"), preview_of(project, outcome="any", include_triaged=True)
    start(project, narrow)
    execute()

    release = start(project, wide)

    assert (release.released, release.skipped["already_released"]) == (2, 3)


def test_a_release_with_no_term_needs_all(project):
    deploy(project)
    bad_items(project, 1)
    preview = preview_of(project, include_triaged=True)

    with pytest.raises(Refused, match="--all"):
        start(project, preview)
    assert start(project, preview, all=True).released == 1


def test_admission_takes_the_same_number_of_queries_for_few_items_or_many(db, monkeypatch):
    monkeypatch.setattr("replay.releases.admission.admit.PART", 10_000)

    def queries(size):
        project = ProjectFactory()
        deploy(project)
        bad_items(project, size)
        preview = preview_of(project)
        with CaptureQueriesContext(connection) as captured:
            start(project, preview)
        return len(captured)

    assert queries(2) == queries(2_100)


@pytest.mark.parametrize("canary", [0, 2])
def test_latest_with_nothing_deployed_is_refused_by_name(project, canary):
    bad_items(project, 3)

    with pytest.raises(Refused, match="no deployed version"):
        start(project, canary=canary)
