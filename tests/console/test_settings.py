import re

from papayya.alerts.models import Delivery
from papayya.ledger.keys import find_key
from papayya.site.admin.display import url_of
from tests.console.support import press, see
from tests.factories import make_item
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
