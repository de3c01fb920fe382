import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from papayya.site.admin.display import url_of
from tests.console.support import press, see, signed_in
from tests.factories import ProjectFactory, StaffFactory
from tests.replay.releases.support import bad_items
from tests.replay.repairs.support import incident_of

NEW_PASSWORD = {"password1": "a long password", "password2": "a long password"}


def log_of(project):
    return list(project.audit_log.order_by("pk").values_list("actor", "action", "subject", "detail"))


def page_of(user):
    return f"/admin/auth/user/{user.pk}/change/"


@pytest.fixture
def watched(project):
    """A project that the `staff` fixture, who administers `project`, may only view."""
    return ProjectFactory(name="watched")


@pytest.fixture
def staff(staff, watched):
    watched.members.add(staff.user, through_defaults={"role": "viewer"})
    return staff


def test_a_role_holds_only_in_its_own_project(project, watched, staff):
    assert "Revoke" not in see(staff, "/admin/ledger/apikey/")
    assert "API keys" not in press(staff, "/admin/switch/", in_project=watched.pk)

    assert staff.get("/admin/ledger/apikey/").status_code == 403
    assert staff.post("/admin/ledger/project/set-quota/", {"monthly_quota": 1}).status_code == 403
    press(staff, "/admin/ledger/project/set-quota/", monthly_quota=5, in_project=project.pk)
    assert dict(type(project).objects.values_list("pk", "monthly_quota")) == {project.pk: 5, watched.pk: None}


def test_a_row_is_changed_by_the_role_in_its_project_whichever_project_the_form_names(project, watched, staff):
    [item] = bad_items(watched, 1)

    for named in ({}, {"in_project": project.pk}, {"in_project": watched.pk}):
        response = staff.post(url_of(item, "wrong"), {"reason": "No", **named})
        assert (response.status_code, "needs the triager role in &quot;watched" in response.text) == (403, True)
        staff.post("/admin/ledger/item/", {"action": "dismiss", "_selected_action": item.pk, "index": 0, **named})

    assert (watched.items.get().triage, watched.audit_log.count()) == ("", 0)
    assert staff.get(url_of(item)).context["can"] == {
        "view": True,
        "triage": False,
        "release": False,
        "administer": False,
    }


def test_a_link_into_a_project_opens_by_the_role_there(project, watched, staff):
    declare = url_of(incident_of(project).integration, "declare")
    press(staff, "/admin/switch/", in_project=watched.pk)

    assert "What ats declares" in see(staff, declare)


def test_a_superuser_sets_each_role_and_only_changes_are_logged(project, watched, staff, admin_client):
    fields = {"username": staff.user.username, "is_active": "on", f"role_{project.pk}": "administrator"}

    people = press(admin_client, page_of(staff.user), **fields, **{f"role_{watched.pk}": "releaser"})

    assert "releaser watched" in people
    assert log_of(project) == []
    assert log_of(watched) == [("user:admin", "member.set", staff.user.username, {"role": "releaser"})]


@pytest.mark.parametrize("left_on", ["is_active", "is_superuser"])
def test_the_only_superuser_who_can_log_in_stays_one(project, admin_client, admin_user, left_on):
    StaffFactory(is_superuser=True, is_active=False)
    other = StaffFactory(is_superuser=True, password="!unusable")
    fields = {"username": "admin", left_on: "on"}

    assert "only superuser" in press(admin_client, page_of(admin_user), **fields)
    no_password = {"usable_password": "false", "unset-password": "1"}
    assert "is required" in press(admin_client, f"/admin/auth/user/{admin_user.pk}/password/", **no_password)
    assert User.objects.filter(username="admin", is_active=True, is_superuser=True).get().has_usable_password()

    press(admin_client, f"/admin/auth/user/{other.pk}/password/", **NEW_PASSWORD)
    admin_client.post(page_of(admin_user), fields)
    assert not User.objects.filter(username="admin", is_active=True, is_superuser=True).exists()


def test_new_passwords_and_names_are_logged_in_each_of_the_persons_projects(project, watched, staff, admin_client):
    elsewhere, name, reset = ProjectFactory(), staff.user.username, f"/admin/auth/user/{staff.user.pk}/password/"

    press(admin_client, reset, password1="one", password2="two")
    press(admin_client, reset, **NEW_PASSWORD)
    press(admin_client, page_of(staff.user), username="oncall", is_active="on")
    own = Client()
    press(own, "/admin/login/", username="oncall", password="a long password")
    for old in ("wrong", "a long password"):
        press(
            own, "/admin/password_change/", old_password=old, new_password1="kept secret", new_password2="kept secret"
        )

    assert (
        log_of(project)
        == log_of(watched)
        == [
            ("user:admin", "member.password", name, {}),
            ("user:admin", "member.rename", "oncall", {"was": name}),
            ("user:oncall", "member.password", "oncall", {}),
        ]
    )
    assert log_of(elsewhere) == []


def test_a_change_to_someone_with_no_project_is_still_logged(project, admin_client):
    press(admin_client, f"/admin/auth/user/{signed_in('viewer').user.pk}/password/", **NEW_PASSWORD)

    assert [action for _, action, *_ in log_of(project)] == ["member.password"]


def test_a_password_set_from_the_shell_is_logged(project, admin_user, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: "a long password")

    call_command("changepassword", "admin")

    assert log_of(project) == [("system", "member.password", "admin", {})]
