"""What must hold on all pages at once."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from papayya.operations import purging
from papayya.site.display import url_of
from tests.console.support import Page, every_page, incident, press, see, signed_in
from tests.factories import ProjectFactory
from tests.releases.support import preview_of

MARKUP = '"\'><x-mark x-data="1">{{7}}&amp;'


def test_recorded_text_is_always_text(project, staff):
    items = incident(project, text=MARKUP)
    pages = {name: see(staff, url) for name, url in every_page(project).items()}
    pages["proposals"] = press(staff, "/admin/recovery/preview/search/", like=items[-1].item_id)
    pages["refusal"] = see(staff, "/admin/ledger/item/", agent=MARKUP)

    for name, page in pages.items():
        assert not [tag for tag, attributes in page.tags if tag == "x-mark" or attributes.get("x-data") == "1"], name
    without = {name for name, page in pages.items() if MARKUP not in page}
    assert without == {"model changes", "project", "alerts"}
    assert any(f"v3{MARKUP} deployed" in attributes.get("title", "") for _, attributes in pages["overview"].tags)


def test_no_page_runs_a_query_a_row(db):
    def queries(bad):
        project = ProjectFactory()
        incident(project, bad=bad)
        for _ in range(bad // 10):
            preview_of(project)
        client, counts = signed_in("administrator", project), {}
        client.get(url_of(project.items.first()))
        for name, url in every_page(project).items():
            with CaptureQueriesContext(connection) as captured:
                assert client.get(url).status_code == 200
            counts[name] = len(captured)
        return counts

    few = queries(10)
    assert queries(50) == few
    assert max(few.values()) < 60  # a dashboard has one for each bar


def test_staff_see_nothing_of_another_project(project, staff):
    theirs = ProjectFactory(name="secret")
    items = incident(theirs, text="-secret")

    for name, url in every_page(theirs).items():
        response = staff.get(url)
        if "/change/" in url or "/diff/" in url:
            assert response.status_code == 404, name
        elif "secret" not in url:
            assert "secret" not in response.text, name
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
    items = incident(project)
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
    incident(project, bad=10)
    for url in every_page(project).values():
        if "?" not in url:
            assert staff.get(f"{url}?p=-9&span=x&verdict=x").status_code in (200, 302), url
            assert staff.get(f"{url}?q=%00").status_code in (200, 400), url
    for id in ("x", "9" * 30, "%00"):
        assert staff.get(f"/admin/ledger/item/{id}/change/").status_code == 404
