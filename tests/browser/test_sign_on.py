from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.console.provider import provider
from tests.factories import ProjectFactory


def test_a_person_signs_on_and_is_given_a_role(browser, live_server, settings, admin_user):
    ProjectFactory(name="billing")

    def window():
        context = browser.new_context(base_url=live_server.url)
        # The provider's page links a stylesheet on the internet, which is never asked for.
        context.route(lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1"), lambda route: route.abort())
        return context.new_page()

    with provider(settings) as idp, window() as person, window() as superuser:
        idp.put("/users/42", json={"preferred_username": "oncall", "email": "oncall@example.com"})
        person.goto("/admin/ledger/rate/")
        person.get_by_role("button", name="Sign on with Staff login").click()
        person.get_by_placeholder("sub").fill("42")
        person.get_by_role("button", name="Authorize").click()
        expect(person.get_by_text('"oncall", with no role in any project')).to_be_visible()

        superuser.goto("/admin/auth/user/")
        superuser.get_by_label("Username").fill("admin")
        superuser.get_by_label("Password").fill("password")
        superuser.get_by_role("button", name="Log in").click()
        expect(superuser.get_by_role("row", name="oncall")).to_contain_text("no role yet")
        superuser.get_by_role("link", name="oncall").click()
        superuser.get_by_label("billing").select_option("viewer")
        superuser.get_by_role("button", name="Save", exact=True).click()
        expect(superuser.get_by_role("row", name="oncall")).to_contain_text("viewer billing")

        person.reload()
        expect(person.get_by_label("Breadcrumbs")).to_contain_text("Rate card")
