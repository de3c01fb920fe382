from papayya.intake.otlp.rules import Rules, rules_of
from tests.factories import StaffFactory
from tests.intake.support import call, export, new_trace, post, send, span

PAGE = "/admin/intake/traceintake/"


def sign_in(client, project, role):
    user = StaffFactory()
    project.members.add(user, through_defaults={"role": role})
    client.force_login(user)


def test_a_viewer_sees_what_was_not_kept_and_changes_nothing(client, api, project):
    send(api, span(new_trace(), 1, 0, "GET /health"))
    post(api, export(span(new_trace(), 1, attributes=call() | {"papayya.tenant": ["acme"]})))
    sign_in(client, project, "viewer")

    page = client.get(PAGE).content.decode()

    assert "No model or agent span<b>1</b>" in page
    assert "partition_key must be text" in page
    assert client.post(PAGE, {"tenant": "org"}).status_code == 403


def test_an_administrator_changes_the_rules_and_restores_them(client, project):
    sign_in(client, project, "administrator")

    client.post(PAGE, {"tenant": " org \r\n\r\nteam"})
    assert rules_of(project) == Rules([], [], [], ["org", "team"], wait_for_root=False)

    refused = client.post(PAGE, {"tenant": "x" * 256}).content.decode()
    assert ("Shorten it to 255" in refused, "x" * 256 in refused) == (True, True)

    client.post(PAGE, {"defaults": ""})
    assert rules_of(project) == Rules()
