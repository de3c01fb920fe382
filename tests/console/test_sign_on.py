import socket

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from tests.console.provider import configure, provider
from tests.console.support import Page, press, see, signed_in

ADDRESS = "oncall@example.com"
VERIFIED = {"email": ADDRESS, "email_verified": True}


@pytest.fixture
def idp(settings, db):
    with provider(settings) as client:
        yield client


@pytest.fixture
def member(project):
    user = signed_in("releaser", project).user
    user.email = ADDRESS.upper()
    user.set_password("a long password")
    user.save()
    return user


def sign_on(idp, subject, next="", answer=None, **claims):
    """Who the browser is then logged in as, and the page that it ends on."""
    idp.put(f"/users/{subject}", json=claims).raise_for_status()
    browser = Client(headers={"Host": "localhost"})
    there = browser.post("/admin/sign-on/", {"next": next})["Location"]
    assert "code_challenge=" in there
    response = browser.get(idp.post(there, data=answer or {"sub": subject}).headers["Location"], follow=True)
    return get_user(browser), response


def test_it_is_off_until_it_is_configured(db, client):
    assert "Sign on" not in see(client, "/admin/login/")
    assert client.post("/admin/sign-on/").status_code == client.get("/admin/sign-on/callback/").status_code == 404


@pytest.mark.parametrize(
    ("issuer", "more", "said"),
    [("https://id.example.com", {"CLIENT_SECRET": ""}, "CLIENT_SECRET"), ("http://id.example.com", {}, "https://")],
)
def test_half_a_configuration_or_plain_http_stops_the_server(settings, issuer, more, said):
    with pytest.raises(ImproperlyConfigured, match=said):
        configure(settings, issuer, **more)


def test_a_newcomer_can_open_nothing_until_they_have_a_role(idp, project):
    user, response = sign_on(idp, "1", preferred_username="newcomer", **VERIFIED)

    assert (user.username, user.email, user.has_usable_password()) == ("newcomer", ADDRESS, False)
    assert (response.status_code, project.name in response.text) == (403, False)

    project.members.add(user, through_defaults={"role": "viewer"})
    again, response = sign_on(idp, "1", next="/admin/ledger/rate/", email="changed@example.com")
    assert (again, response.request["PATH_INFO"], response.status_code) == (user, "/admin/ledger/rate/", 200)
    assert "signed in" not in response.text


def test_a_verified_address_joins_its_account_which_keeps_its_password(idp, project, member):
    assert sign_on(idp, "1", **VERIFIED)[0] == member

    assert User.objects.get().check_password("a long password")
    assert list(project.audit_log.values_list("action", "subject")) == [("member.signon", member.username)]


@pytest.mark.parametrize("claim", [{}, {"email_verified": False}, {"email_verified": "false"}])
def test_an_unverified_address_or_an_equal_username_joins_nothing(idp, member, claim):
    user, response = sign_on(idp, "1", preferred_username=member.username, email=ADDRESS, **claim)

    assert (user.is_authenticated, user == member, user.email, response.status_code) == (True, False, "", 403)


def test_an_address_that_was_claimed_unverified_does_not_catch_its_owner(idp):
    assert sign_on(idp, "1", email=ADDRESS)[0] != sign_on(idp, "2", **VERIFIED)[0]


def test_an_address_that_passes_to_someone_else_does_not_bring_the_account(idp, member):
    assert [sign_on(idp, subject, **VERIFIED)[0] == member for subject in "121"] == [True, False, True]


def test_after_a_change_of_provider_people_are_known_by_address_and_not_by_subject(idp, member, settings):
    sign_on(idp, "1", **VERIFIED)

    with provider(settings) as new:
        assert sign_on(new, "1", email="other@example.com", email_verified=True)[0] != member
        assert sign_on(new, "2", **VERIFIED)[0] == member


@pytest.mark.parametrize("joined", [True, False])
def test_an_inactive_person_stays_out(idp, member, joined):
    if joined:
        sign_on(idp, "1", **VERIFIED)
    User.objects.update(is_active=False)

    user, response = sign_on(idp, "1", **VERIFIED)

    assert (user.is_authenticated, "is inactive" in Page(response), User.objects.count()) == (False, True, 1)


def test_a_sign_on_leads_only_to_this_server(idp, member):
    assert sign_on(idp, "1", next="https://example.com/", **VERIFIED)[1].redirect_chain == [("/admin/", 302)]


def test_a_sign_on_that_fails_says_why(idp, client, settings):
    assert "cancelled" in Page(sign_on(idp, "1", answer={"action": "deny"})[1])
    assert "has expired" in see(client, "/admin/sign-on/callback/", code="x", state="y")
    state = client.post("/admin/sign-on/")["Location"].partition("state=")[2].partition("&")[0]
    assert "could not be used" in see(client, "/admin/sign-on/callback/", code="unknown", state=state)

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for issuer in (f"{idp.base_url}/wrong", f"http://127.0.0.1:{silent.getsockname()[1]}"):
            configure(settings, issuer)
            assert "PAPAYYA_OIDC_" in press(client, "/admin/sign-on/")
    assert not User.objects.exists()
