"""What must hold on all pages at once."""

from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from papayya.console import urls
from papayya.ledger.keys import create_key
from papayya.operations import purging
from papayya.site.admin.display import url_of
from tests.console.support import Page, every_page, evidence, incident, people_pages, press, see, signed_in
from tests.factories import ProjectFactory
from tests.replay.releases.support import preview_of

MARKUP = '"\'><x-mark x-data="1">{{7}}&amp;'


def test_recorded_text_is_always_text(project, staff, admin_client):
    evidence(project, items := incident(project, text=MARKUP), text=MARKUP)
    _, secret = create_key(project, MARKUP, ["read"], actor="tests")
    assert staff.post("/v1/traces", headers={"X-Api-Key": secret}).status_code == 403
    pages = {name: see(staff, url) for name, url in every_page(project).items()}
    ProjectFactory(name=MARKUP).members.add(staff.user)
    pages |= {name: see(admin_client, url) for name, url in people_pages(staff.user).items()}
    pages["proposals"] = press(staff, "/admin/recovery/preview/search/", like=items[-1].item_id)
    pages["refusal"] = see(staff, "/admin/ledger/item/", agent=MARKUP)
    pages["mistake"] = see(staff, "/admin/ledger/item/", where=f"is:nothing {MARKUP}")

    for name, page in pages.items():
        assert not [tag for tag, attributes in page.tags if tag == "x-mark" or attributes.get("x-data") == "1"], name
    without = {name for name, page in pages.items() if MARKUP not in page}
    assert without == {"model changes", "project", "alerts", "retention", "OpenTelemetry", "upload a sealed run"}
    assert any(f"v3{MARKUP} deployed" in attributes.get("title", "") for _, attributes in pages["overview"].tags)


def test_no_page_runs_a_query_a_row(admin_client):
    def queries(bad):
        project = ProjectFactory()
        evidence(project, incident(project, bad=bad), count=bad // 10)
        for _ in range(bad // 10):
            preview_of(project)
            signed_in("viewer", project)
        client, counts = signed_in("administrator", project), {}
        client.get(url_of(project.items.first()))
        admin_client.get(url_of(project.items.first()))
        for person, pages in ((client, every_page(project)), (admin_client, people_pages(client.user))):
            for name, url in pages.items():
                with CaptureQueriesContext(connection) as captured:
                    assert person.get(url).status_code == 200, name
                counts[name] = len(captured)
        return counts

    few = queries(10)
    assert queries(50) == few
    assert max(few.values()) < 75  # a dashboard has one for each bar


def test_staff_see_nothing_of_another_project(project, staff):
    theirs = ProjectFactory(name="secret")
    evidence(theirs, items := incident(theirs, text="-secret"), text="-secret")

    for name, url in every_page(theirs).items():
        response = staff.get(url)
        if any(part in url for part in ("/change/", "/diff/", "/declare/")):
            assert response.status_code == 404, name
        elif "secret" not in url:
            assert "secret" not in response.text, name
    assert {staff.get(url).status_code for url in people_pages(staff.user).values()} == {403}
    assert "No item has the id" in press(staff, "/admin/recovery/preview/search/", like=items[-1].uuid)
    assert "No item matches" in see(staff, "/admin/ledger/item/", q=items[-1].uuid)
    assert "secret" not in staff.get("/admin/ledger/auditentry/", {"project__id__exact": theirs.pk}, follow=True).text
    assert "secret" not in staff.get("/admin/search/?s=secret&extended=1").text
    complete = {"app_label": "ledger", "model_name": "step", "field_name": "item"}
    assert staff.get("/admin/autocomplete/", complete).status_code == 404

    staff.post("/admin/ledger/item/", {"action": "dismiss", "_selected_action": items[-1].pk, "index": 0})
    assert not theirs.items.filter(triage="dismissed").exists()
    rows = {"mark": items[-1], "pause": theirs.releases.get(), "accept": theirs.episodes.get()}
    for route, row in (rows | {"revoke": theirs.keys.get(), "release": theirs.previews.last()}).items():
        assert staff.post(url_of(row, route)).status_code == 404
    for url in ("/admin/switch/", "/admin/ledger/apikey/create/"):
        assert staff.post(url, {"in_project": theirs.pk, "name": "mine", "scopes": "read"}).status_code == 403


def test_pages_open_after_a_purge(project, staff):
    evidence(project, items := incident(project))
    pages = every_page(project)
    for terms in ({"payloads_only": True}, {}):
        job = purging.start(project, actor="tests", tenant="acme", **terms)
        while type(job).objects.filter(pk=job.pk, finished_at=None).exists():
            purging.advance(job)
        for name in ("source", "re-drive", "diff"):
            assert "payloads were purged on" in see(staff, pages[name]), name
        assert {staff.get(url).status_code for url in pages.values()} <= {200, 404}
    assert staff.get(url_of(items[0])).status_code == 404


def test_an_empty_project_says_what_to_do_on_each_page(staff):
    home = see(staff, "/admin/")
    assert "Send your first item" in home
    assert "@papayya.agent" in home
    for link in {href for href, _ in home.links if href.startswith("/admin/")}:
        Page(staff.get(link))
    assert "No item has finished yet" in see(staff, "/admin/ledger/item/")
    assert "Nothing has moved" in see(staff, "/admin/drift/")


def test_odd_addresses_get_an_answer(project, staff):
    evidence(project, incident(project, bad=10))
    for url in every_page(project).values():
        if "?" not in url:
            assert staff.get(f"{url}?p=-9&span=x&verdict=x").status_code in (200, 302), url
            assert staff.get(f"{url}?q=%00").status_code in (200, 400), url
    for id in ("x", "9" * 30, "%00"):
        assert staff.get(f"/admin/ledger/item/{id}/change/").status_code == 404


def test_no_app_shows_djangos_list_of_its_tables(project, admin_client):
    for app in {model._meta.app_label for model in admin.site._registry}:
        response = admin_client.get(f"/admin/{app}/", follow=True)
        assert (response.status_code, len(response.redirect_chain)) == (200, 1), app


def test_an_action_on_what_is_no_row_is_refused(project, staff):
    for key in ("abc", "", "9" * 30):
        assert "Select them again" in press(
            staff, "/admin/ledger/item/", action="dismiss", _selected_action=key, index=0
        )


def test_every_page_needs_a_login_and_a_role(project, client):
    roleless = signed_in("viewer")
    for route in (route for route in urls.pages if route.name):
        url = reverse(f"admin:{route.name}", args=[1] * len(route.pattern.converters))
        assert "/login/" in client.get(url)["Location"], url
        assert roleless.get(url).status_code == 403, url
