import base64
import hashlib
import hmac
import threading
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from papayya.alerts import channels
from papayya.alerts.models import Alert, Channel, Delivery
from papayya.alerts.outbox import announce
from papayya.alerts.tasks import PAUSES, send_alerts
from papayya.core.errors import Refused
from papayya.ledger.models import AuditEntry
from tests.alerts.receivers import mail_server, webhook_receiver
from tests.factories import ProjectFactory
from tests.support import race

ACTOR = "user:ops"


@pytest.fixture
def hook():
    with webhook_receiver() as receiver:
        yield receiver


@pytest.fixture
def channel(project, hook):
    return channels.add_channel(project, "webhook", f"{hook.url}/services/s3cret", actor=ACTOR)


@pytest.fixture
def mailbox(project, settings):
    with mail_server() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = server.url, "127.0.0.1", server.port
        channels.add_channel(project, "email", "oncall@example.com", actor=ACTOR)
        yield server


def alert(project, key="one", title="Something moved", **facts):
    return announce(project, key=key, kind="drift.opened", title=title, facts=facts, path="/admin/drift/")


def send_when_due():
    Delivery.objects.update(due_at=timezone.now())
    send_alerts()


def test_a_webhook_is_signed_has_a_link_and_is_sent_once(project, channel, hook, settings):
    settings.PUBLIC_URL = "https://papayya.example.com"
    for _ in range(2):
        alert(project, agent="résumé", tenants=["acme", None], items=3)
        send_when_due()

    [call] = hook.received
    signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode() + call.body
    mac = hmac.new(base64.b64decode(channel.secret.removeprefix("whsec_")), signed, hashlib.sha256)
    assert call.headers["webhook-signature"] == f"v1,{base64.b64encode(mac.digest()).decode()}"
    assert call.json["facts"] == {"agent": "résumé", "tenants": ["acme", None], "items": 3}
    assert call.json["text"].splitlines() == [
        "Something moved",
        "agent: résumé",
        "tenants: acme, (none)",
        "items: 3",
        "https://papayya.example.com/admin/drift/",
    ]


def test_a_name_stays_text_in_slack(project, channel, hook):
    alert(project, tenants=["<!channel> & co"])
    send_alerts()

    assert "&lt;!channel&gt; &amp; co" in hook.received[0].json["text"]


def test_a_failure_is_retried_after_longer_and_longer_pauses_under_the_same_id(project, channel, hook):
    hook.answers += [500, 429]
    alert(project)
    for pause in PAUSES[:2]:
        before = timezone.now()
        send_when_due()
        send_alerts()  # not due yet
        delivery = Delivery.objects.get()
        assert before <= delivery.due_at - timedelta(seconds=pause) <= timezone.now()
    assert (len(hook.received), delivery.error) == (2, "It answered 429.")

    send_when_due()
    send_when_due()

    assert (len(hook.received), Delivery.objects.get().state) == (3, "sent")
    assert len({call.headers["webhook-id"] for call in hook.received}) == 1


def test_it_gives_up_in_the_end_and_staff_can_try_again(project, channel, hook, caplog):
    caplog.set_level("INFO")
    hook.answers += [503] * (len(PAUSES) + 1)
    alert(project)
    for _ in range(len(PAUSES) + 2):
        send_when_due()
    assert (Delivery.objects.get().state, len(hook.received)) == ("failed", len(PAUSES) + 1)
    assert "Gave up" in caplog.text
    assert "s3cret" not in caplog.text

    channels.retry(Delivery.objects.get(), actor=ACTOR)
    send_alerts()

    assert Delivery.objects.get().state == "sent"
    with pytest.raises(Refused, match="failed for good"):
        channels.retry(Delivery.objects.get(), actor=ACTOR)


def test_a_redirect_is_not_followed(project, channel, hook):
    hook.answers.append(307)
    alert(project)
    send_alerts()

    assert len(hook.received) == 1
    assert "give the new address" in Delivery.objects.get().error


