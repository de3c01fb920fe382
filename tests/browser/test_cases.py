"""One case, through a failed fix, a good one and a regression, on a real server and worker."""

import re

from playwright.sync_api import expect

from tests.browser.test_incidents import AGENT, follow, press, record, sees


def deploy(server, source):
    (server.folder / "agent.py").write_text(source)
    return server.cli("deploy", "--json").json["agents"][0]["version"]


def stat(page, name):
    return expect(page.locator(".pp-stat", has_text=re.compile(f"^{name}")).locator("b"))


def release_what_is_outstanding(page, verdict):
    press(page, "Release 6 outstanding")
    press(page, "Release up to 6 items")
    stat(page, verdict).to_have_text("6")
    follow(page, "Overview")
    follow(page, "Blank summaries")


def test_a_case_from_first_sight_to_its_regression(page, server):
    record(server, 20, "A fine day.", agent_version="v1")
    hollow = record(server, 5, "", agent_version="v2")
    probe = server.cli("pull", "--like", hollow[0], "--json").json["proposals"][0]["probe"]
    page.goto(f"/admin/recovery/preview/cohort/?probe={probe}")
    follow(page, "Open a case")
    page.get_by_label("Title").fill("Blank summaries")
    record(server, 1, "", agent_version="v2")
    press(page, "Open the case")
    stat(page, "Outstanding").to_have_text("6")
    sees(page, "6 items cannot be re-driven")

    deploy(server, AGENT.replace('f"All about {doc}."', '""'))
    release_what_is_outstanding(page, "Still not ok")
    stat(page, "Outstanding").to_have_text("6")
    expect(page.get_by_text("not put right")).to_have_count(6)
    press(page, "Resolve…")
    press(page, "Resolve the case")
    sees(page, "The case has 6 outstanding items")

    fix = deploy(server, AGENT)
    page.reload()
    release_what_is_outstanding(page, "Recovered")
    stat(page, "Outstanding").to_have_text("0")
    page.get_by_label("Note").fill("The prompt had lost its example.")
    press(page, "Add the note")
    expect(page.get_by_label("Timeline")).to_contain_text("The prompt had lost its example.")
    press(page, "Resolve…")
    press(page, "Resolve the case")
    sees(page, f"Resolved in {fix}.")

    record(server, 99, "A fine day.", agent_version=fix)
    record(server, 1, "", agent_version=fix)
    server.cli("drift", "scan")
    follow(page, "Overview")
    expect(page.locator(".pp-concern").first).to_contain_text("Case, regressed: 1 of 7 items outstanding")
    follow(page, "Blank summaries")
    sees(page, f"It came back on {fix}: 1 of 100 items")
    with page.expect_download() as download:
        follow(page, "Report")
    assert "| acme | 7 | 6 | 0 | 1 |" in download.value.path().read_text()
