from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from papayya.console.models import LoginAttempt
from papayya.site.admin.access import GROUPS
from papayya.site.admin.display import url_of
from tests.console.support import press, see, signed_in
from tests.factories import ProjectFactory, StaffFactory, make_item
from tests.replay.releases.support import bad_items, deploy, preview_of, start


@pytest.fixture
def operations(project):
    """An address for each kind of change, and the least role that may make it."""
    item = bad_items(project, 2)[0]
    deploy(project)
    release = start(project)
    return {
        "/admin/recovery/preview/save/": "viewer",
        url_of(item, "mark"): "triager",
        url_of(item, "wrong"): "triager",
        "/admin/drift/episode/scan/": "triager",
        url_of(preview_of(project), "release"): "releaser",
        **{url_of(release, name): "releaser" for name in ("pause", "resume", "cancel", "again", "review")},
        "/admin/ledger/apikey/create/": "administrator",
        "/admin/ledger/rate/save/": "administrator",
        "/admin/ledger/project/set-quota/": "administrator",
        "/admin/alerts/channel/create/": "administrator",
    }


def test_each_role_can_do_its_own_and_those_before_it(project, operations):
    roles = list(GROUPS)
    for role in roles:
        client = signed_in(role, project)
        for url, least in operations.items():
            refused = client.post(url).status_code == 403
            assert refused == (roles.index(role) < roles.index(least)), (role, url)
        assert client.get("/admin/ledger/apikey/").status_code == (200 if role == "administrator" else 403)
        assert client.get("/admin/auth/user/").status_code == 403
        assert client.post("/admin/ledger/project/create/", {"name": "mine"}).status_code == 403


def test_a_viewer_is_offered_no_action_but_downloading(project):
    [item] = bad_items(project, 1)
    viewer = signed_in("viewer", project)
    page = see(viewer, "/admin/ledger/item/")
    assert [tag["value"] for _, tag in page.tags if tag.get("name") == "action"] == ["download_fixtures"]
    viewer.post("/admin/ledger/item/", {"action": "dismiss", "_selected_action": item.pk, "index": 0})
    assert project.items.get().triage == ""


def test_changes_need_a_post_with_its_csrf_token(staff, operations):
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(staff.user)
    for url in operations:
        assert (staff.get(url).status_code, staff.put(url).status_code) == (302, 405)
        assert strict.post(url).status_code == 403
        assert "/login/" in Client().post(url)["Location"]


def test_not_even_a_superuser_edits_recorded_data(project, admin_client):
    item = make_item(project)
    assert admin_client.post(url_of(item), {"outcome": "failed"}).status_code == 405
    assert admin_client.post("/admin/ledger/item/add/").status_code == 403
    admin_client.post(f"/admin/ledger/item/{item.pk}/delete/", {"post": "yes"})
    admin_client.post("/admin/ledger/item/", {"action": "delete_selected", "_selected_action": item.pk, "post": "yes"})
    assert project.items.get().outcome == "ok"


def test_a_link_switches_project_and_an_older_tab_keeps_its_own(project):
    other = ProjectFactory()
    bad_items(project, 1, item_id="first")
    [item] = bad_items(other, 1, item_id="second")
    client = signed_in("administrator", project, other)
    older_tab = see(client, "/admin/ledger/project/")

    see(client, url_of(item))

    feed = see(client, "/admin/ledger/item/")
    assert "second" in feed
    assert "first" not in feed
    press(client, "/admin/ledger/project/set-quota/", **older_tab.hidden, monthly_quota=5)
    assert dict(type(project).objects.values_list("pk", "monthly_quota")) == {project.pk: 5, other.pk: None}


def test_someone_with_no_project_is_told_so(db, admin_client):
    response = signed_in("viewer").get("/admin/")
    assert (response.status_code, "A superuser can add you" in response.text) == (403, True)
    assert "No project yet" in see(admin_client, "/admin/")
    assert "Send your first item" in press(admin_client, "/admin/ledger/project/create/", name="production")


def test_a_superuser_adds_a_person_to_a_project(project, admin_client):
    fields = {"username": "oncall", "password1": "a long password", "password2": "a long password"}
    press(admin_client, "/admin/auth/user/add/", **fields, **{f"role_{project.pk}": "releaser"})

    client = Client()
    home = press(client, "/admin/login/?next=/admin/", username="oncall", password="a long password")
    assert project.name in home
    assert "releaser oncall" in see(client, "/admin/ledger/project/")

    change = f"/admin/auth/user/{User.objects.get(username='oncall').pk}/change/"
    press(admin_client, change, username="oncall", is_active="on", **{f"role_{project.pk}": ""})
    assert client.get("/admin/").status_code == 403
    assert list(project.audit_log.order_by("pk").values_list("action", flat=True)) == ["member.set", "member.remove"]


def test_logins_are_throttled(db):
    user = StaffFactory()
    user.set_password("right")
    user.save()

    def attempt(password, address="127.0.0.1"):
        return Client().post("/admin/login/", {"username": user.username, "password": password}, REMOTE_ADDR=address)

    assert ["Too many" in attempt("wrong").text for _ in range(6)] == [False] * 5 + [True]
    assert "Too many failed logins" in attempt("right").text
    assert attempt("right", "127.0.0.2").status_code == 302
    LoginAttempt.objects.update(at=F("at") - timedelta(minutes=11))
    assert attempt("right").status_code == 302


@pytest.mark.parametrize("proxied", [True, False])
def test_behind_the_proxy_logins_are_counted_by_the_hop_that_it_added(db, settings, proxied):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if proxied else None

    for hops in ("192.0.2.1, 192.0.2.2", "192.0.2.3", ""):
        Client().post("/admin/login/", {"username": "a", "password": "wrong"}, headers={"X-Forwarded-For": hops})

    counted = list(LoginAttempt.objects.order_by("pk").values_list("address", flat=True))
    assert counted == (["192.0.2.2", "192.0.2.3", "127.0.0.1"] if proxied else ["127.0.0.1"] * 3)


def test_making_a_person_inactive_or_a_superuser_is_in_the_audit_log(project, admin_client):
    other, user = ProjectFactory(), signed_in("viewer", project).user
    change, fields = f"/admin/auth/user/{user.pk}/change/", {"username": user.username}

    press(admin_client, change, **fields)
    press(admin_client, change, **fields, is_superuser="on")

    promoted = ("member.superuser", {"superuser": True})
    logs = [list(each.audit_log.order_by("pk").values_list("action", "detail")) for each in (project, other)]
    assert logs == [[("member.active", {"active": False}), promoted], [promoted]]
