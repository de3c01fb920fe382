"""Real Chromium. `page` is signed in to the `server` fixture's project; `visitor` is not signed in."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import PATIENCE


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other tests must not inherit
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 500)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visitor(browser, server):
    """Fails the test on a console error, or on a request to any other host, which is never sent."""
    context = browser.new_context(base_url=server.url, viewport={"width": 1366, "height": 850})
    context.set_default_timeout(PATIENCE * 500)
    faults = []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    context.route(lambda url: urlsplit(url).netloc != urlsplit(server.url).netloc, refuse)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def page(visitor, server):
    visitor.goto("/admin/")
    visitor.get_by_label("Username").fill(server.username)
    visitor.get_by_label("Password").fill(server.password)
    visitor.get_by_role("button", name="Log in").click()
    visitor.get_by_label("Switch project").click()
    visitor.get_by_role("button", name=server.project).click()
    expect(visitor.get_by_label("Breadcrumbs")).to_contain_text(server.project)
    return visitor
