"""Three incidents, from login to diff, on a real server and worker."""

import re
import zipfile

from playwright.sync_api import expect

from tests.factories import RecordFactory

AGENT = """
import papayya

@papayya.agent(name="summarizer")
def summarizer(run, doc):
    return run.step("summarize", lambda: {"summary": f"All about {doc}.", "language": "en"})()
"""


def record(server, count, summary, **fields):
    output = {"summary": summary, "language": "en"}
    records = RecordFactory.build_batch(
        count, steps=[{"label": "summarize", "output": output}], output=output, **fields
    )
    assert server.http.post("ingest/", json={"items": records}).json()["stored"] == count
    return [each["item_id"] for each in records]


def deploy_the_fix(server):
    (server.folder / "agent.py").write_text(AGENT)
    assert server.cli("deploy").code == 0


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def sees(page, text):
    expect(page.locator("#main")).to_contain_text(text)


def test_by_example(page, server):
    sees(page, "Send your first item")
    record(server, 20, "A fine day.")
    hollow = record(server, 6, "")
    deploy_the_fix(server)
    sees(page, "Nothing needs you now")  # the page noticed by itself, and every item ended ok

    follow(page, "Triage")
    page.get_by_label("Search by id").fill(hollow[0])
    page.keyboard.press("Enter")
    follow(page, hollow[0])
    press(page, "Find everything like this")
    sees(page, "Not available for this item")
    follow(page, re.compile('^6 items.*gave no value for "summary"'))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_label("Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("papayya pull --probe ")
    with page.expect_download() as download:
        press(page, "Download fixtures")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(server.folder)
    assert server.cli("verify", "--fixtures", "fixtures", "--json").json["counts"]["fixed"] == 6

    press(page, "Continue to release")
    page.get_by_role("button", name="Release up to 6 items").dblclick()
    sees(page, "Recovered6")
    assert len(server.http.get("releases/").json()["results"]) == 1
    follow(page, hollow[0])
    expect(page.locator(".pp-diff").first).to_have_text(f'"""All about {hollow[0]}."')


def test_by_episode(page, server):
    record(server, 210, "A fine day.", agent_version="before")
    hollow = record(server, 12, "", agent_version="after")
    deploy_the_fix(server)
    follow(page, "Drift")
    press(page, "Scan now")

    follow(page, "Overview")
    follow(page, 'step gave no value for "summary"')
    sees(page, "The version changed at the onset, from before to after")
    follow(page, "Open its cohort")
    press(page, "Continue to release")
    page.get_by_label("Canary", exact=True).fill("3")
    page.get_by_text("Brakes, reuse and effects").click()
    page.get_by_label("Wait for me after the canary").check()
    press(page, "Release up to 12 items")
    press(page, "Resume…")
    sees(page, "3 of 12 items re-driven")
    press(page, "Resume the release")
    sees(page, "Recovered12")
    follow(page, hollow[-1])
    expect(page.locator(".pp-diff").first).to_contain_text(f"All about {hollow[-1]}.")


def test_by_flag_on_a_phone(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    wrong = record(server, 60, "All about nothing.", partition_key="<b>acme</b>" * 20)
    deploy_the_fix(server)
    page.get_by_label("Menu", exact=True).click()
    follow(page, "Triage")
    follow(page, "All items")
    follow(page, wrong[-1])
    press(page, "This one was wrong")
    page.get_by_label("What was wrong?").fill("It names no document")
    press(page, "Flag it")
    sees(page, "It names no document")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    signals = [{"item_id": name, "partition_key": "<b>acme</b>" * 20} for name in wrong[:54]]
    server.http.post("signals/batch/", json={"signals": signals}).raise_for_status()

    page.goto("/admin/")
    follow(page, "55 items are flagged")
    page.get_by_label("Select this page").check()
    press(page, "Select all 55")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    press(page, "Release…")
    press(page, "Release up to 55 items")
    sees(page, "55 of 55 items re-driven")
    follow(page, "Needs review")
    follow(page, wrong[0])
    expect(page.locator("ins").first).to_have_text(f"{wrong[0]}.")
    press(page, "Accept")
    sees(page, "54 left to review")


def test_from_a_phrase_to_a_release(page, server):
    record(server, 20, "A fine day.", tags={"prompt": "v6"})
    declined = record(server, 6, "Well, I am SORRY <b>to</b> say no.", tags={"prompt": "v7"})
    deploy_the_fix(server)
    follow(page, "Triage")
    bar = page.get_by_label("Search by content")

    bar.fill("is:fenced OR tag.pro")
    expect(page.locator("datalist option[value='is:fenced OR tag.prompt:v7']")).to_have_count(1)
    bar.fill('output.sumary:~"sorry"')
    bar.press("Enter")
    sees(page, 'Did you mean "output.summary"?')
    expect(page.get_by_role("alert").locator("mark")).to_contain_text("output.sumary")
    bar.fill('output.summary:~"sorry <b>"')
    bar.press("Enter")
    expect(page.locator(".pp-line mark")).to_have_text(["SORRY <b>"] * 6)
    follow(page, declined[0])
    expect(page.locator("mark").first).to_have_text("SORRY <b>")
    page.go_back()

    follow(page, "See them as a cohort")
    sees(page, "100% have tag.prompt:v7, against 0%")
    press(page, "Continue to release, at any outcome")
    press(page, "Release up to 6 items")
    sees(page, "Recovered6")
