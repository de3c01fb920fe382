import pytest

from papayya.site.admin.display import url_of
from replay.repairs import proposals
from replay.repairs.models import Decision, Integration, Proposal
from replay.repairs.tasks import replay_proposal
from tests.console.support import signed_in
from tests.factories import ProjectFactory
from tests.replay.repairs.support import RENAMED, REPAIR, incident_of, replayed, send


def latest():
    replay_proposal(Proposal.objects.latest("pk").pk)
    return Proposal.objects.latest("pk")


def test_a_superuser_cannot_approve_a_failing_repair(admin_client, project):
    proposal = replayed(incident_of(project), candidate=REPAIR[:1])

    tab = admin_client.get(url_of(proposal), follow=True).text
    answer = admin_client.post(url_of(proposal, "approve"), follow=True).text

    assert "$.candidate.salary: expected string, produced number" in tab
    assert "Approve the repair" not in tab
    assert "so it cannot be approved" in answer
    assert not Decision.objects.exists()
    assert admin_client.get(url_of(proposal, "adapter")).status_code == 404


def test_only_a_releaser_of_the_project_approves(project):
    proposal = replayed(incident_of(project))

    assert signed_in("triager", project).post(url_of(proposal, "approve")).status_code == 403
    assert signed_in("releaser", ProjectFactory()).post(url_of(proposal, "approve")).status_code == 404
    signed_in("releaser", project).post(url_of(proposal, "approve"))

    assert signed_in("viewer", project).get(url_of(proposal, "result")).json()["proposed"]["passed"]


def test_a_person_chooses_a_source_and_does_without_what_is_gone(admin_client, project):
    incident = incident_of(project, [{"first_name": "a", "last_name": "b"}], [{"name": "a", "age": 1}])
    tab = admin_client.get(url_of(replayed(incident)), follow=True).text
    assert '<option value="$.last_name">' in tab
    assert "$.age is not repairable" in tab

    admin_client.post(url_of(incident, "do_without"), {"path": "$.name", "source": "$.last_name", "optional": "$.age"})

    assert latest().state == "passed"


def test_a_candidate_that_is_not_json_is_not_lost(admin_client, project):
    answer = admin_client.post(url_of(incident_of(project), "propose"), {"candidate": "[{op: move}]"}).text

    assert "This is not JSON" in answer
    assert "[{op: move}]</textarea>" in answer


def test_the_form_declares_and_shows_what_it_declared(admin_client, project):
    url = url_of(incident_of(project).integration, "declare")
    form = {"status_range": "200-299", "assertions": "named=$.candidate.name:string\r\n", "require_acceptance": "on"}

    assert "Write the status as" in admin_client.post(url, form | {"status_range": "2xx"}).text
    admin_client.post(url, form)

    assert Integration.objects.get().contract.status_range == [200, 299]
    assert "$.candidate.salary</code></th><td>string" in admin_client.get(url_of(Integration.objects.get())).text
    assert "named=$.candidate.name:string" in admin_client.get(url).text


@pytest.mark.parametrize("role", ["viewer", "releaser"])
def test_every_page_shows_users_text_as_text(project, role):
    tag = "<img src=x>"
    incident = incident_of(project, [RENAMED], [RENAMED | {tag: 1}], name=tag)
    send(project, [RENAMED], name=tag, approve=False)
    runs = [replayed(incident), replayed(incident, candidate=[tag]), proposals.propose(incident, actor=tag)]
    lists = ["/admin/repairs/incident/", "/admin/repairs/integration/"]
    client = signed_in(role, project)

    for url in (*lists, *map(url_of, (incident, incident.integration, *runs))):
        text = client.get(url, follow=True).text
        assert "&lt;img src=x&gt;" in text, url
        assert tag not in text, url
