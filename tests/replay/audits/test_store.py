import io
import json
import shutil
import uuid
import zipfile
from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.core import limits
from papayya.evidence.audit.auditing import Examined, audit
from papayya.evidence.format.folder import Folder
from papayya.ledger.models import AuditEntry, Item, ItemRecord
from papayya.operations.erasing import facts_alone
from papayya.runner.agents import deploy
from papayya.sdk.bundle.archive import pack
from replay.audits import tasks
from replay.audits.models import Correction, SealedRun
from replay.audits.purging import purge
from replay.audits.store import seal as seal_on_server
from replay.audits.store import upload
from tests.evidence.forging import break_span, edit, edit_events, first, reseal
from tests.evidence.own_runs import record_of, seal, write_agent
from tests.evidence.retrieval_runs import retrieval_run
from tests.factories import ProjectFactory, RecordFactory, make_item, store
from tests.replay.audits.support import reword, zipped
from tests.support import needs_postgres, race

URL = "/api/v1/sealed-runs/"


def stored(storage):
    return [path for path in storage.rglob("*") if path.is_file()]


def test_an_upload_is_kept_as_it_came_and_audited_by_the_task(api, theirs, storage):
    break_span(theirs)
    sent = zipped(theirs)
    queued = api.post(URL, sent, content_type="application/zip")
    tasks.audit_sealed_runs()
    run = api.get(f"{URL}{queued.json()['id']}/").json()

    assert (queued.status_code, queued.json()["state"], queued.json()["report"]) == (201, "queued", None)
    assert (run["state"], run["boundary"], run["producer"]) == ("failed", "grounding", "bijux-canon-reason 0.3.9")
    assert run["report"] == audit(Examined(Folder(theirs, "upload")))
    assert b"".join(api.get(f"{URL}{run['id']}/archive/")) == sent == stored(storage)[0].read_bytes()
    assert api.get(f"{URL}{run['id']}/archive/")["Content-Type"] == "application/octet-stream"
    assert [len(api.get(f"{URL}?boundary={name}").json()["results"]) for name in ("grounding", "input")] == [1, 0]
    assert set(AuditEntry.objects.filter(subject=run["id"]).values_list("action", flat=True)) == {
        *("sealed_run.uploaded", "sealed_run.audit", "sealed_run.failed")
    }


def test_any_storage_backend_will_do(keep, theirs, settings, storage):
    settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}

    assert (keep(theirs).state, stored(storage)) == ("passed", [])


def test_the_same_files_are_kept_once(keep, theirs, copy, storage):
    assert (keep(theirs), len(stored(storage))) == (keep(copy), 1)


@pytest.mark.parametrize("body", [b"", b"not an archive", b"PK\x05\x06" + bytes(18)])
def test_what_is_not_a_run_is_refused_and_nothing_is_kept(api, storage, body):
    response = api.post(URL, body, content_type="application/zip")

    assert (response.status_code, SealedRun.objects.count(), stored(storage)) == (400, 0, [])


def test_a_copy_that_was_edited_and_fully_resealed_is_caught(keep, theirs, copy):
    reword(copy)
    assert audit(Examined(Folder(copy)))["ok"]
    original, forged = keep(theirs), keep(copy)

    assert (original.state, forged.state, forged.known_manifest) == ("passed", "quarantined", original.manifest_digest)
    assert [finding["check"] for finding in forged.report["findings"]] == ["known_manifest"]
    assert "corrected run, make it again with another seed" in forged.report["next_step"]

    shutil.copy(theirs / "verify.json", theirs / "verify.verify.json")
    assert keep(theirs).state == "passed"


def test_another_project_has_its_own_memory(keep, theirs, copy):
    upload(ProjectFactory(), io.BytesIO(zipped(theirs)), "theirs", actor="tests")
    reword(copy)

    assert keep(copy).state == "passed"


