from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger.models import Item, ItemRecord, Step
from papayya.ledger.recording.regrading import regrade
from papayya.operations import purging, retention, tasks
from papayya.operations.models import Purge
from recovery.cohorts.selection import select
from recovery.probes.search import search_like
from replay.audits import store
from replay.audits.models import SealedRun
from replay.releases import controls
from replay.releases.results import delivery
from signals.models import Signal
from signals.recording import record_signal
from tests.factories import ProjectFactory, RecordFactory, make_item, make_items
from tests.isolation.test_every_route import snapshot
from tests.replay.releases.support import bad_items, deploy, execute, preview_of, start
from tests.support import MARKER

OLD = {"created_at": "2020-01-01"}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(purging, "BATCH", 2)


def purge(project, **terms):
    """Its figures, which the dry run must have foretold."""
    before = snapshot()
    plan = purging.plan(project, **terms)
    assert snapshot() == before
    job = purging.start(project, actor="tests", **terms)
    tasks.purge()
    job.refresh_from_db()
    assert job.finished_at
    assert all(getattr(job, name) == getattr(plan, name) for name in ("items", "signals", "sealed_runs", "spared"))
    return job.items, job.signals, job.spared


def flag(project, item_id, tenant="acme", **fields):
    record_signal(
        project, {"item_id": item_id, "agent": "summarizer", "partition_key": tenant, **fields}, actor="tests"
    )


def month_ago():
    return timezone.now() - timedelta(days=30)


def test_a_tenant_goes_with_its_redrives_and_signals_and_the_release_stays_readable(project, api, admin_client):
    deploy(project)
    gone = bad_items(project, 3, partition_key="leaving", input=MARKER)
    kept = bad_items(project, 1)
    release = start(project)
    execute({"output": "Fixed."})
    gone += make_items(project, 2, partition_key="leaving", output=MARKER)
    flag(project, gone[0].item_id, "leaving", reason=MARKER)
    flag(project, "not-yet-recorded", "leaving", reason=MARKER)
    flag(project, kept[0].item_id)
    elsewhere = make_item(ProjectFactory(), partition_key="leaving")

    assert purge(project, tenant="leaving") == (8, 2, 0)

    assert MARKER not in str(snapshot())
    assert list(Item.objects.filter(tenant="leaving")) == [elsewhere]
    assert select(project, {"outcome": "any", "include_triaged": True}).items.get() == kept[0]
    assert Signal.objects.get().item_id == kept[0].item_id
    path = f"/api/v1/releases/{release}/"
    assert api.get(path).json()["counts"]["recovered"] == 4
    assert [row["item_id"] for row in api.get(f"{path}records/").json()["results"]] == [None] * 3 + [kept[0].item_id]
    for route in ("changes/", "export/", f"records/{gone[0].uuid}/"):
        response = api.get(path + route)
        assert (response.status_code, bool(b"".join(response))) == (200, True)
    assert admin_client.get(f"/admin/releases/release/{release.pk}/change/", follow=True).status_code == 200


def test_an_old_item_takes_its_newer_redrive_with_it(project):
    deploy(project)
    bad_items(project, 1, input=MARKER, **OLD)
    start(project)
    execute()
    recent = make_item(project)

    assert purge(project, older_than=month_ago()) == (2, 0, 0)

    assert list(ItemRecord.objects.values_list("item", flat=True)) == [recent.pk]


def test_a_signal_does_not_move_to_another_item_of_the_same_name(project):
    make_item(project, item_id="order-7", **OLD)
    make_item(project, item_id="order-7")
    flag(project, "order-7", occurred_at="2020-06-01")

    assert purge(project, older_than=month_ago()) == (1, 1, 0)

    assert not select(project, {"flagged": True}).items.exists()


def test_a_release_that_has_not_ended_is_spared_until_it_has(project):
    deploy(project)
    bad_items(project, 3)
    release = start(project, canary=1, hold=True)
    execute()

    assert purge(project, tenant="acme") == (0, 0, 6)
    controls.cancel(release, actor="tests")
    assert purge(project, tenant="acme") == (6, 0, 0)


@pytest.mark.parametrize("payloads_only", [False, True])
def test_age_spares_a_deferred_result_until_it_is_applied_or_superseded(project, payloads_only):
    deploy(project)
    applied, superseded, owed = bad_items(project, 3, **OLD)
    release = start(project, effects="defer")
    execute()
    delivery.acknowledge(project, [release.members.get(source=applied).redrive.uuid], actor="tests")
    make_item(project, item_id=superseded.item_id)

    assert purge(project, older_than=month_ago(), payloads_only=payloads_only) == (4, 0, 1)
    assert purge(project, older_than=timezone.now(), payloads_only=payloads_only) == (1, 0, 2)

    [member] = delivery.waiting(project)
    assert (member.source, delivery.outputs([member])[member.redrive_id]["output"]) == (owed, {"summary": "Fixed."})
    assert not purging.has_work(Purge(project=project, older_than=month_ago(), payloads_only=payloads_only))
    assert purge(project, tenant="acme", payloads_only=payloads_only) == (2, 0, 0)
    assert delivery.progress(release) == {"not_applied": 0, "applied": 1, "superseded": 0}


