import shutil

import pytest

from papayya.site.admin.display import url_of
from replay.audits import store
from replay.audits.tasks import audit_sealed_runs
from tests.console.support import press, see, signed_in
from tests.evidence.forging import break_span, edit
from tests.evidence.retrieval_runs import retrieval_run
from tests.factories import make_item

LIST = "/admin/audits/sealedrun/"
URL = "/api/v1/sealed-runs/"
FAILED = {"agent": "summarizer", "item_id": "doc-1", "partition_key": "acme", "input": {"text": "a"}}


@pytest.mark.parametrize(
    ("differs", "said"),
    [
        ({}, None),
        ({"input": {"text": "corrected"}}, None),
        ({"item_id": "again"}, None),
        ({"agent": "translator"}, 'agent "summarizer", and this one of "translator"'),
        ({"partition_key": "globex"}, 'tenant "acme", and this one of "globex"'),
        ({"item_id": "doc-2", "input": {"text": "b"}}, "neither the same item_id"),
        ({"item_id": "doc-2", "input_loss": "redacted"}, "neither the same item_id"),
    ],
)
def test_only_an_attempt_at_the_same_work_corrects_a_run(project, differs, said):
    old, _ = store.seal(make_item(project, **FAILED, output=""), actor="tests")
    new, _ = store.seal(make_item(project, **FAILED | differs), actor="tests", recovers=old)
    audit_sealed_runs()
    staff = signed_in("viewer", project)

    assert (new.last_link.recovered, new.last_link.unrelated) == (not said, bool(said))
    assert (">corrected<" in staff.get(LIST).text) == (not said)
    assert ("is unrelated" in see(staff, url_of(old))) == bool(said)
    assert (said or "recovered") in see(staff, url_of(new))


def test_the_command_does_not_call_another_questions_run_a_recovery(offline_cli, theirs, tmp_path):
    break_span(theirs)
    other = retrieval_run(tmp_path / "other", question="When does wax melt?")

    result = offline_cli("audit", other, "--recovers", theirs)

    assert (result.code, "The runs are unrelated" in result.out, "Not recovered." in result.out) == (1, True, True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run / "spec.json").write_text("{"),
        lambda run: edit(run, "spec.json", lambda spec: spec.update(description="Something else?")),
    ],
)
def test_a_run_whose_spec_was_damaged_can_still_be_corrected(offline_cli, theirs, tmp_path, damage):
    damage(theirs)

    assert offline_cli("audit", retrieval_run(tmp_path / "new", top_k=3), "--recovers", theirs).code == 0


def test_one_run_corrects_two_copies_until_it_is_unlinked(api, project, keep, theirs, tmp_path):
    copies = []
    for name in ("verify.json", "run_meta.json"):
        (shutil.copytree(theirs, tmp_path / name[:3]) / name).write_text("{}")
        copies.append(keep(tmp_path / name[:3]))
    staff = signed_in("triager", project)

    good = keep(theirs, f"&recovers={copies[0].uuid}")
    for recovers in (copies[1].uuid, ""):
        press(staff, url_of(good, "audit"), policy="strict", recovers=recovers)
    audit_sealed_runs()

    assert staff.get(LIST).text.count(">corrected<") == 2
    for copy in copies:
        [found] = api.get(URL, {"recovers": copy.uuid}).json()["results"]
        assert found["corrects"] == [{"run": str(c.uuid), "recovered": True, "unrelated": False} for c in copies]

    press(staff, url_of(good, "unlink"), old=copies[1].uuid)
    assert [link.old for link in good.corrects.all()] == copies[:1]
    assert api.post(f"{URL}{good.uuid}/audit/", {"recovers": None}).json()["corrects"] == []