@pytest.mark.parametrize("name", ["manifest.json", "trace.jsonl", "fingerprint.txt"])
def test_a_good_copy_is_not_blamed_for_a_damaged_one_that_came_first(keep, theirs, copy, name):
    (copy / name).write_bytes((copy / name).read_bytes().replace(b"0", b"1", 1))

    assert (keep(copy).state, keep(theirs).state) == ("quarantined", "passed")


def test_a_damaged_copy_that_is_then_resealed_is_caught(keep, theirs, copy):
    edit_events(theirs, lambda events: first(events, "claim")["claim"].update(confidence=1.0))
    keep(theirs)
    reseal(theirs)

    assert [finding["check"] for finding in keep(theirs).report["findings"]] == ["known_manifest"]


@needs_postgres
@pytest.mark.django_db(transaction=True)
def test_of_two_copies_at_once_one_is_the_first(project, theirs, copy):
    reword(copy)
    race(*(lambda run=run: upload(project, io.BytesIO(zipped(run)), "run", actor="t") for run in (theirs, copy)))

    assert sorted(map(bool, SealedRun.objects.values_list("known_manifest", flat=True))) == [False, True]


def test_a_run_of_our_own_is_held_to_its_item_even_if_no_copy_was_kept(keep, project, tmp_path):
    [item] = store(project, [record_of(write_agent(tmp_path / "code"))])
    genuine = seal(item.record.load(), tmp_path / "genuine")
    forged = shutil.copytree(genuine, tmp_path / "forged")
    edit(forged, "spec.json", lambda spec: spec["constraints"].update(input={"question": "Another question"}))
    reseal(forged)

    assert audit(Examined(Folder(forged)))["ok"]
    assert [(run.state, run.item) for run in (keep(forged), keep(genuine))] == [("quarantined", item), ("passed", item)]


def test_an_item_is_sealed_here_to_the_same_bytes_as_by_the_command(api, project, tmp_path):
    item = make_item(project, item_id="co_41", input={"b": "\x00\ud83d", "a": 2**70})
    made, again = (api.post(f"{URL}seal/", {"item": "co_41"}) for _ in range(2))
    tasks.audit_sealed_runs()
    run = SealedRun.objects.get()

    assert (made.status_code, again.status_code, run.state, run.item, run.tenant) == (201, 200, "passed", item, "acme")
    assert run.digest == Folder(seal(item.record.load(), tmp_path / "run")).digest()


def test_an_item_that_has_not_finished_is_not_sealed(api, project):
    record = RecordFactory(running=True, steps=[{"label": "fetch", "output": 1}])
    del record["output"]
    store(project, [record])
    response = api.post(f"{URL}seal/", {"item": record["id"]})

    assert (response.status_code, response.json()["error"]["code"]) == (409, "unsealable")


def test_an_item_whose_values_were_purged_is_not_sealed_and_convicts_no_copy(api, keep, project, tmp_path):
    item = make_item(project)
    genuine = seal(record := item.record.load(), tmp_path / "run")
    ItemRecord.objects.update(**ItemRecord.columns_for(json.dumps(facts_alone(record))))
    Item.objects.update(purged_at=timezone.now())

    assert "purged" in api.post(f"{URL}seal/", {"item": str(item.uuid)}).json()["error"]["message"]
    assert keep(genuine).state == "passed"


def test_pins_come_from_the_deployed_folder_and_never_from_the_servers_disk(api, project, tmp_path):
    agent = write_agent(tmp_path / "code")
    archive = pack({path.name: path for path in agent.parent.iterdir()})
    limit = {"concurrency": 1, "max_duration_seconds": 5}
    [deployed] = deploy(project, archive, "agent.py", [{"name": "keeper", **limit}], actor="tests")
    record = record_of(agent)
    items = store(project, [record, record | {"id": str(uuid.uuid4()), "agent_version": deployed.version}])
    refused, sealed = (api.post(f"{URL}seal/", {"item": str(item.uuid)}) for item in items)

    assert (refused.status_code, "--upload" in refused.json()["error"]["message"]) == (409, True)
    with SealedRun.objects.get(uuid=sealed.json()["id"]).archive.open() as kept:
        assert "provenance/notes/notes.txt" in zipfile.ZipFile(kept).namelist()