@pytest.mark.parametrize("payloads_only", [False, True])
def test_an_item_takes_its_sealed_run_and_the_file(
    project, settings, tmp_path, django_capture_on_commit_callbacks, payloads_only
):
    settings.MEDIA_ROOT = tmp_path
    _, stays = (store.seal(make_item(project, **age), actor="tests")[0] for age in (OLD, {}))

    with django_capture_on_commit_callbacks(execute=True):
        purge(project, older_than=month_ago(), payloads_only=payloads_only)

    assert (Purge.objects.get().sealed_runs, SealedRun.objects.get()) == (1, stays)
    assert [path.stem for path in tmp_path.rglob("*.zip")] == [str(stays.uuid)]


def test_dropping_payloads_keeps_every_fact_and_probe(project):
    call = {"model": "gpt-4o", "input_tokens": 10, "output_tokens": 1, "answer": MARKER, "stop_reason": "stop"}
    steps = [
        {"label": "ask", "input": MARKER, "output": {"text": MARKER}, "llm": call, "mine": MARKER},
        {"label": "parse", "error": {"type": "KeyError", "message": MARKER, "traceback": MARKER}},
        {"label": "rank", "output": [MARKER], "contract": {"expect_coverage": [MARKER, "absent"]}},
    ]
    example, *_ = make_items(project, 3, input=MARKER, steps=steps, output={"summary": "", "id": MARKER}, note=MARKER)
    flag(project, example.item_id, verdict="corrected", corrected_output=MARKER, reason=MARKER)
    probes = {proposal.probe: proposal.count for proposal in search_like(example, actor="tests").proposals}

    def facts():
        items = list(Item.objects.order_by("pk").values_list("outcome", "reason", "cost", "model"))
        return items, list(Step.objects.order_by("item", "position").values_list("shape", "size", "count", "cost"))

    before = facts()

    assert purge(project, tenant="acme", payloads_only=True) == (3, 1, 0)

    list(regrade(project))
    assert MARKER not in str(snapshot())
    assert facts() == before
    assert len(probes) > 2
    assert {probe: probe.items.count() for probe in probes} == probes
    assert select(project, {"flagged": True}).items.get() == example
    assert purge(project, tenant="acme", payloads_only=True) == (0, 0, 0)
    deploy(project)
    with pytest.raises(Refused, match="3 items: no usable input"):
        start(project)


def test_a_probe_outlives_its_example_and_a_preview_counts_what_is_left(project, api):
    example, other = make_items(project, 2, output={"summary": ""})
    probe = search_like(example, actor="tests").proposals[0].probe
    preview = preview_of(project, outcome="any")

    purge(project, item_id=example.item_id)

    assert api.get(f"/api/v1/probes/{probe}/").status_code == 200
    assert select(project, {"probe": str(probe)}).items.get() == other
    assert api.get(f"/api/v1/previews/{preview}/").json()["total"] == 1


def test_a_batch_that_two_workers_take_counts_once_and_later_items_stay(project):
    make_items(project, 3)
    job = purging.start(project, actor="tests", tenant="acme")
    late, twin = make_item(project), Purge.objects.get()

    purging.advance(job)
    purging.advance(twin)
    tasks.purge()

    assert (Purge.objects.get().items, Item.objects.get()) == (3, late)


def test_nothing_is_purged_until_retention_is_set(project):
    ages = {"ancient": 400, "older": 40, "new": 4}
    for name, days in ages.items():
        make_item(project, item_id=name, created_at=(timezone.now() - timedelta(days=days)).isoformat())

    def left():
        tasks.apply_retention()
        tasks.purge()
        return {item.item_id: "input" in item.record.load() for item in Item.objects.all()}

    assert left() == dict.fromkeys(ages, True)
    retention.change(project, actor="tests", payload_days=30, item_days=365)
    assert left() == left() == {"older": False, "new": True}
    assert Purge.objects.count() == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["purge", "-y"], "needs --older-than, --tenant or --item-id"),
        (["purge", "--tenant", "", "--older-than", "1s", "-y"], "tenant: This field may not be blank"),
        (["purge", "--older-than", "90", "-y"], "a span such as"),
        (["purge", "--tenant", "acme", "--agent", "sumarizer", "-y"], 'Did you mean "summarizer"'),
        (["purge", "--tenant", "acme"], "Pass -y"),
        (["retention", "set", "--items", "30"], "Pass -y"),
        (["retention", "set", "--items", "0", "-y"], "greater than or equal to 1"),
        (["retention", "set", "--items", "a month", "-y"], "not a number of days"),
    ],
)
def test_a_doubtful_command_deletes_nothing(cli, project, arguments, words):
    make_item(project, **OLD)

    result = cli(*arguments)

    assert (result.code, words in result.err) == (2, True), result.err
    assert not Purge.objects.exists()
    assert cli("retention", "show", "--json").json == {"payload_days": None, "item_days": None}


def test_the_command_purges_on_a_real_worker(server):
    items = RecordFactory.build_batch(250, **OLD) + RecordFactory.build_batch(1)
    server.http.post("ingest/", json={"items": items}).raise_for_status()

    assert "would delete 250 items and 0 signals" in server.cli("purge", "--older-than", "90d", "--dry-run").out
    assert "Deleted 250 items" in server.cli("purge", "--older-than", "90d", "-y").out

    assert server.http.get("items/?outcome=any&total=true").json()["total"] == 1
    assert "Payloads are kept for 30 days" in server.cli("retention", "set", "--payloads", "30d").out