def test_a_receiver_that_does_not_answer_holds_up_no_other(project, channel, hook, mailbox, monkeypatch):
    monkeypatch.setattr("papayya.alerts.senders.TIMEOUT", 0.05)
    over = threading.Event()
    hook.before_answering = over.wait
    alert(project)

    send_alerts()
    send_alerts()
    over.set()

    assert Delivery.objects.get(channel=channel).error == "It did not answer (ReadTimeout)."
    assert len(mailbox.received) == 1


def test_an_email_is_retried_and_a_title_cannot_add_a_header(project, mailbox):
    mailbox.answers.append(451)
    sent = alert(project, title="Drift in résumé\nBcc: other@example.com", items=3)
    send_alerts()
    assert "451" in Delivery.objects.get().error

    send_when_due()

    [mail] = mailbox.received
    assert (mail["To"], mail["Bcc"]) == ("oncall@example.com", None)
    assert mail["Subject"].strip().startswith("[Papayya] Drift in résumé")
    assert mail.get_content().splitlines()[1:] == ["items: 3", sent.url]


def test_rival_workers_send_each_alert_once(transactional_db, hook, monkeypatch):
    monkeypatch.setattr(send_alerts, "apply_async", lambda *arguments, **options: None)
    project = ProjectFactory()
    for path in "abc":
        channels.add_channel(project, "webhook", f"{hook.url}/{path}", actor=ACTOR)
    for key in "12":
        alert(project, key)

    assert race(*[send_alerts.run] * 3) == [None] * 3
    while Delivery.objects.filter(state="pending").exists():
        send_alerts()

    assert len(hook.received) == len({(call.path, call.headers["webhook-id"]) for call in hook.received}) == 6


def test_nothing_is_sent_for_a_change_that_was_rolled_back_or_to_another_project(project, channel, hook):
    with transaction.atomic():
        alert(project)
        transaction.set_rollback(True)
    alert(ProjectFactory())
    send_alerts()

    assert hook.received == []


def test_a_test_goes_to_one_channel_and_a_removed_channel_gets_nothing(project, channel, hook):
    other = channels.add_channel(project, "webhook", f"{hook.url}/other", actor=ACTOR)
    channels.send_test(other, actor=ACTOR)
    alert(project)
    channels.remove_channel(channel, actor=ACTOR)
    send_alerts()
    send_alerts()

    assert [(call.path, call.json["kind"]) for call in hook.received] == [
        ("/other", "test"),
        ("/other", "drift.opened"),
    ]
    assert Alert.objects.count() == 2
    assert "s3cret" not in str(list(AuditEntry.objects.values()))


@pytest.mark.parametrize(
    ("kind", "address", "advice"),
    [
        ("webhook", "hooks.example.com/x", "starting with https://"),
        ("webhook", "https://", "starting with https://"),
        ("webhook", "https://example.com:port/", "starting with https://"),
        ("webhook", "https://example.com/a b", "starting with https://"),
        ("webhook", "https://example.com/" + "x" * 2_000, "Shorten it"),
        ("email", "a@example.com, b@example.com", "one email address"),
        ("email", "a@example.com", "PAPAYYA_EMAIL_URL"),
        ("pager", "a@example.com", '"webhook" or "email"'),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_address_is_refused_with_advice(project, kind, address, advice):
    with pytest.raises(Refused, match=advice):
        channels.add_channel(project, kind, address, actor=ACTOR)

    assert not Channel.objects.exists()


def test_an_address_is_taken_once_and_a_project_has_a_limit(project, channel, hook):
    with pytest.raises(Refused, match="already"):
        channels.add_channel(project, "webhook", f" {channel.address}\n", actor=ACTOR)
    for number in range(channels.MOST_CHANNELS - 1):
        channels.add_channel(project, "webhook", f"{hook.url}/{number}", actor=ACTOR)

    with pytest.raises(Refused, match="at most 20"):
        channels.add_channel(project, "webhook", f"{hook.url}/more", actor=ACTOR)
