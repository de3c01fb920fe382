import re

from django.test import Client

from papayya.alerts.models import Delivery
from papayya.ledger.keys import find_key
from papayya.site.admin.display import url_of
from tests.console.support import Page, press, see, signed_in
from tests.factories import ProjectFactory, make_item
from tests.replay.releases.support import call


def test_a_key_is_shown_once_and_stops_working_when_revoked(project, staff):
    assert "Scopes: This field is required" in press(staff, "/admin/ledger/apikey/create/", name="app")

    secret = re.search(r"cpk_\S+", press(staff, "/admin/ledger/apikey/create/", name="app", scopes="record").text)[0]

    key = find_key(secret)
    assert (key.project, key.scopes) == (project, ["record"])
    for url in ("/admin/ledger/apikey/", url_of(key), "/admin/ledger/auditentry/"):
        assert secret not in see(staff, url)
    press(staff, url_of(key, "revoke"))
    assert find_key(secret) is None
    assert "key.revoke app" in see(staff, "/admin/ledger/auditentry/", action="key.revoke")


def test_the_rate_card_names_unpriced_models_and_is_edited_in_place(project, staff):
    make_item(project, **call(1_000))
    assert "Add a line for house" in see(staff, "/admin/ledger/rate/")
    assert "Input: Ensure" in press(staff, "/admin/ledger/rate/save/", model="house", input=-1, output=1)

    press(staff, "/admin/ledger/rate/save/", model="house", input=1, output=2)
    assert "house $0.075 $2.00" in press(staff, "/admin/ledger/rate/save/", model="house", input="0.075", output=2)

    assert staff.get("/admin/ledger/rate/", {"edit": "house"}).context["form"].initial["input"] == "0.075"
    assert "The rate card is empty" in press(staff, url_of(project.rates.get(), "remove"))


def test_the_quota_is_set_and_lifted(project, staff):
    assert "Left 1,000 of 1,000" in press(staff, "/admin/ledger/project/set-quota/", monthly_quota=1_000)
    assert "Left unlimited" in press(staff, "/admin/ledger/project/set-quota/", monthly_quota="")
    assert project.audit_log.filter(action="quota.set").count() == 2


def test_a_webhooks_secret_and_path_are_never_shown_again(project, staff):
    """Nothing is sent: the test's transaction never commits."""
    create = "/admin/alerts/channel/create/"
    assert "starting with https://" in press(staff, create, kind="webhook", address="hooks")
    assert "whsec_" in press(staff, create, kind="webhook", address="http://127.0.0.1/hook/token")
    channel = project.channels.get()

    page = press(staff, url_of(channel, "test"))

    assert "pending" in page
    assert "whsec_" not in page
    assert "token" not in page
    Delivery.objects.update(state="failed")
    assert "sent again" in press(staff, url_of(channel, "retry"), delivery=Delivery.objects.get().pk)
    assert "Alerts are not sent anywhere" in press(staff, url_of(channel, "remove"))


def test_sending_the_key_form_again_makes_no_second_key(project, staff):
    def fields():
        return see(staff, "/admin/ledger/apikey/").hidden | {"name": "app", "scopes": "read"}

    sent = fields()
    press(staff, "/admin/ledger/apikey/create/", **sent)
    assert "no other was made" in press(staff, "/admin/ledger/apikey/create/", **sent)
    assert project.keys.count() == 1
    press(staff, "/admin/ledger/apikey/create/", **fields())
    assert project.keys.count() == 2


def test_a_rate_saved_in_an_older_tab_is_shown_on_its_own_card_and_renamed_in_place(project):
    other = ProjectFactory()
    client, card = signed_in("administrator", project, other), "/admin/ledger/rate/"
    older_tab = see(client, card).hidden
    press(client, "/admin/switch/", in_project=other.pk)

    for model in ("hous", "big"):
        assert f"{model} $1.00 $2.00" in press(client, f"{card}save/", **older_tab, model=model, input=1, output=2)

    editing = see(client, card, edit="hous").hidden | {"input": 3, "output": 4}
    assert "has a line already" in press(client, f"{card}save/", **editing, model="big")
    press(client, f"{card}save/", **editing, model="house")
    assert dict(project.rates.values_list("model", "input")) == {"house": 3, "big": 1}


def test_a_project_is_renamed_but_not_to_anothers_name_in_another_case(project, staff, admin_client):
    ProjectFactory(name="Zürich")
    assert "Choose another name" in press(staff, "/admin/ledger/project/rename/", name="ZÜRICH")
    assert "Choose another name" in press(admin_client, "/admin/ledger/project/create/", name="zürich")
    for name in ("bern", "Bern"):
        assert f'now named "{name}"' in press(staff, "/admin/ledger/project/rename/", name=name)
    assert project.audit_log.filter(action="project.rename").last().detail == {"was": "bern"}


def test_webhooks_on_one_host_can_be_told_apart(project, staff):
    for path, name in (("a", ""), ("b", ""), ("c", "On call")):
        press(staff, "/admin/alerts/channel/create/", kind="webhook", address=f"http://127.0.0.1/{path}", name=name)
    page, names = see(staff, "/admin/alerts/channel/"), set(map(str, project.channels.all()))
    assert len([name for name in names if name in page]) == 3
    assert "On call (http://127.0.0.1/…)" in names


def test_a_form_whose_token_is_stale_leads_back_to_its_page_and_one_from_elsewhere_is_forbidden(project, staff):
    strict, quota = Client(enforce_csrf_checks=True), "/admin/ledger/project/set-quota/"
    strict.force_login(staff.user)
    ours = {"Referer": "http://testserver/admin/ledger/project/"}

    page = Page(strict.post(quota, {"monthly_quota": 5}, headers=ours, follow=True))

    assert "nothing was changed" in page
    assert "Left unlimited" in page
    assert strict.post(quota, headers={"Referer": "http://example.com/"}).status_code == 403
    assert staff.get("/admin/unsent/", {"page": "//example.com/"})["Location"] == "/admin/"
