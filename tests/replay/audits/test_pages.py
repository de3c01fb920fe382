import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from papayya.site.admin.display import url_of
from replay.audits.models import SealedRun
from tests.console.support import signed_in
from tests.evidence.forging import break_span, edit_events, first, reseal
from tests.evidence.retrieval_runs import retrieval_run
from tests.factories import ProjectFactory, make_item
from tests.replay.audits.support import reword, zipped

LIST = "/admin/audits/sealedrun/"


@pytest.fixture
def staff(project):
    return signed_in("triager", project)


def test_a_failed_run_and_its_correction_link_to_each_other(staff, keep, theirs, tmp_path):
    break_span(theirs)
    old = keep(theirs)
    new = keep(retrieval_run(tmp_path / "new", seed=8), f"&recovers={old.uuid}")
    failed, corrected = staff.get(url_of(old)).text, staff.get(url_of(new)).text

    for said in ("earliest failed boundary is grounding", "INV-EVD-001", "disagreement of reasoning", url_of(new)):
        assert said in failed
    for said in (url_of(old), "The replayed fingerprint equals the original", "claim.supports[0].span[1]", "9000"):
        assert said in corrected
    assert ">corrected<" in staff.get(LIST).text
    assert url_of(new) not in staff.get(f"{LIST}?boundary__exact=grounding").text


def test_a_resealed_copy_points_to_the_first(staff, keep, theirs, copy):
    reword(copy)

    assert url_of(keep(theirs)) in staff.get(url_of(keep(copy))).text


def test_a_runs_text_stays_text(staff, keep, tmp_path):
    run = retrieval_run(tmp_path / "run", question="<script>alert(1)</script>\x00\ud83d")
    edit_events(run, lambda events: first(events, "output")["output"].update({"<img src=x>": "<img src=y>\ud83d"}))
    reseal(run)
    page = staff.get(url_of(keep(run))).text

    assert ("<script>alert" in page, "<img src=" in page.replace('<img src="', "")) == (False, False)
    assert "&lt;img src=y&gt;" in page


def test_a_run_with_nothing_readable_still_has_a_page(staff, keep, theirs):
    for path in theirs.glob("*.*"):
        path.write_bytes(b"\xff")

    assert "quarantined" in staff.get(url_of(keep(theirs))).text


def test_a_bad_upload_is_explained_on_the_form(staff):
    page = staff.post(f"{LIST}upload/", {"archive": SimpleUploadedFile("run.zip", b"PKnope"), "policy": "strict"})

    assert (page.status_code, "run.zip cannot be unpacked" in page.text, SealedRun.objects.count()) == (200, True, 0)


def test_audit_again_under_another_policy(staff, keep, theirs):
    run = keep(theirs)
    staff.post(url_of(run, "audit"), {"policy": "permissive"})
    run.refresh_from_db()

    assert (run.state, run.policy, "data-live" in staff.get(url_of(run)).text) == ("queued", "permissive", True)


def test_a_viewer_reads_and_a_stranger_sees_nothing(project, keep, theirs):
    run, item = keep(theirs), make_item(project)
    viewer, stranger = signed_in("viewer", project), signed_in("administrator", ProjectFactory())
    writes = [
        (f"{LIST}upload/", {"archive": SimpleUploadedFile("r.zip", zipped(theirs)), "policy": "strict"}),
        (f"{LIST}seal/", {"item": item.uuid}),
        (url_of(run, "audit"), {"policy": "audit"}),
    ]

    assert b"".join(viewer.get(url_of(run, "download"))) == zipped(theirs)
    assert [viewer.post(*write).status_code for write in writes] == [403] * 3
    assert [stranger.get(url_of(run, route)).status_code for route in ("change", "download")] == [404] * 2
    stranger.post(*writes[1])
    stranger.post(
        writes[0][0], {"archive": SimpleUploadedFile("r", zipped(theirs)), "policy": "strict", "recovers": run.uuid}
    )
    assert (SealedRun.objects.count(), url_of(run) in stranger.get(LIST).text) == (1, False)
