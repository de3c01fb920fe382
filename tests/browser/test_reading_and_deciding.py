"""A conversation, the review queue, and forms that are refused or sent too late."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_incidents import deploy_the_fix, follow, press, record, sees
from tests.console.chats import ANSWER, ASKED, chat
from tests.factories import RecordFactory

FEED = "/admin/ledger/item/"


def open_item(page, name):
    page.goto(f"{FEED}?q={name}")
    follow(page, name)


def test_a_chat_is_read_turn_by_turn(page, server):
    fields = chat(bye="")
    fields["steps"][1]["output"] = {"status": "late", "log": "<img src=http://127.0.0.1:9/a.png> " * 20}
    server.http.post("ingest/", json={"items": [RecordFactory(item_id="ORD-48201", **fields)]}).raise_for_status()

    page.goto(FEED)
    page.get_by_label("Search by id").fill("#ord-48201")
    page.keyboard.press("Enter")
    follow(page, "ORD-48201")

    turns = page.get_by_role("article")
    expect(turns.locator("header b")).to_have_text(["System", "User", "look_up", "Assistant", "User", "Assistant"])
    expect(page.get_by_text(ASKED)).to_have_count(1)
    expect(page.locator(".pp-fault")).to_contain_text("degraded")
    expect(turns.get_by_text("Arguments")).to_be_hidden()
    press(page, "Open all")
    expect(turns.get_by_text("Arguments")).to_be_visible()

    turns.filter(has_text=ANSWER).get_by_role("link", name="JSON").click()
    expect(page.locator(".pp-step[open]")).to_contain_text("finish_reason")
    press(page, "Open all")
    expect(page.locator(".pp-step[open]")).to_have_count(5)


def test_flagged_items_are_released_and_reviewed_from_the_keyboard(page, server):
    first, second, third = record(server, 3, "The wrong day.")
    deploy_the_fix(server)
    page.goto(f"{FEED}?triage=any&group=reason&outcome=ok")
    page.get_by_label("Select this page").check()
    sees(page, "1 group selected: 3 items")
    page.get_by_role("button", name="Flag", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Flag 3 items?")
    press(page, "Flag them")
    sees(page, "Flagged 3 items")

    page.goto("/admin/recovery/preview/cohort/?flagged=true&agent=summarizer")
    press(page, "Continue to release")
    page.get_by_label("Canary", exact=True).fill("7")
    for version in ("Each item's own", "Current version"):
        with page.expect_navigation():
            page.get_by_label(version).check()
    page.get_by_label("Rate", exact=True).fill("fast")
    press(page, "Release up to 3 items")
    sees(page, "Write a rate such as")
    expect(page.get_by_label("Canary", exact=True)).to_have_value("7")
    expect(page.get_by_label("Rate", exact=True)).to_have_value("fast")
    page.reload()
    expect(page.get_by_label("Canary", exact=True)).to_have_value("7")
    page.get_by_label("Canary", exact=True).fill("")
    page.get_by_label("Rate", exact=True).fill("")
    press(page, "Release up to 3 items")
    sees(page, "3 of 3 items re-driven")
    follow(page, "Needs review")
    follow(page, "Review one by one")

    for key, name, left in (
        ("j", second, "3 left"),
        ("a", third, "2 left"),
        ("u", second, "3 left"),
        ("r", third, "2 left"),
        ("a", first, "1 left"),
        ("a", first, "Nothing is left"),
    ):
        page.wait_for_load_state()
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_label("Review")).to_contain_text(left)
    follow(page, "Back to the release")
    sees(page, "Recovered2")
    sees(page, "Still not ok1")


@pytest.mark.parametrize("mishap", ["refused", "logged out"])
def test_a_flag_that_was_not_taken_is_still_in_its_form(page, server, mishap):
    open_item(page, record(server, 1, "The wrong day.")[0])
    typed = {"What was wrong?": "It was\nMonday", "The right output": '{"summary": '}
    press(page, "This one was wrong")
    for label, text in typed.items():
        page.get_by_role("textbox", name=label).fill(text)
    if mishap == "logged out":
        page.context.clear_cookies(name="papayya_session")
    press(page, "Flag it")
    if mishap == "logged out":
        page.get_by_label("Username").fill(server.username)
        page.get_by_label("Password").fill(server.password)
        press(page, "Log in")

    expect(page.get_by_role("dialog")).to_contain_text("not JSON" if mishap == "refused" else "Your login had ended")
    for label, text in typed.items():
        expect(page.get_by_role("textbox", name=label)).to_have_value(text)
    page.get_by_role("textbox", name="The right output").fill("[Refund] It is on its way.")
    press(page, "Flag it")
    sees(page, "stored as text: [Refund] It is on its way.")
    press(page, "This one was wrong")
    expect(page.get_by_role("textbox", name="What was wrong?")).to_be_empty()


def test_a_refused_key_keeps_its_name_and_a_reload_makes_no_second_one(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/admin/ledger/apikey/")
    page.get_by_label("Name").fill("checkout")
    page.get_by_label("record:").uncheck()
    press(page, "Create the key")
    sees(page, "Scopes: This field is required")
    expect(page.get_by_label("Name")).to_have_value("checkout")

    page.get_by_label("read:").check()
    press(page, "Create the key")
    sees(page, "cpk_")
    page.reload()
    sees(page, "no other was made")
    revoke = page.get_by_role("row", name="checkout").get_by_role("button", name="Revoke")
    revoke.evaluate("button => scrollTo(0, 0)")
    expect(revoke).to_be_in_viewport(ratio=1)
