from playwright.sync_api import expect

from tests.evidence.forging import break_span
from tests.evidence.retrieval_runs import retrieval_run
from tests.factories import RecordFactory
from tests.replay.audits.support import zipped


def upload(tab, run):
    archive = {"name": f"{run.name}.zip", "mimeType": "application/zip", "buffer": zipped(run)}
    tab.get_by_label("Archive").set_input_files(archive)
    tab.get_by_role("button", name="Upload and audit").click()


def test_an_item_is_sealed_and_a_failed_run_is_corrected(page, server, tmp_path):
    record = RecordFactory()
    server.http.post("ingest/", json={"items": [record]})
    page.goto(f"/admin/ledger/item/{record['id']}/change/")
    page.get_by_role("button", name="Seal").click()
    expect(page.get_by_text("every boundary passes")).to_be_visible()

    break_span(failed := retrieval_run(tmp_path / "failed"))
    page.get_by_label("Breadcrumbs").get_by_role("link", name="Sealed runs").click()
    page.get_by_role("link", name="Upload a run").click()
    upload(page, failed)
    expect(page.get_by_text("The earliest failed boundary is grounding.")).to_be_visible()

    page.get_by_role("link", name="Upload a correction").click()
    upload(page, retrieval_run(tmp_path / "corrected", seed=8))
    expect(page.get_by_text("recovered", exact=True)).to_be_visible()
    page.get_by_role("link", name="failed.zip").click()
    expect(page.get_by_text("meets the exit criteria")).to_be_visible()