def test_a_correction_is_linked_and_judged_by_the_six_criteria(api, keep, theirs, tmp_path):
    break_span(theirs)
    old = keep(theirs)
    new = keep(retrieval_run(tmp_path / "new", seed=8), f"&recovers={old.uuid}")

    said = api.get(f"{URL}{new.uuid}/").json()
    assert (said["recovers"], said["recovered"], said["recovery"]["old"]["unchanged"]) == (str(old.uuid), True, True)
    assert [each["passed"] for each in said["recovery"]["criteria"]] == [True] * 6
    for run in (old, new):
        assert api.post(f"{URL}{old.uuid}/audit/", {"recovers": str(run.uuid)}).status_code == 409


def test_editing_the_failed_run_is_no_correction(keep, theirs, copy):
    break_span(copy)
    patched = keep(theirs, f"&recovers={keep(copy).uuid}")

    assert (patched.state, patched.last_link.recovered) == ("quarantined", False)


@pytest.mark.parametrize("damage", ["changed", "lost"])
def test_damage_in_storage_is_said_and_uploading_again_mends_it(api, keep, theirs, copy, storage, damage):
    run = keep(theirs)
    reword(copy)
    stored(storage)[0].write_bytes(zipped(copy)) if damage == "changed" else stored(storage)[0].unlink()
    api.post(f"{URL}{run.uuid}/audit/")
    tasks.audit_sealed_runs()
    run.refresh_from_db()

    assert (run.state, run.report, "storage" in run.error) == ("unaudited", None, True)
    assert (keep(theirs).state, len(stored(storage))) == ("passed", 1)


def test_the_sweep_takes_over_from_a_dead_worker_and_gives_up_in_the_end(keep, theirs):
    run = SealedRun.objects.filter(pk=keep(theirs).pk)
    for minutes, attempts, state in ((5, 1, "queued"), (-5, 1, "passed"), (-5, tasks.MOST_ATTEMPTS, "unaudited")):
        expiry = timezone.now() + timedelta(minutes=minutes)
        run.update(state="queued", claim_token=uuid.uuid4(), claim_expires_at=expiry, attempts=attempts)
        tasks.audit_sealed_runs()

        assert run.get().state == state


@pytest.mark.parametrize("how", ["purge", "the item is deleted"])
def test_a_purge_removes_the_run_its_files_and_what_others_quote_of_it(
    project, storage, django_capture_on_commit_callbacks, how
):
    gone, stays = make_item(project, partition_key="leaving", output="a secret"), make_item(project)
    old, _ = seal_on_server(gone, actor="tests")
    seal_on_server(stays, actor="tests", recovers=old)
    tasks.audit_sealed_runs()
    assert "a secret" in SealedRun.objects.get(item=stays).last_link.recovery_text

    with django_capture_on_commit_callbacks(execute=True):
        if how == "purge":
            assert purge(SealedRun.objects.filter(tenant="leaving"), actor="tests") == 1
        else:
            Item.objects.filter(pk=gone.pk).delete()

    assert "a secret" not in str([*SealedRun.objects.values(), *Correction.objects.values()])
    assert [path.name for path in stored(storage)] == [f"{SealedRun.objects.get().uuid}.zip"]


def test_an_upload_has_a_limit(cli, theirs, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1_000)
    result = cli("audit", theirs, "--upload")

    assert (result.code, "over the upload limit" in result.err) == (2, True)


def test_the_command_finds_a_pin_that_has_moved(cli, project, tmp_path):
    store(project, [record_of(write_agent(tmp_path / "code"))])
    (tmp_path / "code/notes.txt").rename(tmp_path / "moved.txt")

    assert "--pin notes=PATH" in cli("seal", "q-1", "--out", "run").err
    assert 'Did you mean "notes"' in cli("seal", "q-1", "--out", "run", "--pin", "note=moved.txt").err
    assert cli("seal", "q-1", "--out", "run", "--pin", "notes=moved.txt").code == 0
    assert cli("audit", "run").code == 0
