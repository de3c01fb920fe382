"""From an upstream rename to reconciled links, in a browser, with a real worker and the real sandbox."""

from playwright.sync_api import expect

from tests.factories import RecordFactory
from tests.support import MARKER

AGENT = """
import papayya

repair = papayya.adapter("greeter.adapter.json")

@papayya.agent(name="greeter")
def greeter(payload):
    return {"greeting": repair(payload)["customer"]["name"]}
"""


def greeted(count, field):
    payload = {"id": 2**64 + 1, "customer": {field: MARKER, "plan": "team"}}
    output = {"greeting": MARKER if field == "name" else None}
    return RecordFactory.build_batch(count, agent="greeter", input=payload, output=output)


def test_a_rename_upstream_is_repaired_approved_deployed_and_reconciled(page, server, installation):
    server.http.post("ingest/", json={"items": greeted(220, "name") + greeted(30, "full_name")}).raise_for_status()
    [episode] = server.cli("drift", "scan", "--json").json["episodes"]

    page.goto(f"/admin/drift/episode/{episode['id']}/change/")
    page.get_by_role("link", name="Open an incident").click()
    page.get_by_role("button", name="Open the incident").click()
    expect(page.get_by_role("row", name="$.customer.name")).to_have_text("$.customer.namestringnothing30")
    evidence = page.url

    page.get_by_role("button", name="Request a proposal").click()
    expect(page.locator(".pp-stat", has_text="Current implementation")).to_contain_text("0 of 30 pass")
    expect(page.locator(".pp-stat", has_text="Proposed repair").first).to_contain_text("30 of 30 pass")
    expect(page.get_by_text("$.customer.name: expected string, produced nothing")).to_have_count(25)
    expect(page.get_by_text("move $.customer.full_name to $.customer.name")).to_be_visible()
    page.get_by_text("Run history and provenance").click()
    expect(page.get_by_text("30 observations of greeter, from the snapshot")).to_be_visible()
    assert MARKER not in page.content()

    page.get_by_role("button", name="Approve the repair").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the adapter").click()
    download.value.save_as(server.folder / download.value.suggested_filename)
    (server.folder / "agent.py").write_text(AGENT)
    assert server.cli("deploy").code == 0
    page.goto(evidence)
    expect(page.locator(".pp-stat", has_text="Missing")).to_have_text("Missing30")

    released = server.cli("release", "--drift-episode", episode["id"], "--latest", "-y", "--json")
    assert (released.code, released.json["counts"]["recovered"]) == (0, 30)
    page.reload()
    expect(page.locator(".pp-stat", has_text="Reconciled")).to_have_text("Reconciled30")
    expect(page.get_by_role("heading", name="Incident", level=2)).to_contain_text("reconciled")
    assert MARKER not in installation.log.read_text()
